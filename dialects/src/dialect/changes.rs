//! INSERT, UPDATE and DELETE.

use crate::Dialect;
use crate::dialect::print::Clause;
use crate::dialect::syntax::{DeleteForm, UpdateForm};
use crate::sql::{Delete, Expr, Insert, Item, JoinKind, Node, Select, Source, Statement, Update, sql};

impl Dialect {
    pub fn insert(&self, insert: &Insert) -> Statement {
        let table = self.table_text(&insert.table);
        let columns = insert.columns.iter().map(|column| self.quote(column)).collect();
        let mut clauses = vec![Clause::Names(format!("INSERT INTO {table}"), columns)];
        let overriding = self.rules.overriding_identity().filter(|_| insert.overrides_identity);
        clauses.extend(overriding.map(|clause| Clause::Line(clause.into())));
        clauses.push(Clause::Query(&insert.query));
        let statement = self.statement(&clauses);
        match self.rules.around_identity_insert(&table).filter(|_| insert.overrides_identity) {
            Some([before, after]) => {
                Statement([Statement::from(before).0, statement.0, Statement::from(after).0].concat())
            }
            None => statement,
        }
    }

    pub fn update(&self, update: &Update) -> Statement {
        let Update { table, alias, set, from, on } = update;
        let target = Source::Table { name: table.clone(), alias: Some(alias.clone()) };
        let joined = || target.clone().join(JoinKind::Inner, from.clone(), on.clone());
        let assign = |table: Option<&str>| {
            Clause::Set(set.iter().map(|(name, value)| (Expr::column(table, name), value.clone())).collect())
        };
        let is_set = |node: &Node| matches!(node, Node::Column { table: Some(own), name } if own == alias && set.iter().any(|(column, _)| column == name));
        match self.syntax.update {
            UpdateForm::From => self.statement(&[
                Clause::Source("UPDATE", &target),
                assign(None),
                Clause::Source("FROM", from),
                Clause::Conditions("WHERE", on),
            ]),
            UpdateForm::Join => self.statement(&[Clause::Source("UPDATE", &joined()), assign(Some(alias))]),
            UpdateForm::FromJoin => {
                let head = Clause::Line(format!("UPDATE {}", self.quote(alias)));
                self.statement(&[head, assign(None), Clause::Source("FROM", &joined())])
            }
            UpdateForm::MergeOrRowid if on.iter().any(|condition| condition.contains(&is_set)) => {
                let rowid = Expr::word(format!("{}.ROWID", self.quote(alias)));
                let found = |name: &str| Expr::column(Some("found_rows"), name);
                let values = set.iter().map(|(name, value)| Item::named(value.clone(), name));
                let items = [Item::named(rowid.clone(), "found_rowid")].into_iter().chain(values).collect();
                let rows = Source::query(Select { items, from: Some(joined()), ..Select::default() }, "found_rows");
                let set = set.iter().map(|(name, _)| (Expr::column(None, name), found(name))).collect();
                self.merge(&target, &rows, &[sql!("$1 = $2", rowid, found("found_rowid"))], Some(Clause::Set(set)))
            }
            UpdateForm::Merge | UpdateForm::MergeOrRowid => self.merge(&target, from, on, Some(assign(None))),
        }
    }

    /// Overrides a table's ON CONFLICT IGNORE or REPLACE, so that the write fails. This affects the table's triggers
    /// too, so use it only where needed.
    pub fn failing_on_conflict(&self, write: Statement) -> Statement {
        self.rules.failing_on_conflict(write)
    }

    pub fn delete(&self, delete: &Delete) -> Statement {
        let Delete { table, alias, using, on } = delete;
        let target = Source::Table { name: table.clone(), alias: Some(alias.clone()) };
        let head = Clause::Source("DELETE FROM", &target);
        match (self.syntax.delete, using) {
            (DeleteForm::Join, _) => {
                let (source, filter) = match using {
                    Some(rows) => (target.join(JoinKind::Inner, rows.clone(), on.clone()), &[][..]),
                    None => (target, &on[..]),
                };
                let head = Clause::Line(format!("DELETE {}", self.quote(alias)));
                self.statement(&[head, Clause::Source("FROM", &source), Clause::Conditions("WHERE", filter)])
            }
            (DeleteForm::Merge, Some(rows)) => self.merge(&target, rows, on, None),
            (DeleteForm::Merge, None) => {
                let one_row = Select { items: vec![Item::named(sql!("1"), "one")], ..Select::default() };
                self.merge(&target, &Source::query(one_row, "one_row"), on, None)
            }
            (_, None) => self.statement(&[head, Clause::Conditions("WHERE", on)]),
            (DeleteForm::Using, Some(rows)) => {
                self.statement(&[head, Clause::Source("USING", rows), Clause::Conditions("WHERE", on)])
            }
            (DeleteForm::Subquery, Some(rows)) if !self.capabilities.delete_has_joins => {
                self.statement(&[head, Clause::Conditions("WHERE", &indexed_match(alias, rows, on))])
            }
            (DeleteForm::Subquery, Some(rows)) => {
                self.statement(&[head, Clause::Conditions("WHERE", &[has_match(alias, rows, on)])])
            }
        }
    }

