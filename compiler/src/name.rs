//! Names as users write them, and how they match.

use std::fmt;
use std::str::FromStr;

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

    /// Splits `a."b.c"` at the dots that are outside quotes.
    pub fn split(text: &str) -> Result<Vec<Self>, String> {
        let mut in_quotes = false;
        let is_separator = |character| {
            in_quotes ^= character == '"';
            character == '.' && !in_quotes
        };
        let parts: Result<_, _> = text.split(is_separator).map(str::parse).collect();
        parts.map_err(|_| format!("`{text}` is not a name: a part is empty, or its quotes do not pair"))
    }

    /// As it must be written to be read back by [`Name::split`].
    pub fn spelled(&self) -> String {
        match self.quoted || self.text.contains(['.', '"']) || self.text.trim() != self.text {
            true => format!("\"{}\"", self.text.replace('"', "\"\"")),
            false => self.text.clone(),
        }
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

/// Parses the whole text as one name, so a column name may contain a dot. Double quotes make it case-sensitive.
impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.strip_prefix('"').map(|rest| rest.strip_suffix('"')) {
            None if !text.is_empty() => Ok(Self::bare(text)),
            Some(Some(inner)) if !inner.is_empty() => Ok(Self { text: inner.replace("\"\"", "\""), quoted: true }),
            Some(None) => Err(format!("`{text}` lacks its closing quote")),
            _ => Err("a name cannot be empty".into()),
        }
    }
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

impl TableName {
    /// `None` unless there are two or three parts.
    pub fn from_parts(parts: &[Name]) -> Option<Self> {
        let (datastore, schema, table) = match parts {
            [datastore, table] => (datastore, None, table),
            [datastore, schema, table] => (datastore, Some(schema), table),
            _ => return None,
        };
        Some(Self { datastore: datastore.clone(), schema: schema.cloned(), table: table.clone() })
    }
}

impl FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::from_parts(&Name::split(text)?)
            .ok_or_else(|| format!("`{text}` is not a table's name; write datastore.table or datastore.schema.table"))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{}.{schema}.{}", self.datastore, self.table),
            None => write!(f, "{}.{}", self.datastore, self.table),
        }
    }
}
