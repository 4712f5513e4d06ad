//! Tables and queries as MySQL and MariaDB describe them.

use downdraft_compiler::catalog::{Filled, Index, Table, TableColumn};
use downdraft_dialects::{DialectKind, MAX_PRECISION, Type};
use itertools::Itertools;
use sqlx::mysql::MySqlConnection;
use sqlx::{AssertSqlSafe, Column, Executor, SqlSafeStr, Statement, TypeInfo};

use super::{Mysql, fault, texts};
use crate::connectors::wanted::{blank_table, pattern};
use crate::connectors::{Attempt, Wanted};

// Each row begins with what it describes, the schema and the table.
const TABLES: &str = "SELECT 'table', table_schema, table_name, database(), table_type, table_rows,
    (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine)
    FROM information_schema.tables t WHERE {wanted}";
const COLUMNS: &str = "SELECT 'column', table_schema, table_name, column_name, column_type, collation_name,
    @@collation_database, is_nullable, column_default, extra
    FROM information_schema.columns WHERE {wanted} ORDER BY ordinal_position";
const INDEXES: &str = "SELECT 'index', table_schema, table_name, index_name, non_unique, column_name
    FROM information_schema.statistics WHERE {wanted} AND index_type IN ('BTREE', 'HASH')
    ORDER BY index_name, seq_in_index";
const REFERENCES: &str = "SELECT 'reference', table_schema, table_name, referenced_table_name
    FROM information_schema.key_column_usage WHERE {wanted} AND referenced_table_name IS NOT NULL ORDER BY 4";
/// MariaDB's `json` is text with this check.
const JSON_CHECKS: &str = "SELECT 'json', constraint_schema, table_name, constraint_name
    FROM information_schema.check_constraints WHERE {wanted} AND check_clause LIKE 'json\\_valid(%'";

fn in_schema(column: &str, schema: Option<&str>) -> String {
    schema.map_or(format!("{column} = database()"), |schema| format!("lower({column}) LIKE '{}'", pattern(schema)))
}

pub async fn describe(mysql: &mut Mysql, wanted: &[Wanted]) -> Attempt<Vec<Table>> {
    let mut statements = Vec::new();
    for schema in wanted.iter().map(|wanted| &wanted.schema).unique() {
        let like = |wanted: &Wanted| format!("lower(table_name) LIKE '{}'", pattern(&wanted.table.text));
        let names = wanted.iter().filter(|wanted| wanted.schema == *schema).map(like).join(" OR ");
        let schema = schema.as_ref().map(|schema| schema.text.as_str());
        let ask = |sql: &str, column| sql.replace("{wanted}", &format!("{} AND ({names})", in_schema(column, schema)));
        statements.extend([TABLES, COLUMNS, INDEXES, REFERENCES].map(|sql| ask(sql, "table_schema")));
        if mysql.dialect == DialectKind::Mariadb {
            statements.push(ask(JSON_CHECKS, "constraint_schema"));
        }
    }
    // A table that is wanted both with and without its schema comes twice.
    let rows: Vec<_> = texts(&mut mysql.connection, statements.join(";\n")).await?.into_iter().unique().collect();
    let table = |row: &Vec<String>| {
        let own = rows.iter().filter(|part| part[1..3] == row[1..3]);
        let parts = |kind: &'static str| own.clone().filter(move |part| part[0] == kind).map(|part| &part[3..]);
        let mut table = read_table(&row[1..])?;
        table.columns = parts("column").filter_map(read_column).collect();
        for column in table.columns.iter_mut().filter(|column| parts("json").any(|check| check[0] == column.name)) {
            column.ty = Type::Json;
        }
        read_indexes(&mut table, parts("index"));
        table.references = parts("reference").map(|parent| parent[0].clone()).collect();
        Some(table)
    };
    Ok(rows.iter().filter(|row| row[0] == "table").unique_by(|row| &row[1..3]).filter_map(table).collect())
}

fn read_table(row: &[String]) -> Option<Table> {
    let [schema, name, default_schema, kind, rows, transactions] = row else { return None };
    Some(Table {
        rows: rows.parse().ok(),
        is_view: kind.contains("VIEW"),
        transactional: transactions != "NO",
        ..blank_table(schema, name, schema == default_schema)
    })
}

fn read_column(row: &[String]) -> Option<TableColumn> {
    let [name, native, collation, usual_collation, nullable, default, extra] = row else { return None };
    let extra = extra.to_ascii_lowercase();
    let filled = match () {
        () if extra.contains("auto_increment") => Filled::Identity,
        () if extra.contains("virtual generated") || extra.contains("stored generated") => Filled::Computed,
        () if default.is_empty() || default == "NULL" => Filled::Null,
        () => Filled::Default,
    };
    let is_usual = collation == usual_collation && collation.starts_with("utf8mb4") && !collation.ends_with("_bin");
    let native_type =
        if collation.is_empty() || is_usual { native.clone() } else { format!("{native} COLLATE {collation}") };
    let nullable = nullable == "YES";
    Some(TableColumn { name: name.clone(), ty: read_type(native), native_type: Some(native_type), nullable, filled })
}

