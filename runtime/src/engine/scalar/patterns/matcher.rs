//! Runs a translated pattern: as an automaton, in linear time, unless it needs backtracking.

use std::ops::Range;

use fancy_regex::{RegexBuilder, RegexInput};
use regex_automata::{Anchored, Input, MatchKind, meta};

use super::syntax::Translation;

/// For one search, so that a pattern of exponential cost fails and does not hang the run.
const MOST_BACKTRACKS: usize = 20_000_000;

/// Unless a look-around follows it, the last quantifier gives nothing back to end within the searched range.
const ALWAYS: &str = r"(?!\z.)";

/// The error is a cause, which does not name the pattern.
pub type Attempt<T> = Result<T, String>;

pub enum Matcher {
    Automaton(meta::Regex),
    Backtracking(fancy_regex::Regex),
}

/// Among the matches that begin at one place.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    First,
    Longest,
}

/// Where in the searched range a match may begin.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Here,
    Anywhere,
}

pub struct Found {
    pub whole: Range<usize>,
    pub groups: Vec<Option<Range<usize>>>,
}

impl Found {
    fn new(mut spans: impl Iterator<Item = Option<Range<usize>>>) -> Option<Self> {
        Some(Self { whole: spans.next()??, groups: spans.collect() })
    }

    /// Group 0 is the whole match.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        number.checked_sub(1).map_or(Some(self.whole.clone()), |position| self.groups.get(position)?.clone())
    }
}

impl Matcher {
    pub fn new(pattern: &Translation, choice: Choice) -> Attempt<Self> {
        if pattern.backtracks {
            // That crate finds the longest match only where no quantifier is lazy.
            let text = if choice == Choice::Longest { pattern.all_greedy() } else { pattern.text.clone() };
            let mut builder = RegexBuilder::new(&format!("(?:{text}){ALWAYS}"));
            let built = builder.leftmost_longest(choice == Choice::Longest).backtrack_limit(MOST_BACKTRACKS).build();
            return built.map(Self::Backtracking).map_err(|error| match error {
                // The position is one in the translation.
                fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                other => other.to_string(),
            });
        }
        let kind = if choice == Choice::Longest { MatchKind::All } else { MatchKind::LeftmostFirst };
        let built = meta::Regex::builder().configure(meta::Regex::config().match_kind(kind)).build(&pattern.text);
        built.map(Self::Automaton).map_err(|error| {
            let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
            cause.lines().next_back().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })
    }

    pub fn is_match(&self, subject: &str) -> Attempt<bool> {
        match self {
            Self::Automaton(regex) => Ok(regex.is_match(subject)),
            Self::Backtracking(regex) => regex.is_match(subject).map_err(given_up),
        }
    }

    /// Anchors and look-arounds see the subject beyond `within` too.
    pub fn search(&self, subject: &str, within: Range<usize>, start: Start) -> Attempt<Option<Found>> {
        match self {
            Self::Automaton(regex) => {
                let anchored = if start == Start::Here { Anchored::Yes } else { Anchored::No };
                let mut groups = regex.create_captures();
                regex.search_captures(&Input::new(subject).range(within).anchored(anchored), &mut groups);
                Ok(Found::new(groups.iter().map(|span| Some(span?.range()))))
            }
            Self::Backtracking(regex) => {
                let input = RegexInput::new(subject).range(within).anchored(start == Start::Here);
                let groups = regex.captures_input(input).map_err(given_up)?;
                Ok(groups.and_then(|groups| Found::new(groups.iter().map(|span| Some(span?.range())))))
            }
        }
    }

    /// Of a match at the start of `within`. An automaton finds it faster than the groups.
    pub fn end(&self, subject: &str, within: Range<usize>) -> Attempt<Option<usize>> {
        match self {
            Self::Automaton(regex) => {
                let here = Input::new(subject).range(within).anchored(Anchored::Yes);
                Ok(regex.search_half(&here).map(|end| end.offset()))
            }
            Self::Backtracking(_) => Ok(self.search(subject, within, Start::Here)?.map(|found| found.whole.end)),
        }
    }
}

/// Every error of a search is one of its limits.
fn given_up(_: fancy_regex::Error) -> String {
    "it takes too many steps on one value".into()
}
