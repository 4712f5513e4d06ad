//! Relations for the rows that a load writes, and for the rows that reference them by foreign key.

use std::collections::HashMap;
use std::sync::Arc;

use downdraft_dialects::sql::TableName;
use downdraft_dialects::{Function, Type};
use itertools::Itertools;

use crate::catalog::{Catalog, ForeignKey, Table};
use crate::ir::{Column, Expr, Ids, JoinKind, KeyMatch, Native, Op, Program, Rel, Scan, SortKey, StepId, Write};

/// Rows of one table, stored or about to be written. Each `usize` is a position in that table.
#[derive(Clone)]
pub struct Rows {
    pub rel: Rel,
    pub values: Vec<(usize, Column)>,
    /// The keys on which an update or a delete matches table rows.
    pub keys: Vec<KeyMatch>,
    /// The order in which an insert's rows must arrive.
    order: Vec<SortKey>,
}

impl Rows {
    fn new(rel: Rel, values: Vec<(usize, Column)>) -> Self {
        Self { rel, values, keys: Vec::new(), order: Vec::new() }
    }

    /// A copy of a write's rows. A `Clear` has none.
    pub fn of(write: &Write, ids: &Ids) -> Option<Self> {
        let rows = match write.clone() {
            Write::Clear { .. } => return None,
            Write::Delete { rows, keys } => Self { keys, ..Self::new(rows, Vec::new()) },
            Write::Update { rows, keys, set } => Self { keys, ..Self::new(rows, set) },
            Write::Insert { rows, values } => match (*rows.op).clone() {
                Op::Project { input, columns } => match *input.op {
                    Op::Sort { input, keys, .. } => Self { order: keys, ..Self::new(input.extend(columns), values) },
                    _ => Self::new(rows, values),
                },
                _ => Self::new(rows, values),
            },
        };
        Some(rows.copy(ids))
    }

    pub fn stored(table: &Arc<Table>, step: StepId, ids: &Ids) -> Self {
        let columns = table.columns.iter().map(|column| ids.column(column.name.as_str(), column.ty.clone()));
        let values: Vec<_> = columns.enumerate().collect();
        let columns = values.iter().map(|(position, column)| (column.clone(), *position)).collect();
        Self::new(Rel::new(Op::Scan(Scan { table: table.clone(), columns, join_rank: 0 }), step), values)
    }

    /// The stored rows that some deletes remove. Their `keys` match exactly those rows, even after the caller filters
    /// them by a referenced key.
    pub fn removed(table: &Arc<Table>, removals: &[Write], step: StepId, ids: &Ids) -> Self {
        let mut stored = Self::stored(table, step, ids);
        let (mut conditions, mut deciding) = (Vec::new(), Vec::new());
        for write in removals {
            if let Write::Clear { scan, condition } = write {
                let position = |column: &Column| scan.columns.iter().find(|(own, _)| own == column).map(|own| own.1);
                deciding.extend(condition.outer_columns().iter().filter_map(position));
                let mut condition = condition.duplicate(ids);
                condition.substitute_outer(&|column| position(column).map(|own| stored.values[own].1.expr()));
                conditions.push(condition);
            } else if let Some(rows) = Self::of(write, ids) {
                deciding.extend(rows.keys.iter().map(|key| key.position));
                let on = rows.finding(&stored);
                conditions.push(match removals.len() {
                    1 => {
                        stored = stored.join(JoinKind::Semi, rows.rel, on);
                        Expr::boolean(true)
                    }
                    _ => stored.mark(rows.rel, on, ids),
                });
            }
        }
        let unique = table.indexes.iter().filter(|index| index.unique).flat_map(|index| &index.columns);
        deciding.extend(unique.chain(&table.primary_key));
        deciding.extend(table.referenced_by.iter().flat_map(|key| &key.key));
        let found_by = table.keys().next().map_or(deciding, <[usize]>::to_vec);
        stored.filter(Expr::any(conditions)).found_by(table, &found_by.into_iter().unique().collect_vec())
    }

