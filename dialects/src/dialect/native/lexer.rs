//! A lexer that finds a dialect's strings, quoted names and comments.

use std::ops::Range;

use super::NativeError;
use crate::DialectKind::{self, Duckdb, Mariadb, Mysql, Oracle, Postgres, Snowflake, Sqlite, Sqlserver, Trino};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Space,
    LineComment,
    BlockComment,
    /// A keyword, a bare name or digits. Also MySQL's `/*! ... */`, which the server runs.
    Word,
    QuotedName,
    /// A string in which a backslash escapes.
    EscapeString,
    /// A string in which a quote is written twice, after any prefix.
    PlainString,
    /// A string without escapes. The fields are the byte lengths of its opening and closing quotes.
    RawString(usize, usize),
    Symbol,
}

pub(super) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    start: usize,
}

impl Token<'_> {
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Space | Kind::LineComment | Kind::BlockComment)
    }

    /// Whether it is one of these words or symbols.
    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.text.eq_ignore_ascii_case(text))
    }

    pub fn error(&self, message: impl Into<String>) -> NativeError {
        NativeError { message: message.into(), bytes: self.bytes() }
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

pub(super) fn tokenize(dialect: DialectKind, text: &str) -> Result<Vec<Token<'_>>, NativeError> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let (kind, length) = token(dialect, first, &text[start..]);
        let Some(length) = length else {
            let what = match kind {
                Kind::QuotedName => "quoted name",
                Kind::BlockComment | Kind::Word => "comment",
                _ => "string literal",
            };
            return Err(NativeError {
                message: format!("unterminated {what}"),
                bytes: start..start + first.len_utf8(),
            });
        };
        tokens.push(Token { kind, text: &text[start..start + length], start });
        start += length;
    }
    Ok(tokens)
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

/// The token that `rest` begins with, and its length if it has an end.
fn token(dialect: DialectKind, first: char, rest: &str) -> (Kind, Option<usize>) {
    let is_mysql = matches!(dialect, Mysql | Mariadb);
    let until = |ends: &dyn Fn(char) -> bool| Some(rest.find(ends).unwrap_or(rest.len()));
    let is_space = |character: char| character.is_ascii_whitespace() || character == '\x0b';
    match first {
        _ if is_space(first) => (Kind::Space, until(&|character| !is_space(character))),
        _ if begins_line_comment(dialect, rest) => {
            let ends_at_return = matches!(dialect, Postgres | Duckdb | Trino);
            (Kind::LineComment, until(&|character| character == '\n' || (ends_at_return && character == '\r')))
        }
        '/' if is_mysql && (rest.starts_with("/*!") || rest.starts_with("/*M!")) => {
            (Kind::Word, comment(dialect, rest))
        }
        '/' if rest.starts_with("/*") => (Kind::BlockComment, comment(dialect, rest)),
        '\'' | '"' if is_mysql => (Kind::EscapeString, quoted(rest, 0, Kind::EscapeString)),
        '\'' if dialect == Snowflake => (Kind::EscapeString, quoted(rest, 0, Kind::EscapeString)),
        '\'' => (Kind::PlainString, quoted(rest, 0, Kind::PlainString)),
        '"' => (Kind::QuotedName, quoted(rest, 0, Kind::QuotedName)),
        '`' if is_mysql || dialect == Sqlite => (Kind::QuotedName, quoted(rest, 0, Kind::QuotedName)),
        '[' if matches!(dialect, Sqlite | Sqlserver) => (Kind::QuotedName, quoted(rest, 0, Kind::QuotedName)),
        '$' if matches!(dialect, Postgres | Duckdb | Snowflake)
            && let Some(quote) = dollar_quote(rest) =>
        {
            let length = rest[quote.len()..].find(quote).map(|inside| inside + 2 * quote.len());
            (Kind::RawString(quote.len(), quote.len()), length)
        }
        _ if is_word_character(first) => {
            let length = rest.find(|character| !is_word_character(character)).unwrap_or(rest.len());
            let prefix = rest[length..].starts_with('\'').then(|| rest[..length].to_ascii_lowercase());
            match (prefix.as_deref(), dialect) {
                (Some("e"), Postgres | Duckdb) => (Kind::EscapeString, quoted(rest, length, Kind::EscapeString)),
                (Some("q" | "nq"), Oracle) => oracle_quoted(rest, length + 1),
                (Some("n"), Sqlserver | Oracle | DialectKind::Hana) => {
                    (Kind::PlainString, quoted(rest, length, Kind::PlainString))
                }
                _ => (Kind::Word, Some(length)),
            }
        }
        _ => (Kind::Symbol, Some(1)),
    }
}

fn begins_line_comment(dialect: DialectKind, rest: &str) -> bool {
    match dialect {
        // In MySQL `1--1` is 2, not a comment.
        Mysql | Mariadb => {
            rest.starts_with('#') || rest.strip_prefix("--").is_some_and(|after| !after.starts_with(|next| next > ' '))
        }
        Snowflake => rest.starts_with("--") || rest.starts_with("//"),
        _ => rest.starts_with("--"),
    }
}

fn comment(dialect: DialectKind, rest: &str) -> Option<usize> {
    let nests = matches!(dialect, Postgres | Duckdb | Sqlserver);
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match rest.as_bytes().get(at..at + 2) {
            Some(b"*/") => (depth, at) = (depth - 1, at + 2),
            Some(b"/*") if nests => (depth, at) = (depth + 1, at + 2),
            Some(_) => at += 1,
            // SQLite lets the end of the text close it.
            None => return (dialect == Sqlite).then_some(rest.len()),
        }
    }
    Some(at)
}

/// The length up to the quote that closes the one at `open`.
fn quoted(rest: &str, open: usize, kind: Kind) -> Option<usize> {
    let bytes = rest.as_bytes();
    let (close, mut at) = (if bytes[open] == b'[' { b']' } else { bytes[open] }, open + 1);
    loop {
        at += match *bytes.get(at)? {
            b'\\' if kind == Kind::EscapeString => 2,
            byte if byte != close => 1,
            _ if bytes.get(at + 1) == Some(&close) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// The `$$` or `$tag$` that `rest` begins with.
fn dollar_quote(rest: &str) -> Option<&str> {
    let end = rest[1..].find(|character| character == '$' || !is_word_character(character))? + 1;
    let is_parameter = rest[1..].starts_with(|first: char| first.is_ascii_digit());
    (rest[end..].starts_with('$') && !is_parameter).then(|| &rest[..=end])
}

/// `q'[text]'`, whose bracket stands at `open`.
fn oracle_quoted(rest: &str, open: usize) -> (Kind, Option<usize>) {
    let Some(bracket) = rest[open..].chars().next() else { return (Kind::PlainString, None) };
    let pair = [('[', ']'), ('(', ')'), ('{', '}'), ('<', '>')].into_iter().find(|(own, _)| *own == bracket);
    let (start, close) = (open + bracket.len_utf8(), format!("{}'", pair.map_or(bracket, |(_, close)| close)));
    (Kind::RawString(start, close.len()), rest[start..].find(&close).map(|inside| start + inside + close.len()))
}
