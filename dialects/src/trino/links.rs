//! How Trino reads and writes a PostgreSQL database that it has a catalog for.

use super::Trino;
use super::statements::{typed, with_items};
use crate::dialect::print::Clause;
use crate::dialect::rules::Rules;
use crate::dialect::standard;
use crate::sql::{ColumnDef, Expr, Item, Query, Select, Source, Statement, TableName, WorkTable, sql};
use crate::{Dialect, ENGINE_ADVICE, Type, postgres};

impl Dialect {
    /// A table function that passes a SELECT from [`Dialect::hand_over`] through to a PostgreSQL catalog.
    pub fn passed_through(&self, catalog: &str, select: &str, alias: &str) -> Source {
        let call = format!("{}.system.query", self.quote(catalog));
        let query = Expr::phrase([Expr::word("query =>"), Expr::word(standard::quoted(select))]);
        Source::Function { call: Expr::call("TABLE", [Expr::call(&call, [query])]), alias: alias.into() }
    }

    /// Wraps a PostgreSQL query for Trino to pass through. Trino connects with its own session and user, so this
    /// applies our settings and checks `tables` for row-level security.
    pub fn hand_over(&self, query: Query, columns: &[ColumnDef], tables: &[TableName]) -> Statement {
        let items = columns.iter().map(|column| Item::named(self.handed_value(column), &column.name)).collect();
        let filter = [self.settings_are_made()].into_iter().chain(self.all_rows_are_seen(tables)).collect();
        self.select(&Select { items, from: Some(Source::query(query, "asked")), filter, ..Select::default() }.into())
    }

    /// Casts a column to the type that Trino would create for it. Fails on values that Trino's connector would change.
    fn handed_value(&self, column: &ColumnDef) -> Expr {
        let ty = if column.ty.is_textual() { &Type::Text } else { &column.ty };
        let value = Expr::column(None, &column.name);
        let is_lost = match ty {
            Type::Time => "$1 = '24:00:00'",
            Type::Decimal { .. } => "$1 = 'NaN'",
            Type::Date => "$1 NOT BETWEEN '0001-01-01' AND '9999-12-31'",
            Type::Timestamp(_) | Type::TimestampTz(_) => {
                "$1 NOT BETWEEN '0001-01-01 00:00:00+00' AND '9999-12-31 23:59:59.999999+00'"
            }
            _ => return typed(value, &self.type_name(ty)),
        };
        let (head, advice) = (format!("Trino cannot carry {} = ", column.name), ENGINE_ADVICE);
        let message =
            sql!("$1 || $2 || $3", self.rules.text(&head), value.clone().cast("text"), self.rules.text(advice));
        typed(Expr::case(vec![(sql!(is_lost, value), self.fail(message, ty))], Some(value)), &self.type_name(ty))
    }

    /// A predicate that applies the session settings. It reads no column, so it runs once, before any row.
    fn settings_are_made(&self) -> Expr {
        let set = |(name, value): &(&str, &str)| {
            sql!("set_config($1, $2, TRUE)", self.rules.text(name), self.rules.text(value))
        };
        once(Expr::call("concat", postgres::SETTINGS.iter().map(set))).is_null().negated()
    }

    fn all_rows_are_seen(&self, tables: &[TableName]) -> Option<Expr> {
        let hides_rows = |table| sql!("row_security_active($1)", self.rules.text(&self.table_text(table)));
        let message = self.rules.text(&format!("row-level security hides rows from Trino's user{ENGINE_ADVICE}"));
        let branch = (Expr::any(tables.iter().map(hides_rows)), self.fail(message, &Type::Boolean));
        (!tables.is_empty()).then(|| once(Expr::case(vec![branch], Some(Expr::word("TRUE")))))
    }

    /// Run right after BEGIN in PostgreSQL, so that the transaction sees tables that Trino fills later.
    pub fn see_later_commits(&self) -> Statement {
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED".into()
    }

    /// Creates a table in a PostgreSQL catalog, which PostgreSQL then reads like a bulk-loaded work table.
    pub fn deliver(&self, table: &WorkTable, query: &Query) -> Statement {
        let stored = |value, ty: &Type| typed(self.write_column(value, ty, None), &Trino.type_name(ty));
        let head = format!("CREATE TABLE {} AS", self.table_text(&table.name));
        self.statement(&[Clause::Line(head), Clause::Query(&with_items(query, table, &stored))])
    }
}

fn once(value: Expr) -> Expr {
    Expr::subquery(Select { items: vec![value.into()], ..Select::default() })
}
