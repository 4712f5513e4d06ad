//! Writes all changes to a table as one MERGE, for a database without transactions. The MERGE acts as the commit.

use downdraft_dialects::sql::{self, Body, Item, JoinKind, Query, Select, Source, Statement};
use downdraft_dialects::{AggregateFunction, Arg, Function, Merge, MergeAction, Type, Unsupported, Value};
use itertools::Itertools;

use super::names::Names;
use super::select::{Writer, Written};
use super::tasks::{Planned, Planner};
use crate::catalog::Table;
use crate::ir::{KeyMatch, Load, Write};
use crate::plan::{Action, Change, StatementKind, Tally, Task};

const CHANGES: &str = "changes";
const ACTION: &str = "change";

impl Planner<'_> {
    /// Tasks that count each write's rows, and then the MERGE. The rows are already in work tables.
    pub fn merge(&mut self, load: &Load, target: usize) -> Planned<Vec<Task>> {
        let (table, database) = (&*load.table, load.table.database);
        let name = self.context.own_name(table);
        let (mut statements, uses) = self.write(database, load.step, |writer| writer.merge(load, name))?;
        // Events are remembered first, so a run that fails in between is finished by the same input.
        let is_target = !self.context.program.is_events_table(table);
        let targets = Vec::from_iter(is_target.then_some(target));
        let commit = Action::Commit { database, sql: statements.remove(0).to_string(), targets };
        statements.retain(|_| is_target);
        let count = |(number, (statement, write)): (usize, (Statement, &Write))| {
            let change = match write {
                Write::Clear { .. } | Write::Delete { .. } => Change::Deleted,
                Write::Update { .. } => Change::Updated,
                Write::Insert { .. } => Change::Inserted,
            };
            let action = Action::Execute {
                database,
                kind: StatementKind::Count,
                sql: statement.into(),
                tally: Some(Tally { target, change }),
            };
            self.task(action, Vec::new(), load.step, if number == 0 { "count the changes" } else { "" })
        };
        let mut tasks = statements.into_iter().zip(&load.writes).enumerate().map(count).collect_vec();
        tasks.push(self.task(commit, uses.steps, load.step, &format!("change {table} in one statement")));
        Ok(tasks)
    }
}

/// The MERGE source's columns after the action: the keys to match on, then the values to write.
struct Layout {
    keys: Vec<(KeyMatch, String)>,
    values: Vec<(usize, String)>,
}

impl Layout {
    fn new(writer: &Writer, load: &Load) -> Written<Self> {
        let keyed = load.writes.iter().filter_map(|write| match write {
            Write::Delete { keys, .. } | Write::Update { keys, .. } => Some(&keys[..]),
            Write::Clear { .. } => Some(&[][..]),
            Write::Insert { .. } => None,
        });
        let ways = keyed.map(|keys| keys.iter().map(|key| key.position).collect_vec()).collect_vec();
        if !ways.iter().all_equal() || ways.iter().filter(|keys| keys.is_empty()).count() > 1 {
            return Err(Unsupported("one MERGE cannot find the rows of one table in several ways".into()));
        }
        let mut names = Names::new(writer.dialect);
        names.reserve(ACTION);
        let name = |position: usize| &load.table.columns[position].name;
        let written = load.writes.iter().flat_map(|write| values_of(write).iter().map(|(position, _)| *position));
        let values = written.sorted().dedup().map(|position| (position, names.fresh(name(position)))).collect();
        let keys = load.writes.iter().map(keys_of).find(|keys| !keys.is_empty()).unwrap_or_default();
        let keys = keys.iter().map(|key| (key.clone(), names.fresh(&format!("old_{}", name(key.position)))));
        Ok(Self { keys: keys.collect(), values })
    }
}

fn keys_of(write: &Write) -> &[KeyMatch] {
    if let Write::Delete { keys, .. } | Write::Update { keys, .. } = write { keys } else { &[] }
}

fn values_of(write: &Write) -> &[(usize, crate::ir::Column)] {
    if let Write::Update { set: values, .. } | Write::Insert { values, .. } = write { values } else { &[] }
}

fn change_column(name: &str, ty: &Type) -> Arg {
    Arg::new(sql::Expr::column(Some(CHANGES), name), ty.clone())
}

