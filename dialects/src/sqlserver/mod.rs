//! SQL Server 2022 and later. Its comparisons pad text and may ignore case, and predicates are not values.

mod functions;
mod text;

use std::sync::LazyLock;

use crate::dialect::call::{Aggregation, Call, over};
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::print::Clause;
use crate::dialect::rules::{Existing, NativeType, Rules, Targets};
use crate::dialect::seeks::{IndexedColumn, Indexes, Key, Search, Sought};
use crate::dialect::standard;
use crate::dialect::standard::integers;
use crate::dialect::syntax::{DeleteForm, NullOrder, Paging, Syntax, UpdateForm, Words};
use crate::sql::{ColumnDef, Expr, NewTable, Opening, Query, Statement, WorkTable, Wrapper, sql};
use crate::{Arg, Capabilities, Dialect, DialectKind, FullJoin, Function, ScriptFrame, Type, Value, WindowFunction};

pub(crate) static SQLSERVER: Dialect = Dialect {
    kind: DialectKind::Sqlserver,
    title: "SQL Server",
    capabilities: Capabilities { full_join: FullJoin::Any, most_columns: 1024, ..Capabilities::USUAL },
    syntax: Syntax {
        quotes: ('[', ']'),
        reserved: &RESERVED,
        work_table_prefix: "#",
        parameter: "@p",
        truth_values: Some(["1", "0"]),
        null_order: NullOrder::Smallest,
        has_nulls_first: false,
        no_order: Some("(SELECT NULL)"),
        nested_with: false,
        has_if_not_exists: false,
        paging: Paging::Top,
        update: UpdateForm::FromJoin,
        delete: DeleteForm::Join,
        script: ScriptFrame { prelude: "-- One batch, which the first error ends and rolls back.\n", epilogue: "" },
        ..Syntax::USUAL
    },
    rules: &Sqlserver,
};

/// With the commands that `sqlcmd` looks for at the start of a line.
static RESERVED: Words = LazyLock::new(|| {
    "add all alter and any as asc authorization backup begin between break browse bulk by cascade case check checkpoint \
     close clustered coalesce collate column commit compute constraint contains containstable continue convert create \
     cross current current_date current_time current_timestamp current_user cursor database dbcc deallocate declare \
     default delete deny desc disk distinct distributed double drop dump else end errlvl escape except exec execute exists \
     exit external fetch file fillfactor for foreign freetext freetexttable from full function goto grant group having \
     holdlock identity identity_insert identitycol if in index inner insert intersect into is join key kill left like \
     lineno load merge national nocheck nonclustered not null nullif of off offsets on open opendatasource openquery \
     openrowset openxml option or order outer over percent pivot plan precision primary print proc procedure public \
     raiserror read readtext reconfigure references replication restore restrict return revert revoke right rollback \
     rowcount rowguidcol rule save schema securityaudit select semantickeyphrasetable semanticsimilaritydetailstable \
     semanticsimilaritytable session_user set setuser shutdown some statistics system_user table tablesample textsize then \
     to top tran transaction trigger truncate try_convert tsequal union unique unpivot update updatetext use user values \
     varying view waitfor when where while window with within writetext ed go quit reset"
        .split(' ')
        .collect()
});

/// The characters of text that an index holds.
const KEY_LENGTH: u32 = 450;

struct Sqlserver;

