//! The columns in which a table keeps its history, and what they hold in current and in closed versions.

use chrono::{NaiveDate, NaiveDateTime};
use downdraft_dialects::{Function, Type, Value};

use crate::bind::query::coerce::cast;
use crate::bind::stream::{Additions, Cell};
use crate::bind::time::Zone;
use crate::bind::{Binder, Bound};
use crate::catalog::Table;
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{Close, ColumnName, CurrentFlag, HistoryPreserving, OpenEnd, Spanned};
use crate::ir::{Column, Expr};

pub const OPEN_END: NaiveDateTime = NaiveDate::from_ymd_opt(9999, 12, 31).unwrap().and_hms_opt(0, 0, 0).unwrap();
/// Where a stub or an unknown member begins.
pub const EARLIEST: NaiveDateTime = NaiveDate::from_ymd_opt(1900, 1, 1).unwrap().and_hms_opt(0, 0, 0).unwrap();

/// Each `usize` is a position in the table.
pub struct Versioning {
    pub period: Option<Period>,
    flag: Option<Flag>,
    pub overwritten: Vec<usize>,
}

pub struct Period {
    pub from: usize,
    pub to: usize,
    open_end: Expr,
    close: Close,
    zone: Zone,
    from_is_nullable: bool,
    to_is_nullable: bool,
}

pub struct Flag {
    pub position: usize,
    pub set: Expr,
    pub reset: Expr,
}

impl Versioning {
    pub fn new(binder: &mut Binder, spec: &HistoryPreserving, table: &Table) -> Bound<Self> {
        let period = spec
            .valid_from
            .as_ref()
            .zip(spec.valid_to.as_ref())
            .map(|(from, to)| Period::new(binder, spec, table, from, to));
        let flag = spec.current_flag.as_ref().map(|flag| Flag::new(binder, flag, table));
        let overwritten = binder.table_positions(table, &spec.overwrite);
        Ok(Self { period: period.transpose()?, flag: flag.transpose()?, overwritten: overwritten? })
    }

    pub fn owns(&self, position: usize) -> bool {
        self.period.as_ref().is_some_and(|period| [period.from, period.to].contains(&position))
            || self.flag.as_ref().is_some_and(|flag| flag.position == position)
    }

    /// Whether a table row is the current version: by its flag if there is one, else by its open end.
    pub fn is_current(&self, row: &[Column]) -> Expr {
        match (&self.flag, &self.period) {
            (Some(flag), _) => flag.is_set(&row[flag.position]),
            (None, Some(period)) => period.is_open(&row[period.to]),
            (None, None) => Expr::boolean(true),
        }
    }

    /// Whether a table row has an open end, in the target's spelling or a stub's.
    pub fn never_ends(&self, row: &[Column]) -> Expr {
        let Some(period) = &self.period else { return Expr::boolean(true) };
        let end = &row[period.to];
        let is_null = period.open_end.as_literal().is_some_and(Value::is_null);
        let of_stub = is_null.then(|| end.expr().compare(Function::GtEq, moment(OPEN_END, &end.ty)));
        Expr::any([period.is_open(end)].into_iter().chain(of_stub))
    }

    /// Makes a row that [`Versioning::never_ends`] a current version, and changes no more than that takes.
    pub fn make_current(&self, cells: &mut [Cell], added: &mut Additions) {
        if let Some(flag) = &self.flag {
            added.set(&mut cells[flag.position], flag.set.clone());
        }
        if let Some(period) = self.period.as_ref().filter(|own| own.open_end.as_literal().is_some_and(Value::is_null)) {
            added.set(&mut cells[period.to], period.open_end.clone());
        }
    }

    /// The history columns of a row that always held and still does.
    pub fn for_all_time(self, table: &Table) -> Vec<(usize, Expr)> {
        let ends = |own: Period| [(own.from, moment(EARLIEST, &table.columns[own.from].ty)), (own.to, own.open_end)];
        self.period.into_iter().flat_map(ends).chain(self.flag.map(|flag| (flag.position, flag.set))).collect()
    }

    /// Sets `valid_to` and the flag: closed at `next_start` where `closed` is true, and current elsewhere.
    pub fn end(&self, cells: &mut [Cell], added: &mut Additions, closed: Expr, next_start: Option<Expr>) {
        if let Some(period) = &self.period {
            let end = next_start.map(|start| (closed.clone(), period.end_before(start)));
            added.set(&mut cells[period.to], Expr::case(end, period.open_end.clone(), period.open_end.ty.clone()));
        }
        if let Some(flag) = &self.flag {
            added.set(
                &mut cells[flag.position],
                Expr::case([(closed, flag.reset.clone())], flag.set.clone(), flag.set.ty.clone()),
            );
        }
    }
}

