//! A stream of changes, as ordinary relations.
//!
//! A stream is a list of parts, and all rows of a part have one operation code. So the code, the updated columns and
//! the columns left to their defaults are known at compile time, and cost nothing in the SQL.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use downdraft_dialects::Type;
use itertools::Itertools;

use super::merge::Merged;
use super::steps::Members;
use super::{Binder, Relation};
use crate::catalog::{Filled, Table};
use crate::flow::SqlText;
use crate::ir::{Column, Expr, Field, Ids, Rel, SharedId, SortKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Normal,
    Insert,
    Update,
    Delete,
}

impl Operation {
    pub fn adds_row(self) -> bool {
        matches!(self, Self::Normal | Self::Insert)
    }

    pub fn literal(self) -> Expr {
        Expr::text(&self.to_string())
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Normal => "normal",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        })
    }
}

/// Has at least one part.
pub struct Stream {
    pub heading: Heading,
    pub parts: Vec<Part>,
}

#[derive(Clone, Default)]
pub struct Heading {
    pub names: Vec<String>,
    pub comparison: Option<Rc<Comparison>>,
    /// The stream's order has no ties among rows that could be inserted.
    pub order_is_total: bool,
    /// Instants were converted to local time for a history column, which can reorder them when the clocks go back.
    pub has_converted_instants: bool,
}

/// The comparison that produced a stream. The stream starts with the table's columns, so positions are valid in both.
/// The stream's order starts with the keys.
pub struct Comparison {
    pub table: Arc<Table>,
    pub keys: Vec<usize>,
    pub generated_key: Option<usize>,
    pub compared: Vec<usize>,
    /// The columns that the input has.
    pub supplied: Vec<usize>,
    pub filter: Option<SqlText>,
    /// The columns that decide whether a row is visible.
    pub visibility: Vec<usize>,
    /// `valid_from` and `valid_to`, if history with a period follows.
    pub period: Vec<usize>,
    /// History follows, so closed versions are hidden.
    pub has_history: bool,
    pub members: Members,
}

impl Comparison {
    /// The columns that identify one table row, and must not be copied to a new version.
    pub fn row_identifiers(&self) -> impl Iterator<Item = usize> {
        (0..self.table.columns.len()).filter(|position| {
            let column = &self.table.columns[*position];
            match (Some(*position) == self.generated_key, self.supplied.contains(position)) {
                (true, is_supplied) => !is_supplied || column.ty.is_number(),
                (false, is_supplied) => !is_supplied && (column.filled.is_identity() || self.is_surrogate(*position)),
            }
        })
    }

    /// Whether the table must fill this column anew, since a copy of a row would otherwise break a unique key.
    fn is_surrogate(&self, position: usize) -> bool {
        let columns = &self.table.columns;
        let differs_anyway = |part: &usize| {
            self.period.contains(part) || Some(*part) == self.generated_key || columns[*part].filled.is_identity()
        };
        let is_own = columns[position].filled == Filled::Default && !self.visibility.contains(&position);
        let unique = self.table.indexes.iter().filter(|index| index.unique && !index.partial);
        let mut keys = unique.map(|index| &index.columns).chain([&self.table.primary_key]);
        // A key of one column without a default is filled by a trigger, or else is NULL.
        keys.any(|key| key.contains(&position) && (is_own || key.len() == 1) && !key.iter().any(differs_anyway))
    }

    /// The generated key, unless its values say nothing about which row is the latest.
    pub fn latest_by(&self) -> Option<usize> {
        self.generated_key.filter(|position| {
            let column = &self.table.columns[*position];
            let is_random = column.filled == Filled::Default && (column.ty.is_text() || column.ty == Type::Binary);
            column.ty != Type::Uuid && !is_random
        })
    }
}

pub struct Part {
    pub rel: Rel,
    pub layout: Layout,
}

/// What the columns of a part's relation mean.
#[derive(Clone)]
pub struct Layout {
    pub op: Operation,
    /// One for each name of the heading.
    pub cells: Vec<Cell>,
    /// Alike in all parts of a stream.
    pub order: Vec<SortKey>,
    pub basis: Basis,
    pub role: ChainRole,
}

