//! Names as users write them, and how they match.

use std::fmt;

/// One part of a name. It matches without regard to case unless it is quoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    pub quoted: bool,
}

/// Why a name matched no single candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Unknown,
    Ambiguous,
}

impl Name {
    pub fn bare(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: false }
    }

    pub fn matches(&self, candidate: &str) -> bool {
        self.text == candidate || (!self.quoted && same_but_for_case(&self.text, candidate))
    }

    /// The position of the one candidate that this names. An exact match wins.
    pub fn find<'a>(&self, candidates: impl IntoIterator<Item = &'a str>) -> Result<usize, Miss> {
        let mut found: Vec<_> = candidates.into_iter().enumerate().filter(|(_, text)| self.matches(text)).collect();
        if found.iter().any(|(_, text)| *text == self.text) {
            found.retain(|(_, text)| *text == self.text);
        }
        match found[..] {
            [] => Err(Miss::Unknown),
            [(position, _)] => Ok(position),
            _ => Err(Miss::Ambiguous),
        }
    }
}

fn same_but_for_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `datastore.table` or `datastore.schema.table`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    pub datastore: Name,
    pub schema: Option<Name>,
    pub table: Name,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{}.{schema}.{}", self.datastore, self.table),
            None => write!(f, "{}.{}", self.datastore, self.table),
        }
    }
}
