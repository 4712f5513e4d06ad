use super::Flavor;
use crate::operand::Spelled;
use crate::print::Clause;
use crate::rules::{Existing, cannot_ship};
use crate::sql::{ColumnDef, Dress, Expr, Item, NewTable, Node, Select, Source, Statement, WorkTable, sql};
use crate::{Arg, Dialect, Type, standard};

/// The characters of text that a key holds whole. Four such columns fit in an index.
const KEY_LENGTH: u32 = 191;

pub(super) fn type_name(flavor: Flavor, ty: &Type) -> String {
    match ty {
        Type::Decimal { precision, scale } => format!("decimal({precision},{})", flavor.most_places().min(*scale)),
        Type::Numeric => "decimal(65,30)".to_owned(),
        Type::Real => "float".to_owned(),
        Type::Text | Type::Other(_) | Type::Varchar(16_384..) | Type::Char(16_384..) => "longtext".to_owned(),
        Type::Char(length @ 256..) => format!("varchar({length})"),
        Type::Time => "time(6)".to_owned(),
        Type::Timestamp(digits) | Type::TimestampTz(digits) => format!("datetime({digits})"),
        Type::Binary => "longblob".to_owned(),
        Type::Uuid => "char(36)".to_owned(),
        _ => ty.to_string(),
    }
}

/// A row holds 65,535 bytes of `varchar`, and the type `json` would respell its text.
fn work_type_name(flavor: Flavor, ty: &Type) -> String {
    match ty {
        Type::Varchar(length @ ..256) | Type::Char(length @ ..256) => format!("varchar({length})"),
        _ if ty.is_textual() => "longtext".to_owned(),
        _ => type_name(flavor, ty),
    }
}

/// The columns of an index that need not be unique, with only the start of long ones.
fn index(dialect: &Dialect, columns: &[ColumnDef], positions: &[usize]) -> String {
    let positions = &positions[..positions.len().min(16)];
    let room = KEY_LENGTH.min(700 / positions.len().max(1) as u32);
    let part = |position: &usize| {
        let ColumnDef { name, ty, .. } = &columns[*position];
        let is_long = (ty.is_textual() || *ty == Type::Binary) && ty.max_length().is_none_or(|length| length > room);
        if is_long { format!("{}({room})", dialect.quote(name)) } else { dialect.quote(name) }
    };
    format!("INDEX ({})", positions.iter().map(part).collect::<Vec<_>>().join(", "))
}

fn create(flavor: Flavor, dialect: &Dialect, head: String, definitions: Vec<String>) -> Statement {
    dialect.statement(&[Clause::Definitions(
        head,
        definitions,
        format!(" ENGINE = InnoDB COLLATE = {}", flavor.exact_collation()),
    )])
}

pub(super) fn create_table(flavor: Flavor, dialect: &Dialect, table: &NewTable, existing: Existing) -> Statement {
    let unique = table.indexes.iter().filter(|index| index.unique).map(|index| ("UNIQUE", &index.columns));
    let keys: Vec<_> =
        [("PRIMARY KEY", &table.primary_key)].into_iter().chain(unique).filter(|(_, key)| !key.is_empty()).collect();
    let mut columns = table.columns.clone();
    for position in keys.iter().flat_map(|(_, key)| *key) {
        if columns[*position].ty == Type::Text {
            columns[*position].ty = Type::Varchar(KEY_LENGTH);
        }
    }
    let mut definitions = standard::column_definitions(dialect, &columns, |ty| type_name(flavor, ty));
    definitions
        .extend(keys.iter().map(|(keyword, key)| format!("{keyword} ({})", standard::names(dialect, &columns, key))));
    definitions
        .extend(table.indexes.iter().filter(|own| !own.unique).map(|own| index(dialect, &columns, &own.columns)));
    create(
        flavor,
        dialect,
        format!("CREATE TABLE {}{}", existing.clause(dialect), dialect.table_text(&table.name)),
        definitions,
    )
}

/// Its indexes come with it, since CREATE INDEX would commit.
pub(super) fn create_work_table(flavor: Flavor, dialect: &Dialect, table: &WorkTable) -> Statement {
    let mut definitions = standard::column_definitions(dialect, &table.columns, |ty| work_type_name(flavor, ty));
    definitions.extend(table.lookups.iter().map(|lookup| index(dialect, &table.columns, lookup)));
    create(flavor, dialect, format!("CREATE TEMPORARY TABLE {}", dialect.table_text(&table.name)), definitions)
}

pub(super) fn shipped_keys(flavor: Flavor, columns: &[Arg]) -> Spelled {
    let (mut definitions, mut items) = (Vec::new(), Vec::new());
    for (position, Arg { ty, .. }) in columns.iter().enumerate() {
        let type_name = match ty {
            Type::Real | Type::Double | Type::Numeric | Type::Binary | Type::Boolean => return Err(cannot_ship(ty)),
            _ if ty.is_integer() => "bigint".to_owned(),
            _ if ty.is_textual() || *ty == Type::Uuid => {
                format!("longtext CHARACTER SET utf8mb4 COLLATE {}", flavor.exact_collation())
            }
            Type::Timestamp(_) | Type::TimestampTz(_) => "datetime(6)".to_owned(),
            _ => type_name(flavor, ty),
        };
        definitions.push(Expr::word(format!("key_{position} {type_name} PATH '$[{position}]'")));
        let key = Expr::column(None, &format!("key_{position}"));
        items.push(Item::from(if ty.is_textual() { key.collate(flavor.exact_collation()) } else { key }));
    }
    let call =
        sql!("json_table($1, '$[*]' COLUMNS $2)", Expr::from(Node::Parameter("?".into())), Expr::list(definitions));
    let keys = Select { items, from: Some(Source::Function { call, alias: "shipped".into() }), ..Select::default() };
    let stored = |column: &Arg| {
        if column.ty.is_integer() { column.bare().without(Dress::Decoding) } else { column.bare().without_collation() }
    };
    Ok(Expr::in_query(columns.iter().map(stored).collect(), keys))
}