#[derive(Clone)]
pub struct Cell {
    pub value: Column,
    /// The before-image, in an update or a delete. The same column as `value` if the value cannot have changed.
    pub before: Option<Column>,
    /// The value is not given: a target leaves the column alone. In an insert it is NULL.
    pub unset: bool,
}

/// How much is known of a part's before-images.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    Unknown,
    /// Each is a row of the compared table, and no two rows of the stream share one.
    Stored,
    /// As `Stored`, and unmodified since the comparison, so an update differs in a compared column.
    Compared,
}

impl Basis {
    pub fn once_changed(self) -> Self {
        if self == Self::Compared { Self::Stored } else { self }
    }
}

/// A part's role under `duplicates: sequence`, where several changes may belong to one table row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChainRole {
    Alone,
    /// The inserts of new keys.
    Head,
    /// The updates, which follow a head or a stored row.
    Tail,
}

impl Cell {
    pub fn new(value: Column) -> Self {
        Self { value, before: None, unset: false }
    }

    pub fn stored(value: Column) -> Self {
        Self { before: Some(value.clone()), value, unset: false }
    }

    pub fn is_unchanged(&self) -> bool {
        self.before.as_ref() == Some(&self.value)
    }

    /// The value to match in the table: the before-image, if there is one.
    pub fn found_by(&self) -> &Column {
        self.before.as_ref().unwrap_or(&self.value)
    }
}

impl Layout {
    pub fn new(op: Operation, cells: Vec<Cell>, order: Vec<SortKey>) -> Self {
        Self { op, cells, order, basis: Basis::Unknown, role: ChainRole::Alone }
    }

    pub fn fields(&self, names: &[String]) -> Vec<Field> {
        names
            .iter()
            .zip(&self.cells)
            .map(|(name, cell)| Field { name: name.clone(), column: cell.value.clone() })
            .collect()
    }

    /// The stream's order, with all given values as tie-breakers.
    pub fn total_order(&self) -> Vec<SortKey> {
        break_ties(self.order.clone(), self.cells.iter().filter(|cell| !cell.unset).map(|cell| &cell.value))
    }

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut Column> {
        let cells = self.cells.iter_mut().flat_map(|cell| std::iter::once(&mut cell.value).chain(&mut cell.before));
        cells.chain(self.order.iter_mut().map(|key| &mut key.column))
    }
}

/// Appends columns to an order, so that it is the same at every site.
pub fn break_ties<'a>(order: Vec<SortKey>, columns: impl IntoIterator<Item = &'a Column>) -> Vec<SortKey> {
    // Columns that can be sorted only as text come last.
    let ordered = columns.into_iter().sorted_by_key(|column| matches!(column.ty, Type::Json | Type::Other(_)));
    order.into_iter().chain(ordered.map(Column::ascending)).unique_by(|key| key.column.id).collect()
}

/// Columns to add to a relation in one projection.
pub struct Additions {
    ids: Ids,
    columns: Vec<(Column, Expr)>,
}

impl Additions {
    pub fn new(ids: &Ids) -> Self {
        Self { ids: ids.clone(), columns: Vec::new() }
    }

    /// Adds a column for `value`, unless it is already a plain column.
    pub fn add(&mut self, name: &str, value: Expr) -> Column {
        value.as_column().cloned().unwrap_or_else(|| self.add_new(name, value))
    }

    pub fn add_new(&mut self, name: &str, value: Expr) -> Column {
        let column = self.ids.column(name, value.ty.clone());
        self.columns.push((column.clone(), value));
        column
    }

    pub fn set(&mut self, cell: &mut Cell, value: Expr) {
        cell.value = self.add(&cell.value.name.clone(), value);
        cell.unset = false;
    }

    pub fn unset_cell(&mut self, name: &str, ty: &Type) -> Cell {
        Cell { value: self.add(name, Expr::null(ty.clone())), before: None, unset: true }
    }

