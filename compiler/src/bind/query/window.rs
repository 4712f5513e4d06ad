//! Window functions. Each becomes a column of the query that it stands in.

use downdraft_dialects::{Frame, FrameBound, FrameUnit, Function, Type, WindowFunction as W};
use sqlparser::ast::{self, WindowFrameBound};

use super::scope::Clause;
use super::select::Precomputed;
use super::statement::Ordering;
use super::{Translator, Typed, aggregate, all, call, functions, interval, misfit, operand, unsupported};
use crate::bind::Bound;
use crate::ir::{Column, Expr, Rel, WindowCall};
use crate::syntax::names::name;

/// Each with the least and the most arguments that it takes.
const FUNCTIONS: [(&str, W, usize, usize); 11] = [
    ("row_number", W::RowNumber, 0, 0),
    ("rank", W::Rank, 0, 0),
    ("dense_rank", W::DenseRank, 0, 0),
    ("percent_rank", W::PercentRank, 0, 0),
    ("cume_dist", W::CumeDist, 0, 0),
    ("ntile", W::Ntile, 1, 1),
    ("lag", W::Lag, 1, 3),
    ("lead", W::Lead, 1, 3),
    ("first_value", W::FirstValue, 1, 1),
    ("last_value", W::LastValue, 1, 1),
    ("nth_value", W::NthValue, 2, 2),
];

pub(super) fn names<'n>() -> impl Iterator<Item = &'n str> {
    FUNCTIONS.iter().map(|(name, ..)| *name)
}

pub(super) fn function(name: &str) -> Option<(W, usize, usize)> {
    FUNCTIONS.iter().find(|(known, ..)| *known == name).map(|(_, function, least, most)| (*function, *least, *most))
}

pub(super) struct Window {
    column: Column,
    function: W,
    args: Vec<Expr>,
    over: Over,
}

#[derive(Clone, PartialEq)]
struct Over {
    partition: Vec<Expr>,
    order: Vec<Ordering>,
    frame: Frame,
}

impl Window {
    pub fn new(column: Column, function: W, args: Vec<Expr>, partition: Vec<Expr>, order: Vec<Ordering>) -> Self {
        Self { column, function, args, over: Over { partition, order, frame: Frame::DEFAULT } }
    }

    /// Numbers the rows of each partition.
    pub fn row_number(column: Column, partition: Vec<Expr>, order: Vec<Ordering>) -> Self {
        Self::new(column, W::RowNumber, Vec::new(), partition, order)
    }

    pub fn within_groups(mut self, groups: &[Column]) -> Self {
        self.over.partition.splice(..0, groups.iter().map(Column::expr));
        self
    }

    pub fn column(&self) -> &Column {
        &self.column
    }

    /// Without an ORDER BY, `row_number`, `ntile`, `lag` and `lead` follow the input's order.
    pub fn order_by_default(&mut self, inherited: &[Ordering]) {
        if self.over.order.is_empty() && matches!(self.function, W::RowNumber | W::Ntile | W::Lag | W::Lead) {
            self.over.order = inherited.to_vec();
        }
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.over.order.iter_mut().map(|key| &mut key.expr);
        self.args.iter_mut().chain(&mut self.over.partition).chain(order)
    }
}

fn typed(function: W, mut args: Vec<Expr>) -> Typed<(W, Vec<Expr>, Type)> {
    let positive = |count: Expr, what: &str| match operand::constant_integer(count, what)? {
        count @ 1.. => Ok(Expr::integer(count)),
        _ => Err(misfit(format!("{what} must be at least 1"))),
    };
    Ok(match function {
        W::PercentRank | W::CumeDist => (function, args, Type::Double),
        W::Ntile => (function, vec![positive(args.remove(0), "the number of buckets")?], Type::BigInt),
        W::Lag | W::Lead if args.len() > 1 => {
            let offset = operand::constant_integer(args.remove(1), "the offset")?;
            let (mut args, ty) = operand::unify(args)?;
            args.insert(1, Expr::integer(offset.saturating_abs()));
            (if (function == W::Lag) == (offset >= 0) { W::Lag } else { W::Lead }, args, ty)
        }
        W::Lag | W::Lead | W::FirstValue | W::LastValue | W::NthValue => {
            let place = args.drain(1..).map(|place| positive(place, "the place")).collect::<Typed<Vec<_>>>()?;
            let ty = args[0].ty.clone();
            (function, [args, place].concat(), ty)
        }
        _ => (function, args, Type::BigInt),
    })
}

