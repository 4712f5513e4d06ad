//! What each column of the target means for its events.

use std::sync::Arc;

use downdraft_dialects::{Function, Type};
use itertools::Itertools;

use super::input::Input;
use super::rows::{Event, largest_first};
use crate::bind::convert::Usage;
use crate::bind::guards::{about_key, key_text};
use crate::bind::query::coerce::cast;
use crate::bind::steps::Members;
use crate::bind::steps::comparison::require_supplied;
use crate::bind::steps::versioning::{Period, Versioning, moment};
use crate::bind::stream::Comparison;
use crate::bind::{Binder, Bound, all};
use crate::catalog::{Filled, Table};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{ColumnName, Events, HistoryPreserving, Retention, TableComparison};
use crate::ir::{Column, Expr, Rel, SortKey};
use crate::name::TableName;

pub const ARRIVAL: Type = Type::TimestampTz(6);

pub struct Feed {
    /// The target as the flow names it, and where.
    pub name: TableName,
    pub span: Span,
    pub comparison: Comparison,
    /// In a history, where it always has a period.
    pub versioning: Option<Versioning>,
    /// `first_valid_from`, in the type of `valid_from`.
    pub first_start: Option<Expr>,
    pub values: Vec<Value>,
    /// How many columns the events table has gained since it was created.
    pub gained_columns: i64,
    /// Set if the input has instants, and `valid_from` local times that the hour that repeats can reorder.
    pub instant_type: Option<Type>,
    pub horizon: Option<Horizon>,
    /// For each entry of `order_by`.
    descending: Vec<bool>,
}

/// A column of the target whose value events remember.
pub struct Value {
    pub position: usize,
    pub role: Role,
    /// Its number among the columns that the events table gained later, from 1.
    pub gained: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A change makes a version.
    Tracked,
    /// A row or a version has the value of its last event.
    Corrected,
    /// All versions have the value of the key's last event.
    Overwritten,
    /// As `Corrected`, but a repeated event may have another value.
    Ignored,
    /// Earlier inputs had it. New events remember the target's value, in case it comes back.
    Withdrawn,
}

/// `remember`.
pub struct Horizon {
    pub retention: Retention,
    pub by: Age,
    /// Earlier times are old.
    start: Expr,
}

/// The time by which an event is old.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    ValidFrom,
    /// The first entry of `order_by` is a time.
    Order,
    Arrival,
}

