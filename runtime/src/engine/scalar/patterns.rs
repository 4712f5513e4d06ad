//! LIKE, and regular expressions in PostgreSQL's syntax.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::like;
use downdraft_dialects::Function;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input, MatchKind};

use super::operands::{Operand, Operands};
use super::{invalid, text};
use crate::error::{Error, Result};

const MOST_KEPT_PATTERNS: usize = 64;

pub fn call(function: Function, operands: &Operands) -> Result<ArrayRef> {
    let (subject, source) = (operands.texts(0), operands.texts(1));
    if matches!(function, Function::Like | Function::ILike) {
        let [subjects, patterns] = [0, 1].map(|position| &operands.values[position]);
        let ends_in_escape = |pattern: &str| (pattern.len() - pattern.trim_end_matches('\\').len()) % 2 == 1;
        if patterns.array.as_string::<i32>().iter().flatten().any(ends_in_escape) {
            return invalid("LIKE pattern must not end with escape character");
        }
        let found = match function {
            Function::Like => like(subjects, patterns),
            _ => like(&lowered(subjects), &lowered(patterns)),
        };
        return Ok(Arc::new(found?));
    }
    let flags = operands.texts(operands.values.len() - 1)(0);
    let mut last: Option<(&str, Rc<Pattern>)> = None;
    let mut pattern = |row| match &last {
        Some((known, pattern)) if *known == source(row) => Ok(pattern.clone()),
        _ => Pattern::kept(source(row), flags.contains('i')).map(|new| last.insert((source(row), new)).1.clone()),
    };
    match function {
        Function::RegexMatch => operands.make_booleans(|row| Ok(pattern(row)?.first.is_match(subject(row)))),
        Function::RegexSubstr => operands.make_texts_or_null(|row, out| {
            let found = pattern(row)?.find(subject(row), 0).and_then(|groups| groups.get_group(0));
            Ok(found.map(|span| out.push_str(&subject(row)[span])).is_some())
        }),
        _ => operands.make_texts(|row, out| {
            pattern(row).map(|pattern| pattern.replace(subject(row), operands.texts(2)(row), flags.contains('g'), out))
        }),
    }
}

fn lowered(operand: &Operand) -> Operand {
    let texts = operand.array.as_string::<i32>().iter();
    let texts = texts.map(|value| Some(value?.chars().map(text::lower).collect::<String>()));
    Operand { array: Arc::new(texts.collect::<StringArray>()), ..*operand }
}

struct Pattern {
    first: Regex,
    /// Of the matches that begin at one place PostgreSQL takes the longest, unless a quantifier says otherwise.
    longest: Option<Regex>,
}

impl Pattern {
    /// Compiling costs more than matching a batch does.
    fn kept(source: &str, ignores_case: bool) -> Result<Rc<Self>> {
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
        let translated = format!("(?s{}){}", if ignores_case { "i" } else { "" }, translate(source, ignores_case));
        let build = |kind| {
            Regex::builder().configure(Regex::config().match_kind(kind)).build(&translated).map_err(|error| {
                let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
                let cause = cause.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
                Error::Data(format!("invalid regular expression '{source}': {cause}"))
            })
        };
        let is_lazy = ["*?", "+?", "??", "}?"].iter().any(|quantifier| source.contains(quantifier));
        let longest = (!is_lazy).then(|| build(MatchKind::All)).transpose()?;
        Ok(Self { first: build(MatchKind::LeftmostFirst)?, longest })
    }

    fn find(&self, subject: &str, from: usize) -> Option<Captures> {
        let search = |regex: &Regex, input: Input| {
            let mut groups = regex.create_captures();
            regex.search_captures(&input, &mut groups);
            groups
        };
        let groups = search(&self.first, Input::new(subject).range(from..));
        let found = groups.get_match()?;
        let here = Input::new(subject).range(found.start()..).anchored(Anchored::Yes);
        let is_longer = |regex: &&Regex| regex.search_half(&here).is_some_and(|end| end.offset() > found.end());
        Some(self.longest.as_ref().filter(is_longer).map_or(groups, |longest| search(longest, here.clone())))
    }

    fn replace(&self, subject: &str, replacement: &str, everywhere: bool, out: &mut String) {
        let (mut copied, mut from) = (0, Some(0));
        while let Some(groups) = from.and_then(|from| self.find(subject, from))
            && let Some(found) = groups.get_match()
        {
            out.push_str(&subject[copied..found.start()]);
            expand(replacement, |group| groups.get_group(group).map_or("", |span| &subject[span]), out);
            copied = found.end();
            let skipped = if found.is_empty() { subject[copied..].chars().next().map(char::len_utf8) } else { Some(0) };
            from = skipped.filter(|_| everywhere).map(|skipped| copied + skipped);
        }
        out.push_str(&subject[copied..]);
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

/// PostgreSQL's classes follow Unicode, but for digits. The crate's follow ASCII.
const CLASSES: [(&str, &str); 5] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}0-9"),
    ("[:upper:]", r"\p{Uppercase}\p{Lt}"),
    ("[:lower:]", r"\p{Lowercase}ǅǈǋǲ"),
    ("[:space:]", r"\s"),
];

/// The same pattern in the crate's syntax.
fn translate(source: &str, ignores_case: bool) -> String {
    let (mut out, mut rest) = (String::new(), source.chars());
    // Where the members of the open bracket expression begin in `out`.
    let mut members: Option<usize> = None;
    while let Some(character) = rest.next() {
        match (character, members) {
            ('\\', _) => match rest.next() {
                Some('d') => out.push_str("[0-9]"),
                Some('D') => out.push_str("[^0-9]"),
                Some('y') => out.push_str(r"\b"),
                Some('Y') => out.push_str(r"\B"),
                Some('m') => out.push_str(r"\b{start}"),
                Some('M') => out.push_str(r"\b{end}"),
                Some('Z') => out.push_str(r"\z"),
                Some('b') => out.push_str(r"\x08"),
                Some('B') => out.push_str(r"\\"),
                Some(other) if !other.is_ascii_alphanumeric() => out.push_str(&regex::escape(&other.to_string())),
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            ('[', None) => {
                out.push('[');
                if let Some(after) = rest.as_str().strip_prefix('^') {
                    out.push('^');
                    rest = after.chars();
                }
                members = Some(out.len());
            }
            ('[', Some(_))
                if let Some((name, after)) =
                    rest.as_str().strip_prefix(':').and_then(|class| class.split_once(":]")) =>
            {
                let name = if ignores_case && matches!(name, "upper" | "lower") { "alpha" } else { name };
                let class = format!("[:{name}:]");
                out.push_str(CLASSES.iter().find(|(own, _)| *own == class).map_or(&class, |(_, spelled)| spelled));
                rest = after.chars();
            }
            (']', Some(start)) if out.len() > start => {
                out.push(']');
                members = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', character]),
            ('{', None) if !rest.as_str().starts_with(|next: char| next.is_ascii_digit()) => out.push_str(r"\{"),
            _ => out.push(character),
        }
    }
    out
}