    /// The parent rows that a child currently references. With `child`, returns one row per child row, and also the
    /// given child columns. The join is native SQL, so that it uses the database's collations.
    pub fn referred(
        parent: &Table,
        key: &ForeignKey,
        child: Option<(&Table, &[usize])>,
        catalog: &Catalog,
        step: StepId,
        ids: &Ids,
    ) -> (Self, Vec<(usize, Column)>) {
        let datastore = &catalog.datastores[&parent.datastore];
        let dialect = datastore.dialect.dialect();
        let schema = parent.schema.as_deref().filter(|_| datastore.schema.is_some() || !parent.in_default_schema);
        let parent_name = dialect.table_text(&TableName::new(schema, &parent.name));
        let child_name = dialect.table_text(&TableName::new(key.schema.as_deref().or(schema), &key.table));
        let (mut items, mut columns) = (Vec::new(), Vec::new());
        let mut select = |alias: &str, table: &Table, positions: &[usize]| -> Vec<(usize, Column)> {
            let item = |position: &usize| {
                let (own, name) = (&table.columns[*position], format!("{alias}_{}", items.len() + 1));
                let column = ids.column(own.name.as_str(), own.ty.clone());
                items.push(format!("{alias}.{} AS {}", dialect.quote(&own.name), dialect.quote(&name)));
                columns.push((column.clone(), name));
                (*position, column)
            };
            positions.iter().map(item).collect()
        };
        let values = select("parent", parent, &key.key);
        let of_child = child.map_or_else(Vec::new, |(table, positions)| select("child", table, positions));
        let same = |(position, own): (&usize, &String)| {
            format!("parent.{} = child.{}", dialect.quote(&parent.columns[*position].name), dialect.quote(own))
        };
        let on = key.key.iter().zip(&key.columns).map(same).join(" AND ");
        let children = match child {
            Some(_) => format!("JOIN {child_name} child ON {on}"),
            None => format!("WHERE EXISTS (SELECT 1 FROM {child_name} child WHERE {on})"),
        };
        let text = format!("SELECT {}\nFROM {parent_name} parent\n{children}", items.join(", ")).into();
        let result = columns.iter().map(|(_, name)| name.clone()).collect();
        let (datastore, database, parameters, inputs) = (parent.datastore.clone(), parent.database, vec![], vec![]);
        let native = Native { datastore, database, text, columns, result, parameters, inputs };
        (Self::new(Rel::new(Op::Native(native), step), values), of_child)
    }

    /// UNION ALL of these columns, over the relations that have them all. `None` if none does.
    pub fn union(all: &[Self], positions: &[usize], ids: &Ids) -> Option<Self> {
        let with_columns = |rows: Self| Some((rows.columns(positions)?, rows.rel));
        let mut inputs = all.iter().filter_map(|rows| with_columns(rows.copy(ids))).collect_vec();
        let (columns, rel) = if inputs.len() > 1 {
            let (columns, step) = (inputs[0].0.iter().map(|column| ids.like(column)).collect_vec(), inputs[0].1.step);
            let inputs = inputs.into_iter().map(|(filling, rel)| (rel, filling)).collect();
            (columns.clone(), Rel::new(Op::Union { columns, inputs }, step))
        } else {
            inputs.pop()?
        };
        Some(Self::new(rel, positions.iter().copied().zip(columns).collect()))
    }

    /// The same rows in new columns.
    pub fn copy(&self, ids: &Ids) -> Self {
        let rel = self.rel.duplicate(ids);
        let new: HashMap<_, _> = self.rel.columns().into_iter().zip(rel.columns()).collect();
        Self {
            rel,
            values: self.values.iter().map(|(position, column)| (*position, new[column].clone())).collect(),
            keys: self.keys.iter().map(|key| KeyMatch { value: new[&key.value].clone(), ..key.clone() }).collect(),
            order: self.order.iter().map(|key| SortKey { column: new[&key.column].clone(), ..key.clone() }).collect(),
        }
    }

    /// Makes the rows a shared relation, so that all copies read one result.
    pub fn share(self, program: &mut Program, suffix: &str) -> Self {
        let (own, step) = (self.rel.duplicate(&program.ids), self.rel.step);
        let columns = self.rel.columns().into_iter().zip(own.columns()).collect();
        let shared = program.share(format!("{}_{suffix}", program.steps[step.0].name), own);
        Self { rel: Rel::new(Op::Get { shared, columns }, step), ..self }
    }

    /// The value that a row has in a column, or will have after its write.
    pub fn column(&self, position: usize) -> Option<&Column> {
        let found_by = self.keys.iter().map(|key| (key.position, &key.value));
        let mut known = self.values.iter().map(|(own, column)| (*own, column)).chain(found_by);
        known.find(|(own, _)| *own == position).map(|(_, column)| column)
    }