impl Feed {
    pub fn new(
        binder: &mut Binder,
        events: &Events,
        spec: &TableComparison,
        history: Option<&HistoryPreserving>,
        input: &Input,
    ) -> Bound<Self> {
        let (table, span) = (&input.table, spec.table.span);
        let mut supplied: Vec<_> = input.supplied.iter().map(|(position, _)| *position).collect();
        let versioning = history.map(|history| Versioning::new(binder, history, table)).transpose();
        let generated_key = spec.generated_key.as_ref().map(|name| binder.table_position(table, name)).transpose();
        let ignored = binder.table_positions(table, &spec.ignore);
        let mut supplied_positions = |names: &[ColumnName]| {
            all(names.iter().map(|name| {
                let position = binder.table_position(table, name)?;
                require_supplied(binder, &supplied, position, name).map(|()| position)
            }))
        };
        let keys = supplied_positions(&spec.keys);
        let start = supplied_positions(history.map_or(&[][..], |history| history.valid_from.as_slice()));
        let listed = history.and_then(|history| history.compare.as_ref()).or(spec.compare.as_ref());
        let listed = listed.map(|names| supplied_positions(names)).transpose();
        let (versioning, generated_key, ignored, listed) = (versioning?, generated_key?, ignored?, listed?);
        let (keys, start): (Vec<_>, _) = (keys?.into_iter().unique().collect(), start?.pop());

        let period = versioning.as_ref().and_then(|versioning| versioning.period.as_ref());
        if let Some(period) = period {
            check_history(binder, table, period, generated_key.filter(|key| supplied.contains(key)), span)?;
            supplied.retain(|position| Some(*position) != generated_key);
        }
        let is_value = |position: &&usize| {
            !keys.contains(position)
                && table.columns[**position].filled != Filled::Computed
                && !versioning.as_ref().is_some_and(|versioning| versioning.owns(**position))
        };
        let role = |position: &usize| match &versioning {
            Some(versioning) if versioning.overwritten.contains(position) => Role::Overwritten,
            _ if ignored.contains(position) => Role::Ignored,
            Some(_) if listed.as_ref().is_none_or(|listed| listed.contains(position)) => Role::Tracked,
            _ => Role::Corrected,
        };
        let value = |position: &usize| Value { position: *position, role: role(position), gained: None };
        let values: Vec<_> = supplied.iter().filter(is_value).sorted().map(value).collect();

        let start_type = start.map(|position| &table.columns[position].ty);
        let given_type = start.and_then(|position| input.column_at(position)).map(|column| &column.ty);
        let instant_type = match start_type.zip(given_type) {
            Some((ty @ Type::Timestamp(digits), given)) if binder.zone.converts(given, ty) => {
                Some(Type::TimestampTz(*digits))
            }
            _ => None,
        };
        let first_start = history.and_then(|history| history.first_valid_from.as_ref()).zip(start_type);
        let period = period.map_or_else(Vec::new, |period| vec![period.from, period.to]);
        Ok(Self {
            name: spec.table.value.clone(),
            span,
            first_start: first_start
                .map(|(first, ty)| cast(binder.zone.align(moment(first.0, &Type::Timestamp(6)), ty), ty)),
            instant_type,
            horizon: events.remember.map(|retention| Horizon::new(binder, retention, start_type, input)),
            descending: input.order.iter().map(|key| key.descending).collect(),
            comparison: Comparison {
                table: table.clone(),
                keys,
                generated_key,
                compared: values.iter().map(|value| value.position).collect(),
                supplied,
                filter: None,
                visibility: period.clone(),
                period,
                has_history: history.is_some(),
                members: Members::of(binder, table)?,
            },
            versioning,
            values,
            gained_columns: 0,
        })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.comparison.table
    }

    pub fn period(&self) -> Option<&Period> {
        self.versioning.as_ref()?.period.as_ref()
    }

    /// The position of `valid_from`.
    pub fn time(&self) -> Option<usize> {
        self.period().map(|period| period.from)
    }

    /// The target's columns that an event has: the keys, `valid_from`, and then the values.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let values = self.values.iter().map(|value| value.position);
        self.comparison.keys.iter().copied().chain(self.time()).chain(values)
    }

    /// Splits a column for each of [`Self::positions`] into its three groups.
    pub fn split(&self, cells: Vec<(usize, Column)>) -> (Vec<Column>, Option<Column>, Vec<Column>) {
        let mut columns = cells.into_iter().map(|(_, column)| column);
        let keys = columns.by_ref().take(self.comparison.keys.len()).collect();
        (keys, self.time().and_then(|_| columns.next()), columns.collect())
    }

    /// The values that are written to the target, each with its column among `columns`.
    pub fn written<'a>(&'a self, columns: &'a [Column]) -> impl Iterator<Item = (&'a Value, &'a Column)> {
        self.values.iter().zip(columns).filter(|(value, _)| value.role != Role::Withdrawn)
    }

    /// Converts columns to what the target would store. They may be NULL, as they are in a deletion.
    pub fn in_target_types(&self, binder: &mut Binder, rel: Rel, cells: &mut [(usize, Column)]) -> Bound<Rel> {
        let mut table = Table::clone(self.table());
        table.columns.iter_mut().for_each(|column| column.nullable = true);
        let rel = binder.convert_all(rel, &table, cells, Usage::Compared, self.span)?;
        Ok(binder.check_all(rel, &table, cells))
    }

    /// Join conditions on the keys. NULL matches NULL where the target allows it.
    pub fn same_key(&self, left: &[Column], right: &[Column]) -> Vec<Expr> {
        let pairs = self.comparison.keys.iter().zip(left.iter().zip(right));
        pairs.map(|(position, (left, right))| self.same(*position, left, right)).collect()
    }

    /// Whether two values for a column of the target are the same.
    pub fn same(&self, position: usize, left: &Column, right: &Column) -> Expr {
        let function = if self.table().columns[position].nullable { Function::NotDistinct } else { Function::Eq };
        left.expr().compare(function, right.expr())
    }

    /// The keys among all columns of the target.
    pub fn keys_of(&self, cells: &[Column]) -> Vec<Column> {
        self.comparison.keys.iter().map(|position| cells[*position].clone()).collect()
    }

    /// The reverse of `order_by`. An event without an order is the earliest.
    pub fn latest_first(&self, event: &Event) -> Vec<SortKey> {
        let key = |(column, descending): (_, &bool)| SortKey { descending: !descending, ..largest_first(column) };
        event.order.iter().zip(&self.descending).map(key).collect()
    }

    /// A sentence about a key.
    pub fn about(&self, head: &str, keys: &[Column], tail: Expr) -> Expr {
        let names = self.comparison.keys.iter().map(|position| self.table().columns[*position].name.as_str());
        about_key(head, key_text(names.zip(keys)), [tail])
    }
}