    /// Updates the matched rows or, with nothing to set, deletes them.
    fn merge(&self, target: &Source, rows: &Source, on: &[Expr], set: Option<Clause<'_>>) -> Statement {
        let on = Expr::all(on.iter().cloned());
        let action = Clause::Line(format!("WHEN MATCHED THEN {}", if set.is_some() { "UPDATE" } else { "DELETE" }));
        let head = [Clause::Source("MERGE INTO", target), Clause::Source("USING", rows), Clause::On(&on), action];
        self.statement(&head.into_iter().chain(set).collect::<Vec<_>>())
    }
}

/// A predicate that the table's row has a match in `rows`. Prefers IN to EXISTS, since IN can use the table's index.
fn has_match(table: &str, rows: &Source, on: &[Expr]) -> Expr {
    let select = Select { from: Some(rows.clone()), ..Select::default() };
    let (matching, filter): (Vec<_>, Vec<_>) = on.iter().cloned().partition(|condition| reads(table, condition));
    match matching.iter().map(|condition| sides(table, condition, "=")).collect::<Option<(Vec<_>, Vec<_>)>>() {
        Some((keys, items)) if !keys.is_empty() => Expr::in_query(keys, Select { items, filter, ..select }),
        _ => Expr::exists(Select { filter: on.to_vec(), ..select }),
    }
}

/// [`has_match`] for a database that runs an EXISTS for each row of the table. An IN for each key lets an index find
/// the rows to run it for.
fn indexed_match(table: &str, rows: &Source, on: &[Expr]) -> Vec<Expr> {
    let conjuncts = |condition: &Expr| match condition.node() {
        Node::Infix("AND", _, parts) => parts.clone(),
        _ => vec![condition.clone()],
    };
    // A range only helps a join, and would keep the keys from being an IN.
    let is_range =
        |part: &Expr| reads(table, part) && part.contains(&|node| matches!(node, Node::Infix("BETWEEN", ..)));
    let is_key = |part: &Expr| sides(table, part, "=").or(sides(table, part, "IS")).is_some();
    let keys_of = |condition: &Expr| {
        let parts = conjuncts(condition);
        let has_key = parts.iter().any(is_key);
        parts.into_iter().filter(|part| !has_key || is_key(part) || !is_range(part)).collect::<Vec<_>>()
    };
    let on: Vec<_> = on.iter().flat_map(keys_of).collect();
    let exact = has_match(table, rows, &on);
    if !matches!(exact.node(), Node::Exists(_)) {
        return vec![exact];
    }
    let filter: Vec<_> = on.iter().filter(|condition| !reads(table, condition)).cloned().collect();
    let listed = |condition: &Expr| {
        let null_safe = sides(table, condition, "IS");
        let or_null = null_safe.as_ref().map(|(key, _)| key.clone().is_null());
        let (key, item) = null_safe.or(sides(table, condition, "=")).filter(|(key, _)| key.as_column().is_some())?;
        let keys = Select { items: vec![item], from: Some(rows.clone()), filter: filter.clone(), ..Select::default() };
        Some(Expr::any([Expr::in_query(vec![key], keys)].into_iter().chain(or_null)))
    };
    on.iter().filter_map(listed).chain([exact]).collect()
}

fn reads(table: &str, expr: &Expr) -> bool {
    expr.contains(&|node| matches!(node, Node::Column { table: Some(own), .. } if own == table))
}

/// The table's side and the other side of a comparison by this operator.
fn sides(table: &str, condition: &Expr, operator: &str) -> Option<(Expr, Item)> {
    match condition.node() {
        Node::Infix(own, _, sides) if *own == operator && reads(table, &sides[0]) != reads(table, &sides[1]) => {
            let own = usize::from(reads(table, &sides[1]));
            Some((sides[own].clone(), Item::from(sides[1 - own].clone())))
        }
        _ => None,
    }
}
