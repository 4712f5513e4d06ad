//! The encodings in which databases keep text.

use std::fmt;
use std::str::FromStr;

use crate::Dialect;
use crate::sql::Select;

/// A database's text encoding, as far as it affects query results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    #[default]
    Utf8,
    /// The server lacks the collation `C.utf8`, so case conversion is not portable.
    Utf8WithoutCase,
    /// Each byte is a code point.
    Latin1,
    /// Stores UTF-8 bytes, but counts each byte as a character.
    SqlAscii,
    Other,
    /// A SQLite file in UTF-16, which sorts text by its UTF-16 bytes.
    Utf16,
}

pub(crate) const NAMES: [(Encoding, &str); 6] = [
    (Encoding::Utf8, "UTF8"),
    (Encoding::Utf8WithoutCase, "UTF8 without C.utf8"),
    (Encoding::Latin1, "LATIN1"),
    (Encoding::SqlAscii, "SQL_ASCII"),
    (Encoding::Other, "other"),
    (Encoding::Utf16, "UTF16"),
];

impl Encoding {
    /// `name` is the setting `server_encoding`.
    pub fn of_server(name: &str, has_unicode_collation: bool) -> Self {
        match name.parse() {
            Ok(Self::Utf8) if !has_unicode_collation => Self::Utf8WithoutCase,
            known => known.unwrap_or(Self::Other),
        }
    }

    pub(crate) fn orders_by_code_point(self) -> bool {
        self != Self::Other
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        known.map(|(encoding, _)| *encoding).ok_or_else(|| {
            format!("`{text}` is not an encoding; write one of: {}", NAMES.map(|(_, name)| name).join(", "))
        })
    }
}

impl Dialect {
    /// A query that returns a row if this dialect assumes UTF-8 but the database is in UTF-16.
    pub fn finds_utf16(&self) -> Option<Select> {
        self.rules.finds_utf16()
    }
}