fn check_history(
    binder: &mut Binder,
    table: &Table,
    period: &Period,
    supplied_key: Option<usize>,
    span: Span,
) -> Bound<()> {
    let (from, to) = (&table.columns[period.from], &table.columns[period.to]);
    let (message, help) = match supplied_key.map(|position| &table.columns[position]) {
        _ if from.ty != to.ty => (
            format!(
                "`{}` of {table} is {} and `{}` is {}, but `events` needs one type",
                from.name, from.ty, to.name, to.ty
            ),
            "alter one of them, so that the end of a version tells when the next began",
        ),
        Some(key) if !key.ty.is_number() => (
            format!("the input gives `{}`, but a late event can make a version that no input row stands for", key.name),
            "leave it out in a query, and give the column a default",
        ),
        _ => return Ok(()),
    };
    Err(binder.report(Diagnostic::new(Code::InvalidStep, span, message).help(help)))
}

impl Value {
    /// Whether an event has nothing to say about this column, because the events table gained it later.
    pub fn is_unknown(&self, known: &Column) -> Expr {
        self.gained.map_or(Expr::boolean(false), |number| known.expr().compare(Function::Lt, Expr::integer(number)))
    }
}

impl Horizon {
    fn new(binder: &mut Binder, retention: Retention, valid_from: Option<&Type>, input: &Input) -> Self {
        let first = &input.order[0];
        let (by, ty) = match valid_from {
            Some(ty) => (Age::ValidFrom, ty),
            None if !first.descending && (first.value.ty.is_timestamp() || first.value.ty == Type::Date) => {
                (Age::Order, &first.value.ty)
            }
            None => (Age::Arrival, &ARRIVAL),
        };
        let now = binder.clock_as(if matches!(ty, Type::TimestampTz(_)) { &ARRIVAL } else { &Type::Timestamp(6) });
        let operands = vec![now.clone(), Expr::integer(-retention.microseconds())];
        let start = Expr::call(Function::AddMicroseconds, operands, now.ty);
        // A date on which the horizon falls is still within it.
        Self { retention, by, start: if *ty == Type::Date { cast(start, ty) } else { start } }
    }

    pub fn time_of<'e>(&self, event: &'e Event) -> &'e Column {
        match (self.by, &event.time) {
            (Age::ValidFrom, Some(time)) => time,
            (Age::Order, _) => &event.order[0],
            _ => &event.arrived,
        }
    }

    pub fn is_old(&self, event: &Event) -> Expr {
        let time = self.time_of(event);
        let start =
            if self.start.ty.is_like(&time.ty) { self.start.clone() } else { cast(self.start.clone(), &time.ty) };
        time.expr().compare(Function::Lt, start)
    }
}
