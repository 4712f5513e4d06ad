//! Splits a user's statements, and prepares them to pass through the database's command-line client.

use std::ops::Range;

use super::NativeError;
use super::lexer::{self, Token};
use crate::{Dialect, DialectKind};

/// One statement of a `script` step, a `pre_sql` or a `post_sql`.
#[derive(Debug)]
pub struct NativeStatement {
    pub text: String,
    /// Where its first word stands.
    pub bytes: Range<usize>,
    pub transaction: TransactionEffect,
}

/// What a statement does to the transaction around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionEffect {
    None,
    /// It begins or ends one.
    Controls,
    /// The database commits before it, as MySQL does before DDL.
    Commits,
}

const ROUTINES: &[&str] = &["trigger", "procedure", "function", "event"];
/// After BEGIN, these make it the start of a transaction rather than of a block.
const TRANSACTION_WORDS: &[&str] =
    &[";", "transaction", "tran", "work", "isolation", "read", "deferred", "immediate", "exclusive"];
const COMMITTING_WORDS: &[&str] = &[
    "create", "alter", "drop", "rename", "truncate", "grant", "revoke", "lock", "unlock", "analyze", "optimize",
    "repair", "check", "flush",
];

impl Dialect {
    /// The statements of a text, without their semicolons and the comments between them.
    pub fn native_statements(&self, text: &str) -> Result<Vec<NativeStatement>, NativeError> {
        let tokens = lexer::tokenize(self.kind, text)?;
        let places: Vec<_> = (0..tokens.len()).filter(|place| !tokens[*place].is_blank()).collect();
        let code: Vec<_> = places.iter().map(|place| &tokens[*place]).collect();
        let (mut statements, mut start) = (Vec::new(), 0);
        while start < code.len() {
            let end = start + length_of_statement(&code[start..]);
            if end > start {
                statements.push(NativeStatement {
                    text: self.statement_for_clients(&tokens[places[start]..=places[end - 1]])?,
                    bytes: code[start].bytes(),
                    transaction: self.effect_on_transaction(&code[start..end]),
                });
            }
            start = end + 1;
        }
        Ok(statements)
    }

    fn statement_for_clients(&self, tokens: &[Token]) -> Result<String, NativeError> {
        // Other databases refuse a parameter themselves. SQLite would take it for NULL.
        let is_parameter = |place: &usize| self.kind == DialectKind::Sqlite && self.is_parameter(tokens, *place);
        match (0..tokens.len()).find(is_parameter) {
            Some(place) => Err(tokens[place].error("these statements take no parameters")),
            None => self.for_clients(tokens, |_| false),
        }
    }

    fn effect_on_transaction(&self, code: &[&Token]) -> TransactionEffect {
        let is = |place: usize, words: &[&str]| code.get(place).is_some_and(|token| token.is_any(words));
        let controls = is(0, &["commit", "end", "abort"])
            || (is(0, &["start", "prepare"]) && is(1, &["transaction"]))
            || (is(0, &["begin"]) && !begins_block(code))
            || (is(0, &["rollback"]) && !is(1, &["to"]) && !is(2, &["to"]));
        let is_temporary = is(1, &["temporary"]) || (is(1, &["or"]) && is(3, &["temporary"]));
        match controls {
            true => TransactionEffect::Controls,
            false if !self.capabilities.transactional_ddl && is(0, COMMITTING_WORDS) && !is_temporary => {
                TransactionEffect::Commits
            }
            false => TransactionEffect::None,
        }
    }
}

fn begins_block(code: &[&Token]) -> bool {
    code[0].is_any(&["begin"]) && code.get(1).is_some_and(|next| !next.is_any(TRANSACTION_WORDS))
}

/// The number of tokens before the semicolon that ends the first statement. A routine's body has semicolons of its own.
fn length_of_statement(code: &[&Token]) -> usize {
    let (mut blocks, mut brackets, mut has_body) = (0usize, 0usize, begins_block(code));
    for (place, token) in code.iter().enumerate() {
        let follows = |words: &[&str]| place > 0 && code[place - 1].is_any(words);
        let precedes = |words: &[&str]| code.get(place + 1).is_some_and(|next| next.is_any(words));
        match token.text {
            ";" if blocks == 0 && brackets == 0 => return place,
            "(" => brackets += 1,
            ")" => brackets = brackets.saturating_sub(1),
            _ if brackets > 0 || follows(&["."]) => {}
            _ if !has_body => has_body = code[0].is_any(&["create"]) && token.is_any(ROUTINES),
            _ if token.is_any(&["begin", "case"]) && !follows(&["end"]) => blocks += 1,
            _ if token.is_any(&["end"]) && !precedes(&["if", "loop", "while", "repeat", "for"]) => {
                blocks = blocks.saturating_sub(1)
            }
            _ => {}
        }
    }
    code.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DialectKind::{Mariadb, Postgres, Sqlite};

    /// Each `§` marks a semicolon that ends a statement.
    #[test]
    fn only_a_semicolon_outside_quotes_and_blocks_ends_a_statement() {
        for (dialect, marked) in [
            (Postgres, "SELECT ';' /* ; */, 1§DO $$ BEGIN PERFORM 1; END $$§BEGIN§CREATE TABLE t (event int)§COMMIT"),
            (Postgres, "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END§TABLE t"),
            (Sqlite, "CREATE TRIGGER t AFTER INSERT ON u BEGIN DELETE FROM v WHERE new.end; END§BEGIN IMMEDIATE§END"),
            (Mariadb, "CREATE PROCEDURE p() BEGIN IF a THEN DO 1; END IF; CASE a WHEN 1 THEN DO 2; END CASE; END§DO 3"),
            (Mariadb, "BEGIN NOT ATOMIC DO 1; END§DO 2"),
        ] {
            let found = dialect.dialect().native_statements(&format!(";{}; -- over", marked.replace('§', ";\n")));
            let texts: Vec<_> = found.unwrap().into_iter().map(|statement| statement.text).collect();
            assert_eq!(texts.join("§"), marked);
        }
    }

    #[test]
    fn tells_what_ends_a_transaction() {
        use TransactionEffect::{Commits, Controls, None};
        let text = "commit; ROLLBACK TO a; DROP TABLE t; DROP TEMPORARY TABLE t; START TRANSACTION";
        for (dialect, drop) in [(Mariadb, Commits), (Postgres, None)] {
            let found = dialect.dialect().native_statements(text).unwrap();
            let effects: Vec<_> = found.iter().map(|statement| statement.transaction).collect();
            assert_eq!(effects, [Controls, None, drop, None, Controls]);
        }
    }
}
