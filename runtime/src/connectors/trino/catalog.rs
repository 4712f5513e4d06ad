//! Tables and their columns, from the information schema of the URL's catalog. Trino's names are all lower case.

use std::sync::Arc;

use downdraft_compiler::catalog::{Table, TableColumn};
use downdraft_dialects::Type;
use itertools::Itertools;

use super::protocol::Client;
use super::{DIALECT, text_literal};
use crate::connectors::wanted::blank_table;
use crate::connectors::{DriverResult, Wanted};

pub async fn describe(client: &Arc<Client>, wanted: &[Wanted]) -> DriverResult<Vec<Table>> {
    let default = &client.address.schema;
    let names = wanted.iter().map(|wanted| {
        (wanted.schema.as_ref().map_or(default, |name| &name.text).to_lowercase(), wanted.table.text.to_lowercase())
    });
    let mut tables = Vec::new();
    // Only a plain equality on both names keeps Trino from listing every table of the catalog.
    for (schema, name) in names.unique().collect_vec() {
        let sql = format!(
            "SELECT column_name, data_type, is_nullable FROM information_schema.columns \
             WHERE table_schema = {} AND table_name = {} ORDER BY ordinal_position",
            text_literal(&schema)?,
            text_literal(&name)?
        );
        let column = |row: Vec<String>| {
            let [name, ty, nullable] = row.try_into().ok()?;
            let column = TableColumn::new(name, column_type(&ty));
            Some(TableColumn { native_type: Some(ty), nullable: nullable != "NO", ..column })
        };
        let columns = texts(client, &sql).await?.into_iter().filter_map(column).collect_vec();
        if !columns.is_empty() {
            let rows = estimated_rows(client, &schema, &name).await;
            tables.push(Table { columns, rows, ..blank_table(&schema, &name, schema == *default) });
        }
    }
    Ok(tables)
}

/// The last row of the statistics is for the whole table. Not every connector has them.
async fn estimated_rows(client: &Arc<Client>, schema: &str, name: &str) -> Option<u64> {
    let dialect = DIALECT.dialect();
    let page = client.run(&format!("SHOW STATS FOR {}.{}", dialect.quote(schema), dialect.quote(name))).await.ok()?;
    let position = page.columns.iter().position(|column| column.name == "row_count")?;
    Some(page.data.last()?.get(position)?.as_f64()? as u64)
}

pub async fn list_tables(client: &Arc<Client>, schema: Option<&str>) -> DriverResult<Vec<String>> {
    let schema = text_literal(&schema.unwrap_or(&client.address.schema).to_lowercase())?;
    let sql = format!("SELECT table_name FROM information_schema.tables WHERE table_schema = {schema}");
    Ok(texts(client, &sql).await?.concat())
}

pub async fn describe_query(client: &Arc<Client>, sql: &str) -> DriverResult<Vec<(String, Type)>> {
    let page = client.run(&format!("SELECT * FROM ({}\n) LIMIT 0", sql.trim_end().trim_end_matches(';'))).await?;
    Ok(page.columns.into_iter().map(|column| (column.name, column_type(&column.ty))).collect())
}

pub async fn texts(client: &Arc<Client>, sql: &str) -> DriverResult<Vec<Vec<String>>> {
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    Ok(client.run(sql).await?.data.iter().map(|row| row.iter().map(text).collect()).collect())
}

fn column_type(name: &str) -> Type {
    match name {
        "tinyint" => Type::SmallInt,
        "varbinary" => Type::Binary,
        "varchar(0)" => Type::Text,
        "time(0)" | "time(1)" | "time(2)" | "time(3)" | "time(4)" | "time(5)" => Type::Time,
        _ => name.parse().unwrap_or_else(|_| Type::Other(name.into())),
    }
}
