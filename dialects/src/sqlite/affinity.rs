//! SQLite's type affinity: how a column converts inserted values, as derived from its declared type.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Affinity {
    /// Text that spells a number becomes that number, and a whole float becomes an integer.
    Numeric,
    /// Text that spells a number becomes a float, and so does an integer.
    Real,
    /// Numbers become text.
    Text,
    /// Values stay as they are.
    Blob,
}

impl Affinity {
    pub fn of(declared: &str) -> Self {
        let lower = declared.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| lower.contains(part));
        match () {
            () if has(&["int"]) => Self::Numeric,
            () if has(&["char", "clob", "text"]) => Self::Text,
            () if has(&["blob"]) || lower.trim().is_empty() => Self::Blob,
            () if has(&["real", "floa", "doub"]) => Self::Real,
            () => Self::Numeric,
        }
    }

    pub fn makes_numbers(self) -> bool {
        matches!(self, Self::Numeric | Self::Real)
    }
}