impl Period {
    fn new(
        binder: &mut Binder,
        spec: &HistoryPreserving,
        table: &Table,
        from: &ColumnName,
        to: &ColumnName,
    ) -> Bound<Self> {
        let mut moment_column = |name: &ColumnName| {
            let position = binder.table_position(table, name)?;
            let ty = &table.columns[position].ty;
            if *ty == Type::Date || ty.is_timestamp() {
                return Ok(position);
            }
            let message =
                format!("`{name}` of {table} is {ty}, but a version begins and ends at a date or a timestamp");
            Err(binder.report(Diagnostic::new(Code::InvalidStep, name.span, message)))
        };
        let (from, to) = (moment_column(from), moment_column(to));
        let (from, to) = (from?, to?);
        let ty = &table.columns[to].ty;
        let open_end = match &spec.open_end {
            OpenEnd::Default => moment(OPEN_END, ty),
            OpenEnd::At(end) => moment(end.0, ty),
            OpenEnd::Null => Expr::null(ty.clone()),
        };
        let (from_is_nullable, to_is_nullable) = (table.columns[from].nullable, table.columns[to].nullable);
        Ok(Self { from, to, open_end, close: spec.close, zone: binder.zone, from_is_nullable, to_is_nullable })
    }

    /// NULL, and any time from the open end on, count as open: tables from other tools have both.
    fn is_open(&self, end: &Column) -> Expr {
        if self.open_end.as_literal().is_some_and(Value::is_null) {
            return end.expr().is_null();
        }
        let reaches = end.expr().compare(Function::GtEq, self.open_end.clone());
        Expr::any([reaches].into_iter().chain(self.to_is_nullable.then(|| end.expr().is_null())))
    }

    /// The end of a closed version, and NULL for an open one.
    ///
    /// As a filter, `is_open` would be estimated from statistics, which lack the versions that were closed since. The
    /// database would expect one row, and compare each with every change.
    pub fn end_if_closed(&self, end: &Column) -> Expr {
        let is_closed = match self.open_end.as_literal() {
            Some(Value::Null) => end.expr().is_null().negated(),
            _ => end.expr().compare(Function::Lt, self.open_end.clone()),
        };
        Expr::case([(is_closed, end.expr())], Expr::null(end.ty.clone()), end.ty.clone())
    }

    /// Where a version ends if the next begins at `start`.
    pub fn end_before(&self, start: Expr) -> Expr {
        let start = cast(self.zone.align(start, &self.open_end.ty), &self.open_end.ty);
        match self.close {
            Close::Same => start,
            Close::DayBefore => Expr::call(Function::AddDays, vec![start, Expr::integer(-1)], self.open_end.ty.clone()),
        }
    }

    /// Where the next version may begin if one ends at `end`.
    pub fn start_after(&self, end: Expr) -> Expr {
        match self.close {
            Close::Same => end,
            Close::DayBefore => Expr::call(Function::AddDays, vec![end, Expr::integer(1)], self.open_end.ty.clone()),
        }
    }

    /// Whether a change at `start` falls on the very beginning of a version. Never NULL.
    pub fn begins_at(&self, version_start: Expr, start: Expr) -> Expr {
        version_start.compare(if self.from_is_nullable { Function::NotDistinct } else { Function::Eq }, start)
    }
}

pub fn moment(value: NaiveDateTime, ty: &Type) -> Expr {
    cast(Expr::literal(Value::Timestamp(value), Type::Timestamp(6)), ty)
}

impl Flag {
    /// A flag with the usual values for its column's type.
    pub fn named(binder: &mut Binder, name: &ColumnName, table: &Table) -> Bound<Self> {
        let ty = &table.columns[binder.table_position(table, name)?].ty;
        if !(*ty == Type::Boolean || ty.is_text() || ty.is_number()) {
            let message = format!("`{name}` of {table} is {ty}, but a flag is a boolean, a number or a text");
            return Err(binder.report(Diagnostic::new(Code::TypeMismatch, name.span, message)));
        }
        Self::new(binder, &CurrentFlag { column: name.clone(), set: None, reset: None }, table)
    }

    pub fn is_set(&self, value: &Column) -> Expr {
        if self.set == Expr::boolean(true) {
            value.expr()
        } else {
            value.expr().compare(Function::Eq, self.set.clone())
        }
    }

    fn new(binder: &mut Binder, spec: &CurrentFlag, table: &Table) -> Bound<Self> {
        let position = binder.table_position(table, &spec.column)?;
        let ty = &table.columns[position].ty;
        let (set, reset) = if ty.is_text() { ("Y", "N") } else { ("1", "0") };
        let mut value = |given: &Option<Spanned<String>>, default| {
            let (text, span) = given.as_ref().map_or((default, spec.column.span), |given| (given.as_str(), given.span));
            let parsed = Value::parse(text, ty).map(|value| Expr::literal(value, ty.clone()));
            parsed.ok_or_else(|| {
                let mistake = Diagnostic::new(
                    Code::InvalidValue,
                    span,
                    format!("`{}` of {table} is {ty}, and cannot hold `{text}`", spec.column),
                );
                binder.report(mistake.help("give `set` and `reset` values of that type"))
            })
        };
        let (set, reset) = (value(&spec.set, set), value(&spec.reset, reset));
        let (set, reset) = (set?, reset?);
        if set == reset {
            return Err(binder.report(Diagnostic::new(
                Code::InvalidStep,
                spec.column.span,
                "the flag's `set` and `reset` values are the same",
            )));
        }
        Ok(Self { position, set, reset })
    }
}