impl Translator<'_, '_> {
    pub(super) fn window_call(&mut self, name: &str, call: &ast::Function, over: &ast::WindowType) -> Bound<Expr> {
        let clause = self.level().clause;
        if clause != Clause::Select {
            let mistake = misfit(format!("a window function is not allowed in {}", clause.description()));
            return self.at(call, Err(mistake.help("compute it in a subquery or an earlier step")));
        }
        if !matches!(aggregate::modifiers(call), (false, [])) {
            return self.at(call, Err(unsupported("DISTINCT or ORDER BY in the arguments of a window function")));
        }
        let over = self.in_clause(Clause::InWindow, |this| this.over(call, over));
        if let Some(function) = aggregate::function(name) {
            let (args, over) = (self.in_clause(Clause::InWindow, |this| this.aggregate_arguments(name, call))?, over?);
            let outcome = aggregate::typed(function, args, &mut |function, args, ty| {
                self.register_window(name, W::Aggregate(function), args, ty, over.clone())
            });
            return self.at(call, outcome.and_then(|value| aggregate::finished(name, value)));
        }
        let (function, least, most) = function(name).expect("the caller looked it up");
        let nodes = self.at(call, call::plain_arguments(call))?;
        self.at(call, functions::require_count(name, nodes.len(), least, Some(most)))?;
        if call.filter.is_some() {
            return self.at(call, Err(misfit("only an aggregate takes FILTER")));
        }
        let args = self.in_clause(Clause::InWindow, |this| this.exprs(nodes))?;
        let ((function, args, ty), mut over) = (self.at(call, typed(function, args))?, over?);
        if !matches!(function, W::FirstValue | W::LastValue | W::NthValue) {
            over.frame = Frame::DEFAULT;
        }
        Ok(self.register_window(name, function, args, ty, over))
    }

    fn register_window(&mut self, name: &str, function: W, args: Vec<Expr>, ty: Type, over: Over) -> Expr {
        let same = |old: &&Window| (old.function, &old.args, &old.over) == (function, &args, &over);
        if let Some(old) = self.level().windows.iter().find(same) {
            return old.column.expr();
        }
        let column = self.column(name, ty);
        let is_whole_numeric = match function {
            W::Aggregate(function) => self.gives_whole_numeric(function, &args),
            _ => args.first().is_some_and(|value| self.is_whole_numeric(value)),
        };
        if is_whole_numeric {
            self.whole_numerics.insert(column.clone());
        }
        let mut window = Window { column: column.clone(), function, args, over };
        window.expressions_mut().for_each(|expr| *expr = self.repeated(expr));
        self.level().windows.push(window);
        column.expr()
    }

    fn over(&mut self, call: &ast::Function, over: &ast::WindowType) -> Bound<Over> {
        let defined = self.level().named_windows.len();
        let spec = match over {
            ast::WindowType::NamedWindow(ident) => self.named_window(ident, defined)?,
            ast::WindowType::WindowSpec(spec) => self.inherit(spec, defined)?,
        };
        let partition = all(spec.partition_by.iter().map(|node| self.key(node)));
        let order = all(spec.order_by.iter().map(|key| self.ordering(key)));
        let mut over = Over { partition: partition?, order: order?, frame: Frame::DEFAULT };
        if let Some(frame) = &spec.window_frame {
            over.frame = self.frame(call, frame, &mut over.order)?;
        }
        Ok(over)
    }

    /// One of the first `defined` windows, since each may build only on those before it.
    fn named_window(&mut self, ident: &ast::Ident, defined: usize) -> Bound<ast::WindowSpec> {
        let windows = &self.level().named_windows[..defined];
        let names = || windows.iter().map(|window| window.0.value.as_str());
        let found = name(ident).find(names()).map(|position| (position, windows[position].1.clone()));
        let unknown = misfit(format!("there is no window `{}`", ident.value)).suggest(&ident.value, names());
        match found.map_err(|_| self.report(ident.span, unknown))? {
            (position, ast::NamedWindowExpr::NamedWindow(other)) => self.named_window(&other, position),
            (position, ast::NamedWindowExpr::WindowSpec(spec)) => self.inherit(&spec, position),
        }
    }

