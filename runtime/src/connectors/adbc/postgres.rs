//! PostgreSQL's driver, as the catalog queries of the built-in connector need it.

use async_trait::async_trait;
use downdraft_compiler::plan::StatementKind;

use super::Adbc;
use super::blocking::BlockingConnection;
use crate::connectors::DriverResult;
use crate::connectors::postgres::Answering;

/// The driver takes one statement at a time, and sends the types of the catalog in binary.
#[async_trait]
impl Answering for Adbc {
    async fn answer(&mut self, sql: String) -> DriverResult<Vec<Vec<String>>> {
        self.call(move |blocking| {
            let answers: DriverResult<Vec<_>> = statements(&sql).map(|statement| rows(blocking, statement)).collect();
            Ok(answers?.concat())
        })
        .await
    }
}

fn rows(blocking: &mut BlockingConnection, statement: &str) -> DriverResult<Vec<Vec<String>>> {
    if !statement.starts_with("SELECT") && !statement.starts_with("WITH") {
        return blocking.execute(StatementKind::Control, statement).map(|_| Vec::new());
    }
    let records = blocking.texts(&format!("SELECT CAST(ROW(answer.*) AS text) FROM ({statement}\n) AS answer"))?;
    Ok(records.iter().map(|record| fields(&record[0])).collect())
}

fn statements(sql: &str) -> impl Iterator<Item = &str> {
    let mut open: Option<char> = None;
    let ends = move |c: char| {
        if open.map_or(matches!(c, '\'' | '"'), |quote| quote == c) {
            open = open.xor(Some(c));
        }
        c == ';' && open.is_none()
    };
    sql.split(ends).map(str::trim).filter(|statement| !statement.is_empty())
}

/// Of a record such as `(1,,"a ""b""")`.
fn fields(record: &str) -> Vec<String> {
    let (mut fields, mut field, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = record.chars().skip(1).peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' | '\\' if is_quoted && characters.next_if_eq(&character).is_some() => field.push(character),
            '"' => is_quoted = !is_quoted,
            ',' | ')' if !is_quoted => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields
}
