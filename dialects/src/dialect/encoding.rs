//! The encodings in which databases keep text.

use std::fmt;
use std::str::FromStr;

use crate::Dialect;
use crate::sql::Select;

/// How a database keeps text, as far as that bears on the meaning of SQL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    #[default]
    Utf8,
    /// The server lacks the collation `C.utf8`, so it knows no case of letters that means the same everywhere.
    Utf8WithoutCase,
    /// Its bytes are code points.
    Latin1,
    /// It keeps the bytes of UTF-8, and takes each for a character.
    SqlAscii,
    Other,
    /// A SQLite file, which sorts by the bytes of that encoding.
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
    /// A query that has a row if the database is in UTF-16, where this dialect would put text in another order.
    pub fn finds_utf16(&self) -> Option<Select> {
        self.rules.finds_utf16()
    }
}
