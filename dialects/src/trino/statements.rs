//! The statements that only Trino has: one MERGE for all changes, and reading and writing other databases.

use super::Trino;
use crate::print::Clause;
use crate::rules::Rules;
use crate::sql::{Body, Expr, Item, NewTable, Query, Source, Statement, TableName, WorkTable};
use crate::{Dialect, Type, standard};

/// All changes to a table. No table row is matched by two rows of `using`.
pub struct Merge {
    pub table: TableName,
    pub alias: String,
    pub using: Source,
    pub on: Vec<Expr>,
    /// Each with the condition that picks its rows.
    pub actions: Vec<(Expr, MergeAction)>,
}

pub enum MergeAction {
    Delete,
    Update(Vec<(String, Expr)>),
    Insert(Vec<(String, Expr)>),
}

impl Dialect {
    pub fn merge_all(&self, merge: &Merge) -> Statement {
        let target = Source::Table { name: merge.table.clone(), alias: Some(merge.alias.clone()) };
        let mut clauses = vec![
            Clause::Source("MERGE INTO", &target),
            Clause::Source("USING", &merge.using),
            Clause::Conditions("ON", &merge.on),
        ];
        for (condition, action) in &merge.actions {
            let when =
                |matched: &str, verb: &str| format!("WHEN {matched} AND {} THEN {verb}", self.expr_text(condition));
            match action {
                MergeAction::Delete => clauses.push(Clause::Line(when("MATCHED", "DELETE"))),
                MergeAction::Update(set) => clauses.extend([
                    Clause::Line(when("MATCHED", "UPDATE")),
                    Clause::Set(set.iter().map(|(name, value)| (Expr::column(None, name), value.clone())).collect()),
                ]),
                MergeAction::Insert(values) => clauses.extend([
                    Clause::Names(
                        when("NOT MATCHED", "INSERT"),
                        values.iter().map(|(name, _)| self.quote(name)).collect(),
                    ),
                    Clause::Names("VALUES".into(), values.iter().map(|(_, value)| self.expr_text(value)).collect()),
                ]),
            }
        }
        self.statement(&clauses)
    }

    /// Has a PostgreSQL catalog answer a SELECT in its own dialect, whose items went through [`Dialect::hand_over`].
    pub fn passed_through(&self, catalog: &str, select: &str, alias: &str) -> Source {
        let call = format!("{}.system.query", self.quote(catalog));
        let query = Expr::phrase([Expr::word("query =>"), Expr::word(standard::quoted(select))]);
        Source::Function { call: Expr::call("TABLE", [Expr::call(&call, [query])]), alias: alias.into() }
    }

    /// A value of this database, in the type in which Trino finds it in a table of its own making.
    pub fn hand_over(&self, value: Expr, ty: &Type) -> Expr {
        let ty = if ty.is_textual() { &Type::Text } else { ty };
        typed(value, &self.type_name(ty))
    }

    /// For PostgreSQL's transaction, right after it begins: a delivered table is filled later than its snapshot.
    pub fn see_later_commits(&self) -> Statement {
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED".into()
    }

    /// A table in a PostgreSQL catalog, which that database reads as it does a work table that was loaded in bulk.
    pub fn deliver(&self, table: &WorkTable, query: &Query) -> Statement {
        let stored = |value, ty: &Type| typed(self.write_column(value, ty, None), &Trino.type_name(ty));
        let head = format!("CREATE TABLE {} AS", self.table_text(&table.name));
        self.statement(&[Clause::Line(head), Clause::Query(&with_items(query, table, &stored))])
    }
}

pub(super) fn create(dialect: &Dialect, table: &NewTable) -> Statement {
    let mut definitions = standard::column_definitions(dialect, &table.columns, |ty| Trino.type_name(ty));
    definitions.extend(definitions.is_empty().then(|| "one integer".into()));
    let head = format!("CREATE TABLE {}", dialect.table_text(&table.name));
    dialect.statement(&[Clause::Definitions(head, definitions, String::new())])
}

/// A cast, unless the value ends in that very cast.
pub(super) fn typed(value: Expr, type_name: &str) -> Expr {
    value.without(crate::sql::Dress::Type).cast(type_name)
}

/// Changes each item of a query that has a table's columns, in every branch of a union.
pub(super) fn with_items(query: &Query, table: &WorkTable, change: &dyn Fn(Expr, &Type) -> Expr) -> Query {
    let mut query = query.clone();
    match &mut query.body {
        // A table needs a column, even where only its rows count.
        Body::Select(select) if table.columns.is_empty() => select.items = vec![Item::named(Expr::word(1), "one")],
        Body::Select(select) => {
            for (item, column) in select.items.iter_mut().zip(&table.columns) {
                (item.expr, item.alias) = (change(item.expr.clone(), &column.ty), Some(column.name.clone()));
            }
        }
        Body::UnionAll(inputs) => inputs.iter_mut().for_each(|input| *input = with_items(input, table, change)),
        Body::Native(_) => {}
    }
    query
}