/// Each row has the index's name, whether it is not unique, and a column, which is empty for an expression.
fn read_indexes<'a>(table: &mut Table, rows: impl Iterator<Item = &'a [String]>) {
    for ((name, repeats), parts) in &rows.chunk_by(|row| (&row[0], &row[1])) {
        let position = |part: &[String]| table.columns.iter().position(|column| column.name == part[2]);
        match parts.map(position).collect() {
            Some(columns) if name == "PRIMARY" => table.primary_key = columns,
            Some(columns) => table.indexes.push(Index { columns, unique: repeats == "0", partial: false }),
            None => {}
        }
    }
}

/// The narrowest type that holds the whole range of a column type such as `int(10) unsigned`.
pub fn read_type(native: &str) -> Type {
    let lower = native.to_ascii_lowercase();
    let name = lower.split(['(', ' ']).next().unwrap_or_default();
    let sizes = lower.split(['(', ')']).nth(1).unwrap_or_default().split(',');
    let sizes: Vec<u32> = sizes.filter_map(|size| size.parse().ok()).collect();
    let unsigned = lower.contains(" unsigned");
    let digits = sizes.first().map_or(0, |digits| *digits as u8);
    match (name, &sizes[..]) {
        ("tinyint" | "bit", [1]) | ("boolean", _) => Type::Boolean,
        ("smallint", _) if unsigned => Type::Int,
        ("int", _) if unsigned => Type::BigInt,
        ("bigint", _) if unsigned => Type::decimal(20, 0),
        ("tinyint" | "smallint" | "year", _) => Type::SmallInt,
        ("mediumint" | "int", _) => Type::Int,
        ("bigint", _) => Type::BigInt,
        ("decimal", &[precision, scale]) if precision <= MAX_PRECISION.into() => {
            Type::decimal(precision as u8, scale as u8)
        }
        ("decimal", _) => Type::Numeric,
        ("float", _) => Type::Real,
        ("double", _) => Type::Double,
        ("char", &[length @ (1..)]) => Type::Char(length),
        ("varchar", &[length @ (1..)]) => Type::Varchar(length),
        ("char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum" | "set" | "null", _) => {
            Type::Text
        }
        ("date", _) => Type::Date,
        ("time", _) => Type::Time,
        ("datetime", _) => Type::Timestamp(digits),
        ("timestamp", _) => Type::TimestampTz(digits),
        ("json", _) => Type::Json,
        ("uuid", _) => Type::Uuid,
        ("inet4" | "inet6", _) => Type::Other(name.into()),
        // Binary strings, bits, geometries and vectors, which all arrive and are taken back as bytes.
        _ => Type::Binary,
    }
}

pub async fn list_tables(connection: &mut MySqlConnection, schema: Option<&str>) -> Attempt<Vec<String>> {
    let place = in_schema("table_schema", schema);
    Ok(texts(connection, format!("SELECT table_name FROM information_schema.tables WHERE {place} ORDER BY 1"))
        .await?
        .concat())
}

/// In lower case, since a function's name has none.
pub async fn list_functions(connection: &mut MySqlConnection, schema: &str) -> Attempt<Vec<String>> {
    let place = in_schema("routine_schema", Some(schema));
    let sql = format!(
        "SELECT routine_schema, lower(routine_name) FROM information_schema.routines \
         WHERE routine_type = 'FUNCTION' AND {place} ORDER BY 2"
    );
    let rows = texts(connection, sql).await?.into_iter();
    Ok(rows.filter(|row| row[0].to_lowercase() == schema.to_lowercase()).map(|mut row| row.remove(1)).collect())
}

/// The driver tells the types' names but not their sizes, so each is taken at its widest.
pub async fn describe_query(connection: &mut MySqlConnection, sql: &str) -> Attempt<Vec<(String, Type)>> {
    let statement = connection.prepare(AssertSqlSafe(sql).into_sql_str()).await.map_err(fault)?;
    let column = |column: &sqlx::mysql::MySqlColumn| {
        let ty = match column.type_info().name() {
            "DATETIME" => Type::Timestamp(6),
            "TIMESTAMP" => Type::TimestampTz(6),
            name => read_type(name),
        };
        (column.name().to_owned(), ty)
    };
    Ok(statement.columns().iter().map(column).collect())
}
