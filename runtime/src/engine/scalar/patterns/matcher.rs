//! Runs a translated pattern: as an automaton, in linear time, unless it needs backtracking.

use std::ops::Range;

use fancy_regex::{RegexBuilder, RegexInput};
use regex_automata::{Anchored, Input, MatchKind, meta};

/// For one search, so that a pattern of exponential cost fails and does not hang the run.
pub const MOST_STEPS: usize = 20_000_000;
pub const TOO_MANY_STEPS: &str = "it takes too many steps on one value";

/// An always-true look-ahead. Without one, a final quantifier does not backtrack to end within the searched range.
const ALWAYS: &str = r"(?!\z.)";

/// The error is a cause, which does not name the pattern.
pub type MatchResult<T> = Result<T, String>;

pub enum Matcher {
    Automaton(meta::Regex),
    Backtracking(fancy_regex::Regex),
}

/// Which to pick among matches with the same start.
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

impl Matcher {
    /// A pattern backtracks if it has a look-around or a back reference.
    pub fn new(pattern: &str, backtracks: bool, choice: Choice) -> MatchResult<Self> {
        if backtracks {
            let mut builder = RegexBuilder::new(&format!("(?:{pattern}){ALWAYS}"));
            let built = builder.leftmost_longest(choice == Choice::Longest).backtrack_limit(MOST_STEPS).build();
            return built.map(Self::Backtracking).map_err(|error| match error {
                // The position refers to the translated pattern, so it is dropped.
                fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                other => other.to_string(),
            });
        }
        let kind = if choice == Choice::Longest { MatchKind::All } else { MatchKind::LeftmostFirst };
        let built = meta::Regex::builder().configure(meta::Regex::config().match_kind(kind)).build(pattern);
        built.map(Self::Automaton).map_err(|error| {
            let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
            cause.lines().next_back().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })
    }

    pub fn is_match(&self, subject: &str) -> MatchResult<bool> {
        match self {
            Self::Automaton(regex) => Ok(regex.is_match(subject)),
            Self::Backtracking(regex) => regex.is_match(subject).map_err(given_up),
        }
    }

    /// Anchors and look-arounds see the subject beyond `within` too.
    pub fn search(&self, subject: &str, within: Range<usize>, start: Start) -> MatchResult<Option<Range<usize>>> {
        match self {
            Self::Automaton(regex) => {
                let anchored = if start == Start::Here { Anchored::Yes } else { Anchored::No };
                Ok(regex.search(&Input::new(subject).range(within).anchored(anchored)).map(|found| found.range()))
            }
            Self::Backtracking(regex) => {
                let input = RegexInput::new(subject).range(within).anchored(start == Start::Here);
                Ok(regex.captures_input(input).map_err(given_up)?.and_then(|groups| Some(groups.get(0)?.range())))
            }
        }
    }

    /// The end of a match at the start of `within`.
    pub fn end(&self, subject: &str, within: Range<usize>) -> MatchResult<Option<usize>> {
        match self {
            Self::Automaton(regex) => {
                let here = Input::new(subject).range(within).anchored(Anchored::Yes);
                Ok(regex.search_half(&here).map(|end| end.offset()))
            }
            Self::Backtracking(_) => Ok(self.search(subject, within, Start::Here)?.map(|found| found.end)),
        }
    }
}

/// A search fails only by hitting a limit.
fn given_up(_: fancy_regex::Error) -> String {
    TOO_MANY_STEPS.into()
}
