//! Which of the matches that begin at one place PostgreSQL takes: the longest or the shortest, where the crates take the
//! first that they come upon.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::matcher::{Attempt, Choice, Found, Matcher, Start};
use super::syntax::{Preference, Translation};
use crate::error::{Error, Result};

const MOST_KEPT_PATTERNS: usize = 64;

pub struct Pattern {
    source: String,
    first: Matcher,
    /// `None` if the pattern prefers the shortest match.
    longest: Option<Matcher>,
    /// `longest` has lost the pattern's lazy quantifiers, so it may cut a match into other groups.
    misplaces_groups: bool,
}

impl Pattern {
    /// Compiling costs more than matching a batch does.
    pub fn kept(source: &str, ignores_case: bool) -> Result<Rc<Self>> {
        thread_local!(static KEPT: RefCell<HashMap<(String, bool), Rc<Pattern>>> = RefCell::default());
        KEPT.with_borrow_mut(|kept| {
            let key = (source.to_owned(), ignores_case);
            if let Some(pattern) = kept.get(&key) {
                return Ok(pattern.clone());
            }
            if kept.len() >= MOST_KEPT_PATTERNS {
                kept.clear();
            }
            Ok(kept.entry(key).or_insert(Rc::new(Self::new(source, ignores_case)?)).clone())
        })
    }

    fn new(source: &str, ignores_case: bool) -> Result<Self> {
        let translation = Translation::new(source, ignores_case);
        let build = |choice| {
            Matcher::new(&translation, choice)
                .map_err(|cause| Error::Data(format!("invalid regular expression '{source}': {cause}")))
        };
        Ok(Self {
            source: source.to_owned(),
            first: build(Choice::First)?,
            longest: (translation.preference == Preference::Longest).then(|| build(Choice::Longest)).transpose()?,
            misplaces_groups: translation.backtracks && !translation.lazy_marks.is_empty(),
        })
    }

    pub fn is_match(&self, subject: &str) -> Result<bool> {
        self.first.is_match(subject).map_err(|cause| self.failure(&cause))
    }

    pub fn find(&self, subject: &str, from: usize) -> Result<Option<Found>> {
        let preferred = || {
            let Some(first) = self.first.search(subject, from..subject.len(), Start::Anywhere)? else {
                return Ok(None);
            };
            match &self.longest {
                Some(longest) => self.lengthen(longest, subject, first),
                None => self.shorten(subject, first),
            }
            .map(Some)
        };
        preferred().map_err(|cause: String| self.failure(&cause))
    }

    fn lengthen(&self, longest: &Matcher, subject: &str, first: Found) -> Attempt<Found> {
        let rest = first.whole.start..subject.len();
        if longest.end(subject, rest.clone())?.is_none_or(|end| end <= first.whole.end) {
            return Ok(first);
        }
        if self.misplaces_groups && !first.groups.is_empty() {
            return Err("it has groups, a look-around or back reference, and both greedy and lazy parts".into());
        }
        Ok(longest.search(subject, rest, Start::Here)?.unwrap_or(first))
    }

    /// Halves the range in which the shortest match ends. Most often the first match is that one already.
    fn shorten(&self, subject: &str, mut shortest: Found) -> Attempt<Found> {
        let start = shortest.whole.start;
        let (mut earliest, mut limit) = (start, shortest.whole.end.saturating_sub(1));
        while earliest < shortest.whole.end {
            match self.first.search(subject, start..subject.floor_char_boundary(limit), Start::Here)? {
                Some(shorter) => shortest = shorter,
                None => earliest = limit + 1,
            }
            limit = earliest.midpoint(shortest.whole.end);
        }
        Ok(shortest)
    }

    pub fn replace(&self, subject: &str, replacement: &str, everywhere: bool, out: &mut String) -> Result<()> {
        let (mut copied, mut next) = (0, Some(0));
        while let Some(from) = next
            && let Some(found) = self.find(subject, from)?
        {
            out.push_str(&subject[copied..found.whole.start]);
            expand(replacement, |group| found.group(group).map_or("", |span| &subject[span]), out);
            copied = found.whole.end;
            let following = subject[copied..].chars().next();
            let skipped = if found.whole.is_empty() { following.map(char::len_utf8) } else { Some(0) };
            next = skipped.filter(|_| everywhere).map(|skipped| copied + skipped);
        }
        out.push_str(&subject[copied..]);
        Ok(())
    }

    fn failure(&self, cause: &str) -> Error {
        Error::Data(format!(
            "the engine cannot match the regular expression '{}': {cause}; simplify it, or run it in PostgreSQL",
            self.source
        ))
    }
}

fn expand<'a>(replacement: &str, group: impl Fn(usize) -> &'a str, out: &mut String) {
    let mut rest = replacement.chars().peekable();
    while let Some(character) = rest.next() {
        match rest.next_if(|next| character == '\\' && matches!(next, '1'..='9' | '&' | '\\')) {
            None | Some('\\') => out.push(character),
            Some(name) => out.push_str(group(name.to_digit(10).unwrap_or(0) as usize)),
        }
    }
}
