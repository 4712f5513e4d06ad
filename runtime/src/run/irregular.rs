//! Finds values that do not match their columns' declared types, which SQLite's catalog cannot show.

use std::sync::Arc;

use downdraft_compiler::catalog::Table;
use downdraft_dialects::sql::{self, TableName};
use downdraft_dialects::{DeclaredColumn, Type, Value};
use futures::TryStreamExt;

use super::connection::SharedConnection;
use super::relay;
use crate::batch::value_at;
use crate::connectors::{Parameters, Query, Shape};
use crate::error::Result;

/// If a later row is irregular, the run detects it and is planned again.
const SAMPLE_ROWS: u64 = 1000;
/// Well within the columns that a SELECT may have.
const QUESTIONS_AT_ONCE: usize = 1000;

enum Finding {
    Irregular,
    TooWide,
}

/// Notes the columns that hold irregular values, and widens the integer columns that hold larger ones than they should.
pub async fn survey(connection: &Arc<SharedConnection>, table: &mut Table, whole: bool) -> Result<()> {
    let Some(typing) = connection.dialect.dialect().flexible_typing() else { return Ok(()) };
    let (mut findings, mut conditions) = (Vec::new(), Vec::new());
    for position in 0..table.columns.len() {
        let Some(column) = table.declared(position) else { continue };
        let too_wide = typing.is_too_wide(&column);
        let column = if too_wide.is_some() { DeclaredColumn { ty: Type::BigInt, ..column } } else { column };
        for (finding, condition) in [(Finding::TooWide, too_wide), (Finding::Irregular, typing.is_irregular(&column))] {
            findings.extend(condition.is_some().then_some((position, finding)));
            conditions.extend(condition);
        }
    }
    let mut answers = Vec::new();
    for conditions in conditions.chunks(QUESTIONS_AT_ONCE) {
        let name = TableName::new(table.schema.as_deref(), &table.name);
        let query = typing.survey(name, conditions, (!whole).then_some(SAMPLE_ROWS));
        answers.extend(ask(connection, &query, conditions.len()).await?);
    }
    for ((position, finding), _) in findings.into_iter().zip(answers).filter(|(_, is_found)| *is_found) {
        match finding {
            Finding::Irregular => table.features.irregular.push(position),
            Finding::TooWide => table.columns[position].ty = Type::BigInt,
        }
    }
    Ok(())
}

/// Whether each value of the query's one row is 1.
async fn ask(connection: &Arc<SharedConnection>, query: &sql::Query, width: usize) -> Result<Vec<bool>> {
    let query = Query {
        sql: connection.dialect.dialect().select(query).to_string(),
        parameters: Parameters::None,
        shape: Shape { names: vec!["found".into(); width], types: vec![Type::BigInt; width], ..Shape::default() },
        batch_rows: 1,
    };
    let rows: Vec<_> =
        relay::read(connection.clone(), query).try_collect().await.map_err(|fault| connection.error(fault))?;
    Ok(rows.iter().flat_map(|row| row.columns()).map(|column| value_at(column, 0) == Value::Integer(1)).collect())
}