    fn inherit(&mut self, spec: &ast::WindowSpec, defined: usize) -> Bound<ast::WindowSpec> {
        let Some(ident) = &spec.window_name else { return Ok(spec.clone()) };
        let mut base = self.named_window(ident, defined)?;
        if !spec.partition_by.is_empty() || !(spec.order_by.is_empty() || base.order_by.is_empty()) {
            return Err(
                self.report(ident.span, misfit("a window that builds on another keeps its PARTITION BY and ORDER BY"))
            );
        }
        base.order_by.extend(spec.order_by.iter().cloned());
        base.window_frame = spec.window_frame.clone().or(base.window_frame);
        Ok(base)
    }

    fn frame(&mut self, call: &ast::Function, frame: &ast::WindowFrame, order: &mut [Ordering]) -> Bound<Frame> {
        let unit = match frame.units {
            ast::WindowFrameUnits::Rows => FrameUnit::Rows,
            ast::WindowFrameUnits::Range => FrameUnit::Range,
            ast::WindowFrameUnits::Groups => FrameUnit::Groups,
        };
        let bounds = [&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow)];
        let rank = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(distance) => usize::from(distance.is_some()),
            WindowFrameBound::CurrentRow => 2,
            WindowFrameBound::Following(distance) => 3 + usize::from(distance.is_none()),
        };
        let [first, last] = bounds.map(rank);
        if first > last || first == 4 || last == 0 {
            return self.at(call, Err(misfit("this frame ends before it starts")));
        }
        let by_value = unit == FrameUnit::Range && (first % 2 == 1 || last % 2 == 1);
        let in_time = match order {
            [key] if by_value => self.at(call, measurable(&mut key.expr))?,
            _ if by_value => return self.at(call, Err(misfit("RANGE with a distance needs exactly one ORDER BY key"))),
            [] if unit == FrameUnit::Groups => return self.at(call, Err(misfit("GROUPS needs an ORDER BY"))),
            _ => false,
        };
        let [start, end] = bounds.map(|bound| match bound {
            WindowFrameBound::CurrentRow => Ok(FrameBound::CurrentRow),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => Ok(FrameBound::Unbounded),
            WindowFrameBound::Preceding(Some(node)) => self.distance(node, in_time).map(FrameBound::Preceding),
            WindowFrameBound::Following(Some(node)) => self.distance(node, in_time).map(FrameBound::Following),
        });
        Ok(Frame { unit, start: start?, end: end? })
    }

    fn distance(&mut self, node: &ast::Expr, in_time: bool) -> Bound<u64> {
        if in_time != interval::is_interval(node) {
            let wanted = if in_time { "an interval, since the window is ordered by time" } else { "a number" };
            return self.at(node, Err(misfit(format!("this distance must be {wanted}"))));
        }
        let distance = if in_time { self.duration(node) } else { self.expr(node) }?;
        let distance = operand::constant_integer(distance, "the distance")
            .and_then(|distance| u64::try_from(distance).map_err(|_| misfit("the distance cannot be negative")));
        self.at(node, distance)
    }

    /// Adds the windows' columns to the rows.
    pub(super) fn apply_windows(&self, rel: Rel, windows: Vec<Window>) -> Rel {
        let mut keys = Precomputed::over(&rel, &self.binder.program.ids);
        let calls = windows.into_iter().map(|Window { column, function, args, over }| {
            let partition = over.partition.into_iter().map(|expr| keys.column(expr, "partition")).collect();
            (column, WindowCall { function, args, partition, order: keys.sort_keys(over.order), frame: over.frame })
        });
        let calls = calls.collect();
        keys.apply(rel).window(calls)
    }
}

/// Converts a sort key to a number, for RANGE with an offset. Returns true if it was a time, now in microseconds.
fn measurable(key: &mut Expr) -> Typed<bool> {
    if key.ty.is_number() {
        *key = super::arithmetic::computable(key.clone())?.0;
        return Ok(false);
    }
    *key = match functions::epoch() {
        epoch if key.ty == Type::Date => {
            let days = Expr::call(
                Function::DaysBetween,
                vec![key.clone(), super::coerce::cast(epoch, &Type::Date)],
                Type::BigInt,
            );
            super::arithmetic::binary(Function::Multiply, days, Expr::integer(interval::MICROS_PER_DAY))?
        }
        epoch => interval::microseconds_between(key.clone(), epoch)?,
    };
    Ok(true)
}