impl Rules for Sqlserver {
    fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Boolean => "bit".to_owned(),
            Type::Numeric => standard::NUMERIC.to_string(),
            Type::Double => "float".to_owned(),
            Type::Varchar(length @ ..=4000) => format!("nvarchar({length})"),
            Type::Char(length @ ..=4000) => format!("nchar({length})"),
            Type::Time => "time(6)".to_owned(),
            Type::Timestamp(digits) => format!("datetime2({digits})"),
            Type::TimestampTz(digits) => format!("datetimeoffset({digits})"),
            Type::Binary => "varbinary(max)".to_owned(),
            Type::Uuid => "uniqueidentifier".to_owned(),
            _ if ty.is_textual() => "nvarchar(max)".to_owned(),
            _ => ty.to_string(),
        }
    }

    /// Lengths count UTF-16 units, of which a character may take two.
    fn computed_type(&self, ty: &Type) -> String {
        match ty {
            Type::Varchar(length) | Type::Char(length) => self.type_name(&Type::Varchar(length.saturating_mul(2))),
            Type::Timestamp(_) | Type::TimestampTz(_) => "datetime2(6)".to_owned(),
            _ => self.type_name(ty),
        }
    }

    fn text(&self, text: &str) -> Expr {
        text::literal(text)
    }

    fn literal(&self, value: &Value, ty: &Type) -> Spelled {
        Ok(match value {
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) if standard::has_common_year(value) => {
                Expr::word(standard::quoted(&value.to_string())).cast(&self.computed_type(ty))
            }
            // Its digits alone would make a decimal.
            Value::Integer(integer) if i32::try_from(integer.unsigned_abs()).is_err() => {
                Expr::word(integer).cast(&self.type_name(ty))
            }
            Value::Text(text) if *ty == Type::Uuid => self.text(text).cast("uniqueidentifier"),
            Value::Binary(bytes) => Expr::word(format!("0x{}", hex::encode(bytes))),
            _ => return standard::literal(self, value, ty),
        })
    }

    fn check_order(&self, ty: &Type) -> Result<(), crate::Unsupported> {
        if *ty == Type::Binary { refuse("SQL Server pads binary values when it compares them") } else { Ok(()) }
    }

    fn ordered(&self, arg: &Arg) -> Expr {
        match &arg.ty {
            // A `uniqueidentifier` would sort by its last bytes first.
            Type::Uuid => arg.sql.clone().cast("char(36)").collate(text::BINARY),
            ty if ty.is_textual() => text::ordered(arg),
            _ => arg.sql.clone(),
        }
    }

    fn grouped_text(&self, text: Expr) -> Expr {
        text.clone().cast("varbinary(max)").wrapped(Wrapper::SecondKey, text)
    }

    fn call(&self, call: &Call<'_>) -> Spelled {
        functions::call(call)
    }

    fn chosen(&self, choice: Expr, among: &[&Arg], result: &Type) -> Expr {
        integers::chosen(choice, among, result)
    }

    fn aggregate(&self, aggregation: &Aggregation<'_>) -> Spelled {
        functions::aggregate(aggregation)
    }

    fn window(&self, function: WindowFunction, args: &[Arg], window: &Expr, _: &Type) -> Spelled {
        match function {
            WindowFunction::NthValue => refuse("SQL Server has no nth_value"),
            _ => standard::window_forwards(function, args).map(|call| over(call, Some(window))),
        }
    }

    fn range_offset(&self, _: u64, _: &Type) -> Option<u64> {
        None
    }

    /// A cast that cannot succeed, which quotes the text and ends the batch.
    fn fail(&self, message: Expr, ty: &Type) -> Expr {
        let failure = standard::prefixed(message, "+").cast("int");
        match ty {
            _ if ty.is_number() || *ty == Type::Boolean => failure,
            _ if ty.is_textual() => failure.cast("nvarchar(1)"),
            _ => failure.cast("nvarchar(1)").cast(&self.computed_type(ty)),
        }
    }

    fn unwrap_failure(&self, message: &str) -> String {
        standard::before_last(message, "' to data type").to_owned()
    }

    /// The extra plain equality lets the join use an index.
    fn join_key(&self, dialect: &Dialect, left: &Arg, right: &Arg, nulls_match: bool) -> Spelled {
        let function = if nulls_match { Function::NotDistinct } else { Function::Eq };
        let exact = dialect.call(function, &[left.clone(), right.clone()], &Type::Boolean)?;
        let plain = left.ty.is_textual().then(|| Expr::compare(left.sql.clone(), function.name(), right.sql.clone()));
        Ok(Expr::all(plain.into_iter().chain([exact])))
    }

    fn indexes(&self) -> Option<&dyn Indexes> {
        Some(self)
    }

    fn read_column(&self, column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
        let decoded = |template: &str| column.clone().wrapped(Wrapper::Decoding, sql!(template, column));
        match ty {
            Type::Char(_) => sql!("rtrim($1)", column),
            Type::TimestampTz(_) => decoded("CAST(switchoffset($1, 0) AS datetime2(6))"),
            Type::Other(_) => decoded("CAST($1 AS nvarchar(max))"),
            _ if native.collation.is_some() => text::in_default_collation(column.cast(&self.computed_type(ty))),
            _ => column,
        }
    }

    /// A timestamp with no zone is stored as one in UTC.
    fn write_column(&self, value: Expr, _: &Type, _: NativeType<'_>) -> Expr {
        value.without(Wrapper::Type)
    }

    fn session(&self) -> Vec<Statement> {
        let options = "XACT_ABORT, ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER";
        [&format!("SET {options} ON"), "SET NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF", "SET DATEFIRST 1"]
            .map(Statement::from)
            .into()
    }

    /// SNAPSHOT would need an option of the database.
    fn begin_read(&self) -> Vec<Statement> {
        vec!["SET TRANSACTION ISOLATION LEVEL SERIALIZABLE".into(), "BEGIN TRANSACTION".into()]
    }

    fn begin_write(&self, dialect: &Dialect, targets: &Targets<'_>) -> Vec<(Opening, Statement)> {
        let lock = |table| format!("SELECT TOP (1) 1 AS locked FROM {table} WITH (TABLOCKX, HOLDLOCK)");
        let begin = self.begin_read().into_iter().map(|statement| (Opening::Begin, statement));
        begin.chain(standard::lock_and_create(dialect, targets, lock)).collect()
    }

    fn create_table(&self, dialect: &Dialect, table: &NewTable, existing: Existing) -> Vec<Statement> {
        let mut table = table.clone();
        for position in table.primary_key.iter().chain(table.indexes.iter().flat_map(|index| &index.columns)) {
            if table.columns[*position].ty == Type::Text {
                table.columns[*position].ty = Type::Varchar(KEY_LENGTH);
            }
        }
        standard::create_table(dialect, &table, existing)
    }

    /// Text would otherwise take the collation of `tempdb`, and clash with that of the tables.
    fn create_work_table(&self, dialect: &Dialect, table: &WorkTable) -> Vec<Statement> {
        let define = |ColumnDef { name, ty, .. }: &ColumnDef| {
            let collation = if ty.is_textual() { " COLLATE DATABASE_DEFAULT" } else { "" };
            format!("{} {}{collation} NULL", dialect.quote(name), self.computed_type(ty))
        };
        let head = format!("CREATE TABLE {}", dialect.table_text(&table.name));
        vec![dialect.statement(&[Clause::Definitions(head, table.columns.iter().map(define).collect(), String::new())])]
    }

    fn guard(&self, dialect: &Dialect, query: Query) -> Statement {
        dialect
            .select(&standard::first_message(query, |message| self.fail(sql!("left($1, 2000)", message), &Type::Int)))
    }

    fn around_identity_insert(&self, table: &str) -> Option<[String; 2]> {
        Some([format!("SET IDENTITY_INSERT {table} ON;\n"), format!(";\nSET IDENTITY_INSERT {table} OFF")])
    }

    /// `sqlcmd` fills in its variables everywhere.
    fn inert(&self, comment: String) -> String {
        comment.replace("$(", "$ (")
    }

    fn unfit_in_names(&self) -> &'static [&'static str] {
        &["$(", "\n", "\r"]
    }
}

/// Every collation takes identical text for equal, and ignores padding.
impl Indexes for Sqlserver {
    fn sought(&self, _: &Dialect, column: IndexedColumn<'_>, value: &Key, search: Search) -> Option<Sought> {
        let is_name = |name: &&str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        Some(match (column.ty, column.native.collation) {
            // A `datetime2` is compared as a `datetimeoffset` in UTC.
            (Type::TimestampTz(_), _) => Sought::Wider(value.arg.bare()),
            (ty, _) if !ty.is_textual() => Sought::Unchanged,
            (ty, _) if !ty.is_text() || search == Search::Order => return None,
            (Type::Text | Type::Varchar(_), None) if search == Search::Join => Sought::Unchanged,
            (_, Some(name)) if value.arg.literal.is_none() => {
                Sought::Wider(value.arg.bare().collate(Some(name).filter(is_name)?))
            }
            _ => Sought::Wider(value.arg.bare()),
        })
    }
}
