//! Assigns capture groups as PostgreSQL does. From left to right, each part takes the longest or shortest text that
//! lets the rest match. The regex crates would take the first split that they find.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use itertools::{Either, Itertools};

use downdraft_dialects::values::text::lower;

use super::matcher::{Choice, MOST_STEPS, MatchResult, Matcher, TOO_MANY_STEPS};
use super::tree::{Atom, Piece, Preference, Style, Traits, branches_text, sequence_text};

/// Parts nest to the right, and cutting recurses over them.
const MOST_PARTS_IN_A_ROW: usize = 200;

/// By number. Group 0 is the whole match.
pub type Groups = Vec<Option<Range<usize>>>;

pub struct Part {
    text: String,
    traits: Traits,
    shape: Shape,
    matcher: OnceCell<MatchResult<Matcher>>,
}

enum Shape {
    /// No group or back reference is in it.
    Plain,
    Group(usize, Box<Part>),
    Alternatives(Vec<Part>),
    Pair(Box<[Part; 2]>),
    Repetition {
        body: Box<Part>,
        least: usize,
        most: Option<usize>,
    },
    BackReference {
        number: usize,
        ignores_case: bool,
        least: usize,
        most: Option<usize>,
    },
}

impl Part {
    fn new(text: String, traits: Traits, shape: Shape) -> Self {
        Self { text, traits, shape, matcher: OnceCell::new() }
    }

    fn pair(left: Self, right: Self) -> Self {
        let (text, traits) = (format!("{}{}", left.text, right.text), left.traits.clone().then(right.traits.clone()));
        Self::new(text, traits, Shape::Pair(Box::new([left, right])))
    }

    pub fn of_branches(branches: &[Vec<Piece>]) -> MatchResult<Self> {
        let mut parts: Vec<_> = branches.iter().map(|pieces| Self::of_sequence(pieces, 0)).try_collect()?;
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let text = format!("(?:{})", branches_text(branches, Style::Part));
        Ok(Self::new(text, Traits::of_branches(branches), Shape::Alternatives(parts)))
    }

    /// Pieces without groups are one part, for as long as they have one preference.
    fn of_sequence(pieces: &[Piece], depth: usize) -> MatchResult<Self> {
        let plain = |own: &[Piece]| Self::new(sequence_text(own, Style::Part), Traits::of_sequence(own), Shape::Plain);
        if !Traits::of_sequence(pieces).has_groups_or_references() {
            return Ok(plain(pieces));
        }
        if depth == MOST_PARTS_IN_A_ROW {
            return Err("it has too many groups".into());
        }
        let mut so_far = Traits::default();
        let is_plain = |piece: &&Piece| {
            so_far = std::mem::take(&mut so_far).then(piece.traits());
            !so_far.is_mixed && !so_far.has_groups_or_references()
        };
        let (before, rest) = pieces.split_at(pieces.iter().take_while(is_plain).count());
        let mut part = Self::of_piece(&rest[0])?;
        if rest.len() > 1 {
            part = Self::pair(part, Self::of_sequence(&rest[1..], depth + 1)?);
        }
        Ok(if before.is_empty() { part } else { Self::pair(plain(before), part) })
    }

    fn of_piece(piece: &Piece) -> MatchResult<Self> {
        let (traits, least, most) = (piece.traits(), piece.least as usize, piece.most.map(|most| most as usize));
        let shape = match &piece.atom {
            _ if most == Some(0) => Shape::Plain,
            Atom::BackReference { number, ignores_case } => {
                Shape::BackReference { number: *number, ignores_case: *ignores_case, least, most }
            }
            Atom::Group { number, branches } if traits.has_groups_or_references() => {
                let mut body = Self::of_branches(branches)?;
                if let Some(number) = number {
                    body = Self::new(body.text.clone(), piece.atom.traits(), Shape::Group(*number, Box::new(body)));
                }
                if piece.is_once() {
                    body.shape
                } else if least > 0 && !traits.refers_back {
                    // Only the last iteration's groups count, so the earlier iterations form one part.
                    let text = piece.atom.repeated_text(piece.least - 1, piece.most.map(|most| most - 1), Style::Part);
                    Self::pair(Self::new(text, traits.clone(), Shape::Plain), body).shape
                } else {
                    Shape::Repetition { body: Box::new(body), least, most }
                }
            }
            _ => Shape::Plain,
        };
        Ok(Self::new(piece.text(Style::Part), traits, shape))
    }

    /// For a pattern with so many groups, which matches `whole`.
    pub fn groups(&self, count: usize, subject: &str, whole: Range<usize>) -> MatchResult<Groups> {
        let mut cutter = Cutter { subject, groups: vec![None; count + 1], steps: 0 };
        cutter.groups[0] = Some(whole.clone());
        if cutter.cut(self, whole)? { Ok(cutter.groups) } else { Err("its back references fit no groups".into()) }
    }

    fn prefers_shortest(&self) -> bool {
        self.traits.preference == Some(Preference::Shortest)
    }

