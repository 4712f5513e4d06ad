//! Finds the columns in a CREATE TABLE that a database gives back, so that one can be defined again with another type.

use std::ops::Range;

use super::lexer::{self, Kind, Token};
use crate::DialectKind;

/// In SQLite a type has any number of words, and ends before one of these.
const CONSTRAINTS: &[&str] =
    &["constraint", "primary", "not", "null", "unique", "check", "default", "collate", "references", "generated", "as"];

pub(crate) struct Definition<'t> {
    pub text: &'t str,
    columns: Vec<DefinedColumn>,
    /// The words after the list of columns include STRICT.
    pub is_strict: bool,
}

/// Ranges of the text's bytes.
pub(crate) struct DefinedColumn {
    name: String,
    pub ty: Range<usize>,
    /// All that follows the type: its default, constraints and comment.
    pub attributes: Range<usize>,
}

impl<'t> Definition<'t> {
    pub fn parse(dialect: DialectKind, text: &'t str) -> Option<Self> {
        let tokens = lexer::tokenize(dialect, text).ok()?;
        let mut code = tokens.iter().filter(|token| !token.is_blank()).skip_while(|token| token.text != "(").skip(1);
        let (mut columns, mut item, mut depth) = (Vec::new(), Vec::new(), 0);
        for token in code.by_ref() {
            match token.text {
                "," | ")" if depth == 0 => {
                    columns.extend(DefinedColumn::new(dialect, &std::mem::take(&mut item)));
                    if token.text == ")" {
                        break;
                    }
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            item.push(token);
        }
        Some(Self { text, columns, is_strict: code.any(|token| token.is_any(&["strict"])) })
    }

    pub fn column(&self, name: &str) -> Option<&DefinedColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn attributes(&self, name: &str) -> Option<&'t str> {
        self.column(name).map(|column| &self.text[column.attributes.clone()])
    }
}

impl DefinedColumn {
    fn new(dialect: DialectKind, item: &[&Token]) -> Option<Self> {
        let (name, rest) = item.split_first()?;
        let (first, last) = (rest.first()?, rest.last()?);
        let continues = |token: &Token| match dialect {
            DialectKind::Sqlite => token.kind == Kind::Word && !token.is_any(CONSTRAINTS),
            _ => token.is_any(&["unsigned", "zerofill"]),
        };
        let mut in_brackets = false;
        let is_in_type = |token: &&&Token| {
            let belongs = in_brackets || token.text == "(" || continues(token);
            in_brackets = (in_brackets || token.text == "(") && token.text != ")";
            belongs
        };
        let end = rest[1..].iter().take_while(is_in_type).last().unwrap_or(first).bytes().end;
        Some(Self { name: unquoted(name), ty: first.bytes().start..end, attributes: end..last.bytes().end })
    }
}

fn unquoted(name: &Token) -> String {
    if name.kind == Kind::Word || name.text.len() < 2 {
        return name.text.to_owned();
    }
    let (inside, quote) = name.text[1..].split_at(name.text.len() - 2);
    inside.replace(&quote.repeat(2), quote)
}