    pub fn columns(&self, positions: &[usize]) -> Option<Vec<Column>> {
        positions.iter().map(|position| self.column(*position).cloned()).collect()
    }

    pub fn sets(&self, position: usize) -> bool {
        self.values.iter().any(|(own, _)| *own == position)
    }

    /// Equality predicates on these columns, skipping any that either side lacks.
    pub fn same(&self, other: &Self, positions: &[usize]) -> Vec<Expr> {
        let equal = |own: &usize| Some(self.column(*own)?.expr().compare(Function::Eq, other.column(*own)?.expr()));
        positions.iter().filter_map(equal).collect()
    }

    /// The predicates by which these update or delete rows match `stored` rows.
    pub fn finding(&self, stored: &Self) -> Vec<Expr> {
        let finds = |key: &KeyMatch| {
            let function = if key.nulls_match { Function::NotDistinct } else { Function::Eq };
            Some(stored.column(key.position)?.expr().compare(function, key.value.expr()))
        };
        self.keys.iter().filter_map(finds).collect()
    }

    pub fn found_by(self, table: &Table, positions: &[usize]) -> Self {
        let key = |position: &usize| {
            let nulls_match = table.columns[*position].nullable;
            Some(KeyMatch { position: *position, value: self.column(*position)?.clone(), nulls_match })
        };
        Self { keys: positions.iter().filter_map(key).collect(), ..self }
    }

    pub fn filter(self, condition: Expr) -> Self {
        Self { rel: self.rel.filter(condition), ..self }
    }

    pub fn join(self, kind: JoinKind, other: Rel, on: Vec<Expr>) -> Self {
        Self { rel: self.rel.join(kind, other, on), ..self }
    }

    /// Joins by equal values in some columns.
    pub fn join_on(self, kind: JoinKind, other: Self, positions: &[usize]) -> Self {
        let on = self.same(&other, positions);
        self.join(kind, other.rel, on)
    }

    /// Adds a column that says whether a row has a match, and gives it.
    pub fn mark(&mut self, other: Rel, on: Vec<Expr>, ids: &Ids) -> Expr {
        let mark = ids.column("matched", Type::Boolean);
        self.rel = self.rel.take().join(JoinKind::Mark(mark.clone()), other, on);
        mark.expr()
    }

    /// Gives a column another value.
    pub fn set(&mut self, position: usize, name: &str, value: Expr, ids: &Ids) {
        let column = ids.column(name, value.ty.clone());
        self.rel = self.rel.take().extend([(column.clone(), value)]);
        match self.values.iter_mut().find(|(own, _)| *own == position) {
            Some((_, own)) => *own = column,
            None => self.values.push((position, column)),
        }
    }

    pub fn into_delete(self) -> Write {
        Write::Delete { rows: only(self.rel, self.keys.iter().map(|key| &key.value)), keys: self.keys }
    }

    pub fn into_update(self) -> Write {
        let columns = self.keys.iter().map(|key| &key.value).chain(self.values.iter().map(|(_, column)| column));
        Write::Update { rows: only(self.rel, columns), keys: self.keys, set: self.values }
    }

    pub fn into_insert(self, ids: &Ids) -> Write {
        let values = self.values.iter().map(|(position, column)| (*position, ids.like(column))).collect_vec();
        let columns = values.iter().zip(&self.values).map(|((_, new), (_, own))| (new.clone(), own.expr())).collect();
        Write::Insert { rows: self.rel.sort(self.order, None).project(columns), values }
    }
}

fn only<'a>(rel: Rel, columns: impl Iterator<Item = &'a Column>) -> Rel {
    rel.project(columns.unique().map(Column::kept).collect())
}

/// A load's writes by their kind.
#[derive(Default)]
pub struct Writes {
    pub removals: Vec<Write>,
    pub updates: Vec<Write>,
    pub inserts: Vec<Write>,
}

impl From<Vec<Write>> for Writes {
    fn from(all: Vec<Write>) -> Self {
        let mut writes = Self::default();
        for write in all {
            match write {
                Write::Clear { .. } | Write::Delete { .. } => writes.removals.push(write),
                Write::Update { .. } => writes.updates.push(write),
                Write::Insert { .. } => writes.inserts.push(write),
            }
        }
        writes
    }
}

/// Copies of the rows of some writes.
pub fn rows_of<'a>(writes: impl IntoIterator<Item = &'a Write>, ids: &Ids) -> Vec<Rows> {
    writes.into_iter().filter_map(|write| Rows::of(write, ids)).collect()
}
