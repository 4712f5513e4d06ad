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
    let reads_table =
        |expr: &Expr| expr.contains(&|node| matches!(node, Node::Column { table: Some(own), .. } if own == table));
    let sides = |condition: &Expr| match condition.node() {
        Node::Infix("=", _, sides) if reads_table(&sides[0]) != reads_table(&sides[1]) => {
            let own = usize::from(reads_table(&sides[1]));
            Some((sides[own].clone(), Item::from(sides[1 - own].clone())))
        }
        _ => None,
    };
    let select = Select { from: Some(rows.clone()), ..Select::default() };
    let (matching, filter): (Vec<_>, Vec<_>) = on.iter().cloned().partition(reads_table);
    match matching.iter().map(sides).collect::<Option<(Vec<_>, Vec<_>)>>() {
        Some((keys, items)) if !keys.is_empty() => Expr::in_query(keys, Select { items, filter, ..select }),
        _ => Expr::exists(Select { filter: on.to_vec(), ..select }),
    }
}