    fn longest_end(&self, subject: &str, within: Range<usize>) -> MatchResult<Option<usize>> {
        let matcher = self.matcher.get_or_init(|| Matcher::new(&self.text, self.traits.looks_around, Choice::Longest));
        matcher.as_ref().map_err(String::clone)?.end(subject, within)
    }
}

struct Cutter<'s> {
    subject: &'s str,
    groups: Groups,
    steps: usize,
}

impl<'s> Cutter<'s> {
    /// Sets the groups of a part that fills the span. It is false only where a back reference does not hold.
    fn cut(&mut self, part: &Part, span: Range<usize>) -> MatchResult<bool> {
        let holds = match &part.shape {
            Shape::Plain => return Ok(true),
            Shape::Group(number, inner) => {
                self.groups[*number] = Some(span.clone());
                self.cut(inner, span)?
            }
            Shape::Alternatives(branches) => self.cut_first(branches, span)?,
            Shape::Pair(pair) => self.cut_pair(pair, span)?,
            Shape::Repetition { body, least, most } => self.cut_turns(body, *least, *most, span)?,
            Shape::BackReference { number, ignores_case, least, most } => {
                let turns = self.copies(*number, *ignores_case, span);
                turns.is_some_and(|turns| turns.end > *least && most.is_none_or(|most| turns.start <= most))
            }
        };
        if !holds {
            self.forget(part);
        }
        Ok(holds)
    }

    fn forget(&mut self, part: &Part) {
        part.traits.groups.iter().for_each(|number| self.groups[*number] = None);
    }

    fn fills(&mut self, part: &Part, span: Range<usize>) -> MatchResult<bool> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(TOO_MANY_STEPS.into());
        }
        Ok(part.longest_end(self.subject, span.clone())? == Some(span.end))
    }

    /// The places where a part that begins the span might end, in the order of its preference.
    fn ends(&self, part: &Part, span: Range<usize>) -> MatchResult<impl Iterator<Item = usize> + use<'s>> {
        let subject = self.subject;
        let places = if part.prefers_shortest() {
            Either::Left(span.start..=span.end)
        } else {
            Either::Right((span.start..part.longest_end(subject, span)?.map_or(0, |end| end + 1)).rev())
        };
        Ok(places.filter(move |place| subject.is_char_boundary(*place)))
    }

    fn cut_first(&mut self, branches: &[Part], span: Range<usize>) -> MatchResult<bool> {
        for branch in branches {
            if self.fills(branch, span.clone())? && self.cut(branch, span.clone())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn cut_pair(&mut self, [left, right]: &[Part; 2], span: Range<usize>) -> MatchResult<bool> {
        for middle in self.ends(left, span.clone())? {
            let (before, after) = (span.start..middle, middle..span.end);
            if self.fills(right, after.clone())? && self.fills(left, before.clone())? {
                if self.cut(left, before)? && self.cut(right, after)? {
                    return Ok(true);
                }
                self.forget(left);
            }
        }
        Ok(false)
    }

    /// Each iteration takes what the body prefers, and the groups are those of the last.
    fn cut_turns(&mut self, body: &Part, least: usize, most: Option<usize>, span: Range<usize>) -> MatchResult<bool> {
        let may_be_absent = least == 0 && span.is_empty();
        if may_be_absent && body.prefers_shortest() {
            return Ok(true);
        }
        let mut turns = vec![(span.start, self.ends(body, span.clone())?)];
        let mut dead_ends = HashSet::new();
        while let Some((from, ends)) = turns.last_mut() {
            let (from, to, count) = (*from, ends.next(), turns.len());
            let Some(to) = to else {
                dead_ends.extend((most.is_none() && !body.traits.refers_back).then_some(from));
                turns.pop();
                continue;
            };
            let is_last = to == span.end;
            let leads_nowhere = to == from || Some(count) == most || dead_ends.contains(&to);
            if (if is_last { count < least } else { leads_nowhere }) || !self.fills(body, from..to)? {
                continue;
            }
            if !is_last {
                turns.push((to, self.ends(body, to..span.end)?));
                continue;
            }
            let mut hold = true;
            for (from, to) in turns.iter().map(|(from, _)| *from).chain([to]).tuple_windows() {
                self.forget(body);
                hold = hold && self.cut(body, from..to)?;
            }
            if hold {
                return Ok(true);
            }
        }
        Ok(may_be_absent)
    }

    /// How many copies of a group's text the span may be.
    fn copies(&self, number: usize, ignores_case: bool, span: Range<usize>) -> Option<Range<usize>> {
        let folded = |span: Range<usize>| -> Vec<char> {
            self.subject[span]
                .chars()
                .map(|character| if ignores_case { lower(character) } else { character })
                .collect()
        };
        let (group, text) = (folded(self.groups[number].clone()?), folded(span));
        if group.is_empty() {
            return text.is_empty().then_some(0..usize::MAX);
        }
        let count = text.len() / group.len();
        text.chunks(group.len()).all(|copy| copy == group).then_some(count..count + 1)
    }
}
