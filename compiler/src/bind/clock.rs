//! The run's one clock reading, as flows see it.
//!
//! `current_timestamp` shows the project's zone, while a `timestamp` counts as UTC when it becomes a `timestamptz`.
//! That conversion may be many steps later, so the times that come from the clock are followed through the program.

use downdraft_dialects::{Function, Type, Value};
use rustc_hash::FxHashSet;

use super::Binder;
use super::query::coerce::cast;
use crate::ir::{Column, Expr, ExprKind, Op, Rel, SharedId, Sink, Subquery, Write};
use crate::options::Clock;

const READING: Type = Type::Timestamp(6);

impl Binder<'_> {
    /// The reading, as a `timestamp` in the project's zone.
    pub fn clock(&mut self) -> Expr {
        match &self.options.clock {
            Clock::Fixed { local, .. } => Expr::literal(Value::Timestamp(*local), READING),
            Clock::ReadByScript { zone } => self.script_clock(zone),
        }
    }

    /// The reading as a value of a date or timestamp type. A `timestamptz` gets the instant.
    pub(super) fn clock_as(&mut self, ty: &Type) -> Expr {
        let reading = if matches!(ty, Type::TimestampTz(_)) { self.utc_clock() } else { self.clock() };
        cast(reading, ty)
    }

    /// Outside UTC the reading is wrapped, so that it differs from a literal of the same value until binding ends.
    pub fn current_timestamp(&mut self) -> Expr {
        let is_utc = match &self.options.clock {
            Clock::Fixed { local, utc } => local == utc,
            Clock::ReadByScript { zone } => zone == "UTC",
        };
        let reading = self.clock();
        if is_utc {
            return reading;
        }
        self.local_timestamp.insert(Expr::call(Function::Relabel, vec![reading], READING)).clone()
    }

    /// Takes the zone's offset off each time from the clock that becomes a `timestamptz`.
    pub(super) fn keep_instants(&mut self) {
        let Some(wrapped) = self.local_timestamp.take() else { return };
        let to_utc = match &self.options.clock {
            Clock::Fixed { local, utc } => Expr::integer((*utc - *local).num_seconds() * 1_000_000),
            Clock::ReadByScript { .. } => {
                Expr::call(Function::MicrosecondsBetween, vec![self.utc_clock(), self.clock()], Type::BigInt)
            }
        };
        let mut local = LocalTimes { wrapped, to_utc, columns: FxHashSet::default(), scalars: FxHashSet::default() };
        // While binding, a shared relation comes after those that it reads.
        for (id, shared) in &mut self.program.shared {
            local.tree(&mut shared.rel);
            local.scalars.extend(local.is_result(&shared.rel).then_some(*id));
        }
        self.program.guards.iter_mut().for_each(|guard| local.tree(&mut guard.rel));
        for sink in &mut self.program.sinks {
            sink.trees_mut().into_iter().for_each(|tree| local.tree(tree));
            let Sink::Load(load) = sink else { continue };
            for write in &mut load.writes {
                if let Write::Clear { condition, .. } = write {
                    local.expr(condition);
                }
            }
        }
    }

    fn utc_clock(&mut self) -> Expr {
        match &self.options.clock {
            Clock::Fixed { utc, .. } => Expr::literal(Value::Timestamp(*utc), READING),
            Clock::ReadByScript { .. } => self.script_clock("UTC"),
        }
    }

    fn script_clock(&mut self, zone: &str) -> Expr {
        let reading = self.script_clock.entry(zone.into()).or_insert_with(|| {
            let now = Expr::call(Function::Now, vec![Expr::text(zone)], READING);
            let column = self.program.ids.column("as_of", READING);
            self.program.scalar("run_clock", Rel::unit(self.step).project(vec![(column, now)]))
        });
        reading.clone()
    }
}

/// The timestamps that are computed from the clock, and from no other.
struct LocalTimes {
    wrapped: Expr,
    /// In microseconds.
    to_utc: Expr,
    columns: FxHashSet<Column>,
    scalars: FxHashSet<SharedId>,
}

impl LocalTimes {
    fn tree(&mut self, tree: &mut Rel) {
        tree.rewrite(&mut |rel| self.node(rel));
    }

    fn is_result(&self, rel: &Rel) -> bool {
        rel.columns().first().is_some_and(|column| self.columns.contains(column))
    }

    fn node(&mut self, rel: &mut Rel) {
        let mut made = Vec::new();
        match &mut *rel.op {
            Op::Project { columns, .. } => {
                made.extend(columns.iter_mut().map(|(column, expr)| (column.clone(), self.expr(expr))));
            }
            Op::Aggregate { calls, .. } => {
                made.extend(calls.iter_mut().map(|(column, call)| (column.clone(), self.all(&mut call.args))));
            }
            Op::Window { calls, .. } => {
                made.extend(calls.iter_mut().map(|(column, call)| (column.clone(), self.all(&mut call.args))));
            }
            Op::Get { columns, .. } => {
                made.extend(columns.iter().map(|(column, own)| (column.clone(), self.columns.contains(own))));
            }
            Op::Union { columns, inputs } => {
                let is_local = |place: usize| inputs.iter().all(|(_, filling)| self.columns.contains(&filling[place]));
                made.extend(columns.iter().enumerate().map(|(place, column)| (column.clone(), is_local(place))));
            }
            _ => {
                self.all(rel.expressions_mut());
            }
        }
        let local = made.into_iter().filter(|(column, is_local)| *is_local && matches!(column.ty, Type::Timestamp(_)));
        self.columns.extend(local.map(|(column, _)| column));
    }

    /// Mends the conversions in an expression, and says whether it is a local time itself.
    fn expr(&mut self, expr: &mut Expr) -> bool {
        if *expr == self.wrapped {
            *expr = expr.operands()[0].clone();
            return true;
        }
        let has_local_operands = self.all(expr.operands_mut());
        let is_local = match &mut expr.kind {
            ExprKind::Column(column) => self.columns.contains(column),
            ExprKind::Scalar(shared) => self.scalars.contains(shared),
            ExprKind::Subquery(subquery) => {
                let (Subquery::Scalar(rel) | Subquery::Exists(rel) | Subquery::In(_, rel)) = &mut **subquery;
                self.tree(rel);
                self.is_result(rel)
            }
            ExprKind::Call(Function::Cast, args) if has_local_operands && matches!(expr.ty, Type::TimestampTz(_)) => {
                args[0] = Expr::call(Function::AddMicroseconds, vec![args[0].clone(), self.to_utc.clone()], READING);
                false
            }
            _ => has_local_operands,
        };
        is_local && matches!(expr.ty, Type::Timestamp(_))
    }

    /// Mends each, and says whether there are timestamps among them, all of them local.
    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> bool {
        let (mut has_local, mut has_other) = (false, false);
        for expr in exprs {
            let is_local = self.expr(expr);
            let has_value = !expr.as_literal().is_some_and(Value::is_null) && !matches!(expr.kind, ExprKind::Fail(_));
            has_local |= is_local;
            has_other |= !is_local && has_value && matches!(expr.ty, Type::Timestamp(_));
        }
        has_local && !has_other
    }
}
