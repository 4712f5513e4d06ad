use super::{Flavor, row_size};
use crate::dialect::print::Clause;
use crate::dialect::rules::Existing;
use crate::dialect::standard;
use crate::sql::{ColumnDef, NewTable, Statement, WorkTable};
use crate::{Dialect, Type};

/// The length of a text key column. Four such columns fit in an index.
const KEY_LENGTH: u32 = 191;
const INDEX_BYTES: u32 = 3072;
const INDEX_COLUMNS: usize = 16;
/// The type `timestamp` ends in 2038, so an instant is a `datetime`, which the catalog knows by this comment.
const INSTANT: &str = "timestamptz: an instant in UTC";
/// MySQL may require a primary key even of a temporary table. Only from 8.0.23 can a column be hidden.
const HIDDEN_KEY: &str = "/*!80023 downdraft_row bigint AUTO_INCREMENT INVISIBLE PRIMARY KEY, */";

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

/// Makes an added column like one that CREATE TABLE made.
pub(super) fn attributes(flavor: Flavor, ty: &Type, remark: &str) -> String {
    let has_collation = ty.is_text() || matches!(ty, Type::Uuid | Type::Other(_));
    let collation = if has_collation { format!(" COLLATE {}", flavor.exact_collation()) } else { String::new() };
    let comment = [if matches!(ty, Type::TimestampTz(_)) { INSTANT } else { "" }, remark].concat();
    if comment.is_empty() { collation } else { format!("{collation} COMMENT '{comment}'") }
}

/// `json` would reformat the text, and `char` would drop trailing spaces.
fn work_type(ty: &Type) -> Type {
    match ty {
        Type::Varchar(length @ ..256) | Type::Char(length @ ..256) => Type::Varchar(*length),
        _ if ty.is_textual() => Type::Text,
        _ => ty.clone(),
    }
}

fn key_type(ty: &Type) -> Type {
    if *ty == Type::Text { Type::Varchar(KEY_LENGTH) } else { ty.clone() }
}

fn fits_in_index(columns: &[ColumnDef], key: &[usize]) -> bool {
    let bytes: Option<u32> = key.iter().map(|position| row_size::most_bytes(&key_type(&columns[*position].ty))).sum();
    bytes.is_some_and(|bytes| bytes <= INDEX_BYTES)
}

/// MariaDB keeps a hash of a key that is too long for an index.
fn can_be_unique(flavor: Flavor, columns: &[ColumnDef], key: &[usize]) -> bool {
    match flavor {
        Flavor::Mariadb => key.len() <= 2 * INDEX_COLUMNS,
        Flavor::Mysql => key.len() <= INDEX_COLUMNS && fits_in_index(columns, key),
    }
}

/// A non-unique index, which covers only a prefix of long columns.
fn index(dialect: &Dialect, columns: &[ColumnDef], positions: &[usize]) -> String {
    let positions = &positions[..positions.len().min(INDEX_COLUMNS)];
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
        format!(" ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE = {}", flavor.exact_collation()),
    )])
}

pub(super) fn create_table(flavor: Flavor, dialect: &Dialect, table: &NewTable, existing: Existing) -> Statement {
    let (unique, mut plain): (Vec<_>, Vec<_>) =
        table.indexes.iter().partition(|own| own.unique && can_be_unique(flavor, &table.columns, &own.columns));
    // No query can search such a hash.
    plain.extend(unique.iter().copied().filter(|own| !fits_in_index(&table.columns, &own.columns)));
    let unique = unique.iter().map(|index| ("UNIQUE", &index.columns));
    let keys: Vec<_> =
        [("PRIMARY KEY", &table.primary_key)].into_iter().chain(unique).filter(|(_, key)| !key.is_empty()).collect();
    let mut columns = table.columns.clone();
    for position in keys.iter().flat_map(|(_, key)| *key) {
        columns[*position].ty = key_type(&columns[*position].ty);
    }
    // MySQL cannot index `json`.
    for position in plain.iter().flat_map(|index| &index.columns) {
        if flavor == Flavor::Mysql && columns[*position].ty == Type::Json {
            columns[*position].ty = Type::Text;
        }
    }
    let indexed = table.indexes.iter().flat_map(|index| &index.columns).chain(&table.primary_key);
    row_size::fit(flavor, &mut columns, &indexed.copied().collect::<Vec<_>>());
    let mut definitions = standard::column_definitions(dialect, &columns, |ty| match ty {
        Type::TimestampTz(_) => format!("{} COMMENT '{INSTANT}'", type_name(flavor, ty)),
        _ => type_name(flavor, ty),
    });
    definitions
        .extend(keys.iter().map(|(keyword, key)| format!("{keyword} ({})", standard::names(dialect, &columns, key))));
    definitions.extend(plain.iter().map(|own| index(dialect, &columns, &own.columns)));
    create(
        flavor,
        dialect,
        format!("CREATE TABLE {}{}", existing.clause(dialect), dialect.table_text(&table.name)),
        definitions,
    )
}

/// The indexes are declared inline, since CREATE INDEX would commit.
pub(super) fn create_work_table(flavor: Flavor, dialect: &Dialect, table: &WorkTable) -> Statement {
    let mut columns: Vec<_> =
        table.columns.iter().map(|column| ColumnDef { ty: work_type(&column.ty), ..column.clone() }).collect();
    row_size::fit(flavor, &mut columns, &table.lookups.concat());
    let mut definitions = standard::column_definitions(dialect, &columns, |ty| type_name(flavor, ty));
    let has_room = (1..dialect.capabilities.most_columns).contains(&columns.len());
    if flavor == Flavor::Mysql && has_room && !columns.iter().any(|own| own.name.eq_ignore_ascii_case("downdraft_row"))
    {
        definitions[0] = format!("{HIDDEN_KEY} {}", definitions[0]);
    }
    definitions.extend(table.lookups.iter().map(|lookup| index(dialect, &columns, lookup)));
    create(flavor, dialect, format!("CREATE TEMPORARY TABLE {}", dialect.table_text(&table.name)), definitions)
}
