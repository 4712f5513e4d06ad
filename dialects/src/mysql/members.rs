//! `enum` and `set` columns, which return members in their declared case and order.

use std::collections::HashSet;

use super::Flavor;
use crate::dialect::rules::{NativeType, Rules};
use crate::sql::{Expr, sql};

pub(super) struct Members {
    flavor: Flavor,
    is_set: bool,
    names: Vec<String>,
    ignores_case: bool,
}

impl Members {
    pub fn of(flavor: Flavor, native: NativeType<'_>) -> Self {
        let definition = native.name.unwrap_or_default();
        let names = quoted_names(definition);
        // The catalog leaves out the database's own collation, which ignores case unless two members say otherwise.
        let folded: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
        let ignores_case = native.collation.is_none_or(|name| name.ends_with("_ci")) && folded.len() == names.len();
        Self { flavor, is_set: definition.to_ascii_lowercase().starts_with("set"), names, ignores_case }
    }

    /// The servers describe a character past U+FFFF as a question mark.
    pub fn are_known(&self) -> bool {
        !self.names.iter().any(|name| name.contains('?'))
    }

    /// The value as the column stores it. NULL if it is NULL or names a non-member.
    pub fn stored(&self, value: &Expr) -> Expr {
        let trimmed = self.flavor.exact(sql!("rtrim($1)", value));
        let sought = if self.ignores_case { sql!("lower($1)", trimmed) } else { trimmed };
        let names = self.names.iter().map(|name| self.flavor.text(name));
        if self.names.is_empty() {
            return sql!("NULL");
        }
        if !self.is_set {
            let keys = self.names.iter().map(|name| self.key(name));
            let position = Expr::call("field", [sought].into_iter().chain(keys));
            return Expr::call("elt", [position].into_iter().chain(names));
        }
        let if_named = |(name, spelled): (&String, Expr)| {
            sql!("if(find_in_set($1, $2), $3, NULL)", self.key(name), sought, spelled)
        };
        let ordered =
            Expr::call("concat_ws", [sql!("','")].into_iter().chain(self.names.iter().zip(names).map(if_named)));
        // Wraps each name in commas, so that removing all members leaves an empty string.
        let enclosed = sql!("concat(',', replace($1, ',', ',,'), ',')", sought);
        let without = |rest: Expr, name: &String| sql!("replace($1, $2, '')", rest, self.key(&format!(",{name},")));
        let others = self.names.iter().fold(enclosed, without);
        sql!("CASE WHEN $1 = '' OR $2 = '' THEN $3 END", sought, others, ordered)
    }

    /// A member in the case used for matching. The server must lower non-ASCII text, as its rules may differ.
    fn key(&self, text: &str) -> Expr {
        match self.ignores_case {
            false => self.flavor.text(text),
            true if text.is_ascii() => self.flavor.text(&text.to_ascii_lowercase()),
            true => sql!("lower($1)", self.flavor.text(text)),
        }
    }
}

/// The members in a definition such as `enum('a','it''s')`.
fn quoted_names(definition: &str) -> Vec<String> {
    let (mut names, mut letters) = (Vec::new(), definition.chars().peekable());
    while letters.any(|letter| letter == '\'') {
        let mut name = String::new();
        while let Some(letter) = letters.next() {
            name.push(match letter {
                '\'' if letters.next_if_eq(&'\'').is_none() => break,
                '\\' => match letters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('0') => '\0',
                    escaped => escaped.unwrap_or('\\'),
                },
                letter => letter,
            });
        }
        names.push(name);
    }
    names
}
