use crate::print::Clause;
use crate::rules::Existing;
use crate::sql::{Body, ColumnDef, Expr, IndexDef, Item, NewTable, Query, Statement, TableName, WorkTable};
use crate::{Dialect, Type};

pub(crate) fn column_definitions(
    dialect: &Dialect,
    columns: &[ColumnDef],
    type_name: impl Fn(&Type) -> String,
) -> Vec<String> {
    let define = |column: &ColumnDef| {
        let constraint = if column.nullable { "" } else { " NOT NULL" };
        format!("{} {}{constraint}", dialect.quote(&column.name), type_name(&column.ty))
    };
    columns.iter().map(define).collect()
}

/// The quoted names of the columns at some positions, with commas between them.
pub(crate) fn names(dialect: &Dialect, columns: &[ColumnDef], positions: &[usize]) -> String {
    positions.iter().map(|position| dialect.quote(&columns[*position].name)).collect::<Vec<_>>().join(", ")
}

pub(crate) fn create_table(dialect: &Dialect, table: &NewTable, existing: Existing) -> Vec<Statement> {
    let mut definitions = column_definitions(dialect, &table.columns, |ty| dialect.type_name(ty));
    if !table.primary_key.is_empty() {
        definitions.push(format!("PRIMARY KEY ({})", names(dialect, &table.columns, &table.primary_key)));
    }
    let head = format!("CREATE TABLE {}{}", existing.clause(), dialect.table_text(&table.name));
    let create = dialect.statement(&[Clause::Definitions(head, definitions, String::new())]);
    let indexes = (1..)
        .zip(&table.indexes)
        .map(|(n, index)| create_index(dialect, &table.name, &table.columns, n, index, existing));
    [create].into_iter().chain(indexes).collect()
}

/// The table's `number`th index.
pub(crate) fn create_index(
    dialect: &Dialect,
    table: &TableName,
    columns: &[ColumnDef],
    number: usize,
    index: &IndexDef,
    existing: Existing,
) -> Statement {
    let name = dialect.fit_name(&table.name, &format!("_index_{number}"));
    let (name, table) = if dialect.syntax.schema_on_index_name {
        (TableName { prefix: table.prefix.clone(), name }, TableName::new(None, &table.name))
    } else {
        (TableName::new(None, name), table.clone())
    };
    let (name, table) = (dialect.table_text(&name), dialect.table_text(&table));
    let unique = if index.unique { "UNIQUE " } else { "" };
    format!("CREATE {unique}INDEX {}{name} ON {table} ({})", existing.clause(), names(dialect, columns, &index.columns))
        .into()
}

/// Fills a work table from a query that has its columns, in order.
pub(crate) fn insert_all(dialect: &Dialect, table: &WorkTable, query: &Query) -> Statement {
    dialect.statement(&[Clause::Line(format!("INSERT INTO {}", dialect.table_text(&table.name))), Clause::Query(query)])
}

/// Replaces the one item of a SELECT, or of the first SELECT of a union.
pub(crate) fn map_only_item(mut query: Query, replace: impl FnOnce(Expr) -> Item) -> Query {
    let mut body = &mut query.body;
    while let Body::UnionAll(inputs) = body {
        body = &mut inputs[0].body;
    }
    if let Body::Select(select) = body {
        select.items[0] = replace(select.items[0].expr.clone());
    }
    query
}
