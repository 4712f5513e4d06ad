//! A dialect's statements.

use crate::print::Clause;
use crate::rules::{Existing, Targets};
use crate::sql::{
    Body, Delete, Expr, Insert, Item, JoinKind, NewTable, Node, Opening, Query, Select, Source, Statement, TableName,
    Update, WorkTable,
};
use crate::syntax::ChangeForm;
use crate::{Dialect, ScriptFrame, standard};

impl Dialect {
    pub fn select(&self, query: &Query) -> Statement {
        self.statement(&[Clause::Query(query)])
    }

    /// The settings that the meaning of all other statements rests on. They come first on every connection.
    pub fn session(&self) -> Vec<Statement> {
        self.rules.session()
    }

    /// Begins a transaction that reads one snapshot and writes nothing.
    pub fn begin_read(&self) -> Vec<Statement> {
        self.rules.begin_read()
    }

    /// Waits for other runs on these tables, begins a transaction and creates the missing tables, in the order that
    /// the database needs.
    pub fn begin_write(&self, existing: &[TableName], missing: &[NewTable]) -> Vec<(Opening, Statement)> {
        let mut all: Vec<_> = existing.iter().chain(missing.iter().map(|table| &table.name)).collect();
        // Runs that lock in one order cannot deadlock.
        all.sort_by_key(|table| (&table.name, &table.prefix));
        all.dedup();
        self.rules.begin_write(self, &Targets { all, missing })
    }

    /// If so there is no transaction, and no temporary table: work tables stay until they are dropped.
    pub fn commits_each_statement(&self) -> bool {
        self.rules.commits_each_statement()
    }

    pub fn commit(&self) -> Vec<Statement> {
        vec!["COMMIT".into()]
    }

    pub fn rollback(&self) -> Statement {
        "ROLLBACK".into()
    }

    /// Frees the locks of [`Dialect::begin_write`] that outlast its transaction, as closing the connection does.
    pub fn unlock(&self) -> Option<Statement> {
        self.rules.unlock()
    }

    /// With its indexes. Fails if the table exists.
    pub fn create_table(&self, table: &NewTable) -> Vec<Statement> {
        self.rules.create_table(self, table, Existing::Fail)
    }

    /// For a table with no indexes, whose name the run has locked. The last statement creates it, and fails if it
    /// exists. Any before that drop what a killed run left.
    pub fn create_transfer_table(&self, table: &NewTable) -> Vec<Statement> {
        self.rules.create_transfer_table(self, table)
    }

    pub fn drop_table(&self, name: &TableName) -> Statement {
        format!("DROP TABLE {}", self.table_text(name)).into()
    }

    /// An empty table for a bulk load. Like any table, it is read through [`Dialect::read_column`].
    pub fn create_work_table(&self, table: &WorkTable) -> Vec<Statement> {
        self.rules.create_work_table(self, table)
    }

    /// A table of the query's rows, whose items are named as its columns. It holds values in the form that is computed
    /// with, so it takes neither [`Dialect::write_column`] nor [`Dialect::read_column`].
    pub fn create_work_table_as(&self, table: &WorkTable, query: Query) -> Vec<Statement> {
        self.rules.create_work_table_as(self, table, &query)
    }

    /// The indexes and statistics of a work table that has been filled.
    pub fn finish_work_table(&self, table: &WorkTable) -> Vec<Statement> {
        self.rules.finish_work_table(self, table)
    }

    /// For after the commit. `None` where the commit drops it.
    pub fn drop_work_table(&self, name: &TableName) -> Option<Statement> {
        (!self.rules.commit_drops_work_tables()).then(|| self.rules.drop_work_table(self, name))
    }

    /// Fails if the query has a row, whose one item is the message.
    pub fn guard(&self, mut query: Query) -> Statement {
        if !matches!(query.body, Body::Select(_)) || !query.order.is_empty() || query.offset > 0 {
            let with = std::mem::take(&mut query.with);
            let from =
                Some(Source::query(standard::map_only_item(query, |item| Item::named(item, "message")), "failures"));
            let items = vec![Expr::column(None, "message").into()];
            query = Query { with, ..Select { items, from, ..Select::default() }.into() };
        }
        self.rules.guard(self, query)
    }

    pub fn insert(&self, insert: &Insert) -> Statement {
        let columns = insert.columns.iter().map(|column| self.quote(column)).collect();
        let mut clauses = vec![Clause::Names(format!("INSERT INTO {}", self.table_text(&insert.table)), columns)];
        let overriding = self.rules.overriding_identity().filter(|_| insert.overrides_identity);
        clauses.extend(overriding.map(|clause| Clause::Line(clause.into())));
        clauses.push(Clause::Query(&insert.query));
        self.statement(&clauses)
    }

    pub fn update(&self, update: &Update) -> Statement {
        let Update { table, alias, set, from, on } = update;
        let target = Source::Table { name: table.clone(), alias: Some(alias.clone()) };
        let set = |table: Option<&str>| {
            Clause::Set(set.iter().map(|(name, value)| (Expr::column(table, name), value.clone())).collect())
        };
        match self.syntax.changes {
            ChangeForm::FromAndUsing | ChangeForm::FromAndSubquery => self.statement(&[
                Clause::Source("UPDATE", &target),
                set(None),
                Clause::Source("FROM", from),
                Clause::Conditions("WHERE", on),
            ]),
            ChangeForm::Join => {
                let joined = target.join(JoinKind::Inner, from.clone(), on.clone());
                self.statement(&[Clause::Source("UPDATE", &joined), set(Some(alias))])
            }
        }
    }

    pub fn delete(&self, delete: &Delete) -> Statement {
        let Delete { table, alias, using, on } = delete;
        let target = Source::Table { name: table.clone(), alias: Some(alias.clone()) };
        let head = Clause::Source("DELETE FROM", &target);
        match (self.syntax.changes, using) {
            (ChangeForm::Join, _) => {
                let (source, filter) = match using {
                    Some(rows) => (target.join(JoinKind::Inner, rows.clone(), on.clone()), &[][..]),
                    None => (target, &on[..]),
                };
                let head = Clause::Line(format!("DELETE {}", self.quote(alias)));
                self.statement(&[head, Clause::Source("FROM", &source), Clause::Conditions("WHERE", filter)])
            }
            (_, None) => self.statement(&[head, Clause::Conditions("WHERE", on)]),
            (ChangeForm::FromAndUsing, Some(rows)) => {
                self.statement(&[head, Clause::Source("USING", rows), Clause::Conditions("WHERE", on)])
            }
            (ChangeForm::FromAndSubquery, Some(rows)) => {
                self.statement(&[head, Clause::Conditions("WHERE", &[has_match(alias, rows, on)])])
            }
        }
    }

    pub fn script(&self) -> &ScriptFrame {
        &self.syntax.script
    }

    /// Lines of comment, with no line break at the end.
    pub fn comment(&self, text: &str) -> String {
        let line = |line: &str| format!("-- {}", line.replace(|c: char| c.is_control(), " ")).trim_end().to_owned();
        text.split('\n').map(line).collect::<Vec<_>>().join("\n")
    }
}

/// That a row of `rows` matches the table's: by IN where the conditions allow, which looks the keys up in the table.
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
    match on.iter().map(sides).collect::<Option<(Vec<_>, Vec<_>)>>() {
        Some((keys, items)) if !keys.is_empty() => Expr::in_query(keys, Select { items, ..select }),
        _ => Expr::exists(Select { filter: on.to_vec(), ..select }),
    }
}