impl Writer<'_> {
    /// The MERGE, and then a count for each write.
    fn merge(&mut self, load: &Load, name: sql::TableName) -> Written<Vec<Statement>> {
        let (table, dialect, layout) = (&*load.table, self.dialect, Layout::new(self, load)?);
        let branches = load.writes.iter().zip(1..).map(|(write, number)| self.branch(table, &layout, write, number));
        let mut branches: Vec<_> = branches.try_collect()?;
        let using = Source::query(
            if branches.len() == 1 { branches.remove(0) } else { Body::UnionAll(branches).into() },
            CHANGES,
        );
        let (alias, on) = self.matching(load, &layout)?;

        let mut actions = Vec::new();
        for (write, number) in load.writes.iter().zip(1..) {
            let value = |(position, _): &(usize, _)| {
                let own = &table.columns[*position];
                let (_, source) = layout.values.iter().find(|(other, _)| other == position).expect("it is laid out");
                let value = change_column(source, &own.ty).sql;
                (own.name.clone(), dialect.write_column(value, &own.ty, own.native_type.as_deref()))
            };
            let values = values_of(write).iter().map(value).collect();
            actions.push((
                self.action_is(Function::Eq, number)?,
                match write {
                    Write::Clear { .. } | Write::Delete { .. } => MergeAction::Delete,
                    Write::Update { .. } => MergeAction::Update(values),
                    Write::Insert { .. } => MergeAction::Insert(values),
                },
            ));
        }
        let merge = Merge { table: name.clone(), alias: alias.clone(), using, on, actions };
        let total = dialect.aggregate(AggregateFunction::Count, &[], false, &[], &Type::BigInt)?;
        let count = |(condition, action): &(sql::Expr, MergeAction)| {
            let target = Source::Table { name: name.clone(), alias: Some(alias.clone()) };
            let from = match action {
                MergeAction::Insert(_) => merge.using.clone(),
                _ => target.join(JoinKind::Inner, merge.using.clone(), merge.on.clone()),
            };
            let (items, filter) = (vec![total.clone().into()], vec![condition.clone()]);
            dialect.select(&Select { items, from: Some(from), filter, ..Select::default() }.into())
        };
        Ok([dialect.merge_all(&merge)].into_iter().chain(merge.actions.iter().map(count)).collect())
    }

    fn number(&self, number: i64) -> Written<Arg> {
        self.dialect.literal_arg(&Value::Integer(number), &Type::Int)
    }

    fn action_is(&self, comparison: Function, number: i64) -> Written<sql::Expr> {
        self.dialect.call(comparison, &[change_column(ACTION, &Type::Int), self.number(number)?], &Type::Boolean)
    }

    /// One write's rows, with NULL in unused columns. A `Clear` is one source row that matches many target rows.
    fn branch(&mut self, table: &Table, layout: &Layout, write: &Write, number: i64) -> Written<Query> {
        let keys = layout.keys.iter().map(|(wanted, name)| {
            let given = keys_of(write).iter().find(|key| key.position == wanted.position);
            (wanted.position, given.map(|key| &key.value), name)
        });
        let values = layout.values.iter().map(|(wanted, name)| {
            (*wanted, values_of(write).iter().find(|(position, _)| position == wanted).map(|(_, value)| value), name)
        });
        let sources = keys.chain(values).collect_vec();
        let columns = sources.iter().filter_map(|(_, column, _)| column.cloned()).collect_vec();
        let block = write.rows().map(|rows| self.open(rows, &columns)).transpose()?;
        let mut items = vec![Item::named(self.number(number)?.sql, ACTION)];
        for (position, column, name) in sources {
            let value = match block.as_ref().zip(column) {
                Some((block, column)) => block.terms[column].arg.sql.clone(),
                None => self.dialect.literal(&Value::Null, &table.columns[position].ty)?,
            };
            items.push(Item::named(value, name));
        }
        let Some(block) = block else { return Ok(Select { items, ..Select::default() }.into()) };
        let mut query = self.finish_select(block.unordered(), items)?;
        if let (Write::Delete { .. }, Body::Select(select)) = (write, &mut query.body) {
            select.distinct = true;
        }
        Ok(query)
    }

    /// The target's alias and the MERGE's ON conditions. Inserts have the highest action numbers, and never match.
    fn matching(&mut self, load: &Load, layout: &Layout) -> Written<(String, Vec<sql::Expr>)> {
        let (table, dialect) = (&load.table, self.dialect);
        self.alias(CHANGES);
        let stored = |alias: &str, position: usize| {
            let own = &table.columns[position];
            let column = sql::Expr::column(Some(alias), &own.name);
            Arg::new(dialect.read_column(column, &own.ty, own.native_type.as_deref()), own.ty.clone())
        };
        if let Some(Write::Clear { scan, condition }) = load.writes.first() {
            let mut block = self.scan(scan)?;
            let alias = block.aliases.remove(0);
            // An equality on a table column allows a hash join. A constant would cause a cross join with the inserts.
            let known = stored(&alias, 0).sql.is_null();
            let in_slice = match condition.as_literal() {
                Some(Value::Boolean(true)) => sql::Expr::any([known.clone(), known.negated()]),
                _ => self.term(condition, &block.terms)?.arg.sql,
            };
            let action = dialect.case(vec![(in_slice, self.number(1)?)], self.number(0)?, &Type::Int);
            let sides = [Arg::new(action, Type::Int), change_column(ACTION, &Type::Int)];
            return Ok((alias, vec![dialect.call(Function::Eq, &sides, &Type::Boolean)?]));
        }
        let alias = self.alias(&table.name);
        let finding = load.writes.iter().filter(|write| !matches!(write, Write::Insert { .. })).count();
        if finding == 0 {
            return Ok((alias, vec![sql::Expr::any([])]));
        }
        let same = |(key, name): &(KeyMatch, String)| {
            let own = stored(&alias, key.position);
            dialect.join_key(&own, &change_column(name, &own.ty), key.nulls_match)
        };
        let mut on: Vec<_> = layout.keys.iter().map(same).try_collect()?;
        if layout.keys.iter().all(|(key, _)| key.nulls_match) {
            on.push(self.action_is(Function::LtEq, finding as i64)?);
        }
        Ok((alias, on))
    }
}
