//! Picks the match that PostgreSQL would. Of those that begin at one place it takes the longest or the shortest, while
//! the regex crates take the first that they find.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use downdraft_dialects::values::{Result, ValueError};

use super::groups::{Groups, Part};
use super::matcher::{Choice, MatchResult, Matcher, Start};
use super::syntax::{Syntax, WORD, Words};
use super::tree::{Preference, Style, Traits, branches_text};

const MOST_KEPT_PATTERNS: usize = 64;

pub struct Pattern {
    source: String,
    syntax: Syntax,
    first: Matcher,
    /// `None` if the pattern prefers the shortest match.
    longest: Option<Matcher>,
    parts: OnceCell<MatchResult<Part>>,
    /// For text where the regex crates and PostgreSQL disagree on word boundaries.
    with_exact_words: OnceCell<Result<Box<Pattern>>>,
}

impl Pattern {
    /// Patterns are cached, since compiling one costs more than matching a whole batch.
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
            Ok(kept.entry(key).or_insert(Rc::new(Self::new(source, ignores_case, Words::Quickly)?)).clone())
        })
    }

    fn new(source: &str, ignores_case: bool, words: Words) -> Result<Self> {
        let invalid = |cause| ValueError(format!("invalid regular expression '{source}': {cause}"));
        let syntax = Syntax::read(source, ignores_case, words).map_err(invalid)?;
        let Traits { preference, refers_back, looks_around, .. } = Traits::of_branches(&syntax.branches);
        let build = |style, choice| {
            Matcher::new(&branches_text(&syntax.branches, style), refers_back || looks_around, choice).map_err(invalid)
        };
        let longest = (preference != Some(Preference::Shortest)).then(|| build(Style::Greedy, Choice::Longest));
        Ok(Self {
            source: source.to_owned(),
            first: build(Style::AsWritten, Choice::First)?,
            longest: longest.transpose()?,
            syntax,
            parts: OnceCell::new(),
            with_exact_words: OnceCell::new(),
        })
    }

    /// The variant of the pattern whose word boundaries are right for `subject`.
    pub fn suiting(&self, subject: &str) -> Result<&Self> {
        static DISPUTED: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new(&format!(r"[\w--[{WORD}]]")).expect("the pattern is valid"));
        if !self.syntax.finds_words || subject.is_ascii() || !DISPUTED.is_match(subject) {
            return Ok(self);
        }
        let exact = || Self::new(&self.source, self.syntax.ignores_case, Words::Exactly).map(Box::new);
        self.with_exact_words.get_or_init(exact).as_deref().map_err(ValueError::clone)
    }

    pub fn is_match(&self, subject: &str) -> Result<bool> {
        self.first.is_match(subject).map_err(|cause| self.failure(&cause))
    }

    pub fn find(&self, subject: &str, from: usize) -> Result<Option<Range<usize>>> {
        let preferred = || {
            let Some(first) = self.first.search(subject, from..subject.len(), Start::Anywhere)? else {
                return Ok(None);
            };
            let end = match &self.longest {
                Some(longest) => longest.end(subject, first.start..subject.len())?.unwrap_or(0).max(first.end),
                None => self.shortest_end(subject, first.clone())?,
            };
            Ok(Some(first.start..end))
        };
        preferred().map_err(|cause: String| self.failure(&cause))
    }

    /// Binary search for the end of the shortest match. Usually the first match is already the shortest.
    fn shortest_end(&self, subject: &str, Range { start, mut end }: Range<usize>) -> MatchResult<usize> {
        let (mut earliest, mut limit) = (start, end.saturating_sub(1));
        while earliest < end {
            match self.first.end(subject, start..subject.floor_char_boundary(limit))? {
                Some(shorter) => end = shorter,
                None => earliest = limit + 1,
            }
            limit = earliest.midpoint(end);
        }
        Ok(end)
    }

    fn groups(&self, subject: &str, whole: Range<usize>) -> Result<Groups> {
        let parts = self.parts.get_or_init(|| Part::of_branches(&self.syntax.branches)).as_ref().map_err(String::clone);
        parts.and_then(|parts| parts.groups(self.syntax.groups, subject, whole)).map_err(|cause| self.failure(&cause))
    }

    pub fn replace(&self, subject: &str, replacement: &str, everywhere: bool, out: &mut String) -> Result<()> {
        let reads_groups =
            replacement.split('\\').skip(1).any(|after| after.starts_with(|next| matches!(next, '1'..='9')));
        let (mut copied, mut next) = (0, Some(0));
        while let Some(from) = next
            && let Some(whole) = self.find(subject, from)?
        {
            let groups = if reads_groups { self.groups(subject, whole.clone())? } else { vec![Some(whole.clone())] };
            out.push_str(&subject[copied..whole.start]);
            expand(replacement, |number| groups.get(number).cloned().flatten().map_or("", |span| &subject[span]), out);
            copied = whole.end;
            let following = subject[copied..].chars().next();
            let skipped = if whole.is_empty() { following.map(char::len_utf8) } else { Some(0) };
            next = skipped.filter(|_| everywhere).map(|skipped| copied + skipped);
        }
        out.push_str(&subject[copied..]);
        Ok(())
    }

    fn failure(&self, cause: &str) -> ValueError {
        ValueError(format!(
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
