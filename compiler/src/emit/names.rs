//! Names that are unique within one scope.

use std::collections::HashSet;

use downdraft_dialects::Dialect;

use crate::ir::{Op, Program, Rel};

#[derive(Clone)]
pub(super) struct Names {
    dialect: &'static Dialect,
    /// In lower case, since most databases compare names without regard to it.
    taken: HashSet<String>,
}

impl Names {
    pub fn new(dialect: &'static Dialect) -> Self {
        Self { dialect, taken: HashSet::new() }
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_lowercase());
    }

    pub fn release(&mut self, name: &str) {
        self.taken.remove(&name.to_lowercase());
    }

    pub fn is_free(&self, name: &str) -> bool {
        !self.taken.contains(&name.to_lowercase())
    }

    /// The hint itself if it is free, else with `_2`, `_3` and so on.
    pub fn fresh(&mut self, hint: &str) -> String {
        self.numbered(&plain(hint), "_")
    }

    /// A short alias: the label's first letter, else its initials, else those and a number.
    pub fn alias(&mut self, label: &str) -> String {
        let words = label.split(|letter: char| !letter.is_ascii_alphabetic());
        let initials: String = words.filter_map(|word| word.chars().next()).take(2).collect();
        let initials = if initials.is_empty() { "t".into() } else { initials.to_ascii_lowercase() };
        let is_keyword = self.dialect.quote(&initials) != initials;
        let stem = if is_keyword || self.is_free(&initials[..1]) { &initials[..1] } else { &initials };
        self.numbered(stem, "")
    }

    fn numbered(&mut self, stem: &str, separator: &str) -> String {
        let mut name = self.dialect.fit_name(stem, "");
        let mut number = 1;
        while !self.taken.insert(name.to_lowercase()) {
            number += 1;
            name = self.dialect.fit_name(stem, &format!("{separator}{number}"));
        }
        name
    }
}

/// The column names that could clash with a [`Names::alias`]: at most two letters, and a number.
pub(super) fn columns_like_aliases(program: &Program) -> HashSet<String> {
    let mut names = HashSet::new();
    let mut add = |name: &str| {
        if name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len() <= 2 {
            names.insert(name.to_owned());
        }
    };
    program.loads().flat_map(|load| &load.table.columns).for_each(|column| add(&column.name));
    let mut visit = |rel: &Rel| match &*rel.op {
        Op::Scan(scan) => scan.table.columns.iter().for_each(|column| add(&column.name)),
        _ => rel.columns().iter().for_each(|column| add(&column.name)),
    };
    program.trees().for_each(|tree| tree.walk(&mut visit));
    names
}

/// Reduces an internal name to characters that every database accepts and no client interprets.
fn plain(hint: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() && letter <= '\u{FFFF}';
    let name: String = hint.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    if name.chars().all(|letter| letter == '_') { "value".into() } else { name }
}

#[cfg(test)]
mod tests {
    use downdraft_dialects::DialectKind;

    use super::*;

    #[test]
    fn names_differ_in_more_than_case_and_stay_distinct_when_cut() {
        let mut names = Names::new(DialectKind::Postgres.dialect());
        assert_eq!([names.fresh("id"), names.fresh("ID"), names.fresh("a\n--b")], ["id", "ID_2", "a___b"]);
        let long = "x".repeat(70);
        assert_eq!([names.fresh(&long), names.fresh(&long)], ["x".repeat(63), "x".repeat(61) + "_2"]);
    }

    #[test]
    fn aliases_are_short_and_never_keywords() {
        let mut names = Names::new(DialectKind::Postgres.dialect());
        let labels = ["dim_customer", "dim_customer", "dim_customer", "dim_order", "2024"];
        assert_eq!(labels.map(|label| names.alias(label)), ["d", "dc", "dc2", "d2", "t"]);
    }
}
