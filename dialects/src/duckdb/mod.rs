//! DuckDB 1.5. It resembles PostgreSQL, but `/` gives floats and its casts accept more text.

mod functions;
mod storage;
mod tables;

use std::sync::LazyLock;

use crate::dialect::call::{Aggregation, Call};
use crate::dialect::operand::Spelled;
use crate::dialect::rules::{Existing, NativeType, Rules, Targets};
use crate::dialect::standard;
use crate::dialect::standard::integers;
use crate::dialect::syntax::{DeleteForm, NameLimit, NullOrder, Syntax, UpdateForm, Words};
use crate::sql::{Expr, NewTable, Opening, Statement, WorkTable, sql};
use crate::{Arg, Capabilities, Dialect, DialectKind, ForeignKeyChecks, FullJoin, ScriptFrame, Storage, Type, Value};

pub(crate) static DUCKDB: Dialect = Dialect {
    kind: DialectKind::Duckdb,
    title: "DuckDB",
    capabilities: Capabilities {
        full_join: FullJoin::Any,
        foreign_key_checks: ForeignKeyChecks::CommittedRows,
        subqueries_meet_outer_joins: false,
        aliases_may_be_column_names: false,
        ..Capabilities::USUAL
    },
    syntax: Syntax {
        reserved: &RESERVED,
        longest_name: NameLimit::Characters(1000),
        parameter: "$",
        null_order: NullOrder::Last,
        frames: Syntax::ALL_FRAMES,

        update: UpdateForm::From,
        delete: DeleteForm::Using,
        script: ScriptFrame { prelude: ".bail on\n", epilogue: "" },
        ..Syntax::USUAL
    },
    rules: &Duckdb,
};

static RESERVED: Words = LazyLock::new(|| {
    "all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check collate \
     collation column concurrently constraint create cross default deferrable desc describe distinct do else end except \
     false fetch for foreign freeze from full glob grant group having ilike in initially inner intersect into is isnull \
     join lambda lateral leading left like limit natural not notnull null offset on only or order outer overlaps pivot \
     pivot_longer pivot_wider placing positional primary qualify references returning right select semi show similar some \
     summarize symmetric table tablesample then to trailing true union unique unpack unpivot using variadic verbose when \
     where window with"
        .split(' ')
        .collect()
});

struct Duckdb;

impl Rules for Duckdb {
    /// DuckDB ignores text lengths, and its coarser timestamp types would hide the declared precision.
    fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Numeric => standard::NUMERIC.to_string(),
            Type::Timestamp(_) => "timestamp".to_owned(),
            Type::TimestampTz(_) => "timestamptz".to_owned(),
            Type::Binary => "blob".to_owned(),
            Type::Json => "json".to_owned(),
            _ if ty.is_textual() => "varchar".to_owned(),
            _ => ty.to_string(),
        }
    }

    fn computed_type(&self, ty: &Type) -> String {
        match ty {
            Type::TimestampTz(_) => "timestamp".to_owned(),
            Type::Json => "varchar".to_owned(),
            _ => self.type_name(ty),
        }
    }

    /// Expressions nest to a depth of at most 1,000.
    fn text(&self, text: &str) -> Expr {
        let pieces = standard::text_pieces(text, "", "chr");
        if pieces.len() > 50 {
            sql!("decode(from_hex($1))", self.text(&hex::encode(text.as_bytes())))
        } else {
            standard::joined(pieces)
        }
    }

    fn literal(&self, value: &Value, ty: &Type) -> Spelled {
        Ok(match value {
            Value::Float(float) if !float.is_finite() => self.text(&float.to_string()).cast(&self.type_name(ty)),
            Value::Text(text) if *ty == Type::Uuid => self.text(text).cast("uuid"),
            Value::Binary(bytes) => sql!("from_hex($1)", self.text(&hex::encode(bytes))),
            // Their digits alone would make a 128-bit integer or a double.
            Value::Integer(i64::MIN) => self.text(&value.to_string()).cast("bigint"),
            Value::Decimal(decimal) if decimal.precision() > 36 => {
                self.text(&value.to_string()).cast(&self.type_name(ty))
            }
            _ => return standard::literal(self, value, ty),
        })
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

    fn fail(&self, message: Expr, ty: &Type) -> Expr {
        sql!("error($1)", standard::prefixed(message, "||")).cast(&self.computed_type(ty))
    }

    /// The first SELECT decides the types.
    fn recursive_item(&self, value: &Arg, is_first: bool) -> Option<Expr> {
        Some(if is_first { value.bare().cast(&self.computed_type(&value.ty)) } else { value.sql.clone() })
    }

    fn join_key(&self, _: &Dialect, left: &Arg, right: &Arg, nulls_match: bool) -> Spelled {
        Ok(Expr::compare(left.sql.clone(), if nulls_match { "IS NOT DISTINCT FROM" } else { "=" }, right.sql.clone()))
    }

    fn exceeded_limit(&self, error_text: &str) -> Option<&'static str> {
        let overflows =
            error_text.contains("Overflow in") && ["DECIMAL", "HUGEINT"].iter().any(|ty| error_text.contains(ty));
        overflows.then_some("a decimal has more digits than DuckDB computes with")
    }

    fn read_column(&self, column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
        storage::read_column(column, ty, native)
    }

    fn write_column(&self, value: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
        storage::write_column(value, ty, native)
    }

    fn storage(&self, from: &Type, ty: &Type, native: NativeType<'_>) -> Storage {
        storage::storage(from, ty, native)
    }

    fn store(&self, value: &Arg, _: &Type, native: NativeType<'_>, _: &dyn Fn(&str) -> Expr) -> Expr {
        storage::store(value, native)
    }

    fn output(&self, value: Expr, ty: &Type) -> Expr {
        match ty {
            Type::TimestampTz(_) => value.cast("timestamptz"),
            // In a coarser unit, infinity would overflow on its way to microseconds.
            Type::Timestamp(0..6) => value.cast("timestamp"),
            _ => value,
        }
    }

    /// The time zone and calendar default to the machine's locale. The client's startup file may change the others.
    fn session(&self) -> Vec<Statement> {
        let of_locale = ["SET TimeZone = 'UTC'", "SET Calendar = 'gregorian'"];
        let of_client =
            ["SET default_collation = ''", "SET default_order = 'ASC'", "SET default_null_order = 'NULLS_LAST'"];
        of_locale.into_iter().chain(of_client).map(Statement::from).collect()
    }

    fn begin_read(&self) -> Vec<Statement> {
        vec!["BEGIN TRANSACTION".into()]
    }

    /// Only one process at a time can open the file for writing.
    fn begin_write(&self, dialect: &Dialect, targets: &Targets<'_>) -> Vec<(Opening, Statement)> {
        [(Opening::Begin, "BEGIN TRANSACTION".into())].into_iter().chain(targets.creations(dialect)).collect()
    }

    /// DuckDB's joins use no indexes, so a non-unique one would only slow the loads.
    fn create_table(&self, dialect: &Dialect, table: &NewTable, existing: Existing) -> Vec<Statement> {
        let indexes = table.indexes.iter().filter(|index| index.unique).cloned().collect();
        standard::create_table(dialect, &NewTable { indexes, ..table.clone() }, existing)
    }

    fn create_work_table(&self, dialect: &Dialect, table: &WorkTable) -> Vec<Statement> {
        vec![standard::create_work_table(dialect, "CREATE TEMPORARY TABLE", table, "")]
    }

    fn unfit_in_names(&self) -> &'static [&'static str] {
        &["\r\n"]
    }
}