    pub fn onto(self, rel: Rel) -> Rel {
        if self.columns.is_empty() { rel } else { rel.extend(self.columns) }
    }
}

impl Part {
    pub fn filter(self, condition: Expr) -> Self {
        Self { rel: self.rel.filter(condition), ..self }
    }

    /// Shares the relation, so that it can be read more than once.
    pub fn keep(self, binder: &mut Binder, name: &str) -> Kept {
        Kept { shared: binder.program.share(name, self.rel), layout: self.layout }
    }

    /// Drops the columns that mean nothing to later steps.
    fn trimmed(mut self) -> Self {
        let columns: Vec<_> = self.layout.columns_mut().map(|column| column.clone()).unique().collect();
        if columns != self.rel.columns() {
            self.rel = self.rel.project(columns.iter().map(Column::kept).collect());
        }
        self
    }
}

/// A part whose relation is shared. The layout is in the shared relation's own columns.
#[derive(Clone)]
pub struct Kept {
    pub shared: SharedId,
    pub layout: Layout,
}

impl Kept {
    pub fn read(&self, binder: &Binder) -> Part {
        self.read_where(binder, Expr::boolean(true))
    }

    pub fn read_where(&self, binder: &Binder, condition: Expr) -> Part {
        self.select(binder, condition, Additions::new(&binder.program.ids), self.layout.clone())
    }

    /// Some of the rows, under a new layout. All three arguments are written in the shared relation's own columns.
    pub fn select(&self, binder: &Binder, mut condition: Expr, mut added: Additions, mut layout: Layout) -> Part {
        let rel = binder.program.get(self.shared, binder.step);
        let renamed: HashMap<_, _> =
            binder.program.shared[&self.shared].rel.columns().into_iter().zip(rel.columns()).collect();
        for expr in added.columns.iter_mut().map(|(_, value)| value).chain([&mut condition]) {
            expr.substitute(&|column| renamed.get(column).map(Column::expr));
        }
        for column in layout.columns_mut() {
            *column = renamed.get(column).unwrap_or(column).clone();
        }
        Part { rel: added.onto(rel.filter(condition)), layout }
    }
}

/// A step's output.
pub struct KeptStream {
    heading: Heading,
    parts: Vec<Kept>,
}

impl KeptStream {
    pub fn read(&self, binder: &Binder) -> Stream {
        Stream { heading: self.heading.clone(), parts: self.parts.iter().map(|part| part.read(binder)).collect() }
    }
}

impl Stream {
    pub fn keep(self, binder: &mut Binder, name: &str) -> KeptStream {
        let several = self.parts.len() > 1;
        let parts = self.parts.into_iter().map(|part| {
            let name = if several { format!("{name}_{}s", part.layout.op) } else { name.into() };
            part.trimmed().keep(binder, &name)
        });
        KeptStream { heading: self.heading, parts: parts.collect() }
    }

    /// The values alone, without their codes.
    pub fn into_relation(self, ids: &Ids) -> Relation {
        let Part { rel, layout } = Merged::new(self.parts, ids).all;
        Relation { rel, fields: layout.fields(&self.heading.names), order: layout.order }
    }

    /// Adds a column that no row gives a value for yet.
    pub fn add_column(&mut self, name: &str, ty: &Type, ids: &Ids) -> usize {
        for part in &mut self.parts {
            let mut added = Additions::new(ids);
            part.layout.cells.push(added.unset_cell(name, ty));
            part.rel = added.onto(part.rel.take());
        }
        self.heading.names.push(name.into());
        self.heading.names.len() - 1
    }
}

impl From<Relation> for Stream {
    fn from(relation: Relation) -> Self {
        let (names, cells) = relation.fields.into_iter().map(|field| (field.name, Cell::new(field.column))).unzip();
        let part = Part { rel: relation.rel, layout: Layout::new(Operation::Normal, cells, relation.order) };
        Self { heading: Heading { names, ..Heading::default() }, parts: vec![part] }
    }
}
