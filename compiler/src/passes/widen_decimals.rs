//! Lets decimals have any number of digits on their way, as they do in PostgreSQL.
//!
//! A result that may pass 38 digits becomes a `numeric` with the same places, and so does what is computed from it. Only
//! the engine computes with those, and slowly, so this is for a flow that has overflowed.

use std::collections::HashMap;

use downdraft_dialects::{AggregateFunction, FrameBound, FrameUnit, Function, MAX_PRECISION, Type, WindowFunction};

use crate::ir::{Column, Expr, ExprKind, Ids, Op, Program, Rel, SharedId, WindowCall};

pub fn widen_decimals(program: &mut Program) {
    let waiting = program.shared.iter_mut().map(|(id, shared)| (*id, (shared.rel.take(), shared.transfer.is_some())));
    let waiting = waiting.collect();
    let mut widener = Widener { ids: program.ids.clone(), waiting, done: HashMap::new() };
    for id in program.shared.keys() {
        widener.shared(*id);
    }
    let guards = program.guards.iter_mut().map(|guard| &mut guard.rel);
    for tree in guards.chain(program.sinks.iter_mut().flat_map(|sink| sink.trees_mut())) {
        let mut wide = widener.rel(tree);
        narrow(tree, &mut wide, |_| true);
    }
    for (id, (rel, _)) in widener.done {
        program.shared.get_mut(&id).expect("it was taken from there").rel = rel;
    }
}

/// For columns that a tree had, the `numeric` ones that it now has instead.
type Wide = HashMap<Column, Column>;

struct Widener {
    ids: Ids,
    /// Each with whether it is a transfer, whose table or file keeps the declared types.
    waiting: HashMap<SharedId, (Rel, bool)>,
    done: HashMap<SharedId, (Rel, Wide)>,
}

impl Widener {
    fn shared(&mut self, id: SharedId) -> &Wide {
        if let Some((mut rel, is_transfer)) = self.waiting.remove(&id) {
            let mut wide = self.rel(&mut rel);
            narrow(&mut rel, &mut wide, |_| is_transfer);
            self.done.insert(id, (rel, wide));
        }
        &self.done[&id].1
    }

    fn rel(&mut self, rel: &mut Rel) -> Wide {
        let (had, mut wide) = (rel.columns(), Wide::new());
        let needs_decimals = needing_decimals(&rel.op);
        for input in rel.inputs_mut() {
            let mut own = self.rel(input);
            narrow(input, &mut own, &needs_decimals);
            wide.extend(own);
        }
        rel.expressions_mut().into_iter().for_each(|expr| self.expr(expr, &wide));
        let ids = self.ids.clone();
        let numeric_like = |column: &Column| ids.column(column.name.clone(), Type::Numeric);
        let mut grown = Vec::new();
        match &mut *rel.op {
            Op::Get { shared, columns } => {
                let in_shared = self.shared(*shared);
                for (column, own) in columns {
                    if let Some(new) = in_shared.get(own) {
                        *own = new.clone();
                        grown.push(column.clone());
                    }
                }
            }
            Op::Project { columns, .. } => {
                grown.extend(columns.iter().filter(|(_, expr)| is_numeric(expr)).map(|(column, _)| column.clone()));
            }
            Op::Aggregate { calls, .. } => {
                for (column, call) in calls {
                    let is_sum = call.function == AggregateFunction::Sum;
                    grown.extend(widen_operands(&mut call.args, is_sum).then(|| column.clone()));
                }
            }
            Op::Window { calls, .. } => {
                for (column, call) in calls {
                    let is_sum = call.function == WindowFunction::Aggregate(AggregateFunction::Sum);
                    grown.extend(widen_operands(&mut call.args, is_sum).then(|| column.clone()));
                }
            }
            Op::Union { columns, inputs } => {
                for (position, column) in columns.iter().enumerate() {
                    if inputs.iter().any(|(_, filling)| wide.contains_key(&filling[position])) {
                        for (input, filling) in inputs.iter_mut().filter(|(_, own)| !wide.contains_key(&own[position]))
                        {
                            let new = numeric_like(column);
                            let own = std::mem::replace(&mut filling[position], new.clone());
                            *input = input.take().extend([(new, numeric(own.expr()))]);
                        }
                        grown.push(column.clone());
                    }
                }
            }
            _ => {}
        }
        for column in grown.into_iter().filter(|column| is_decimal(&column.ty)) {
            wide.entry(column).or_insert_with_key(numeric_like);
        }
        for column in rel.columns_mut() {
            *column = wide.get(column).unwrap_or(column).clone();
        }
        wide.retain(|column, _| had.contains(column));
        wide
    }

    fn expr(&mut self, expr: &mut Expr, wide: &Wide) {
        use Function::*;
        let declared = expr.operands().first().map(|first| first.ty.clone());
        expr.operands_mut().into_iter().for_each(|operand| self.expr(operand, wide));
        let has_grown = match &mut expr.kind {
            ExprKind::Column(column) => wide.get(column).map(|new| *column = new.clone()).is_some(),
            ExprKind::Scalar(shared) => !self.shared(*shared).is_empty(),
            ExprKind::Store(store) => {
                if let Some(ty) = declared.filter(|ty| *ty != store.value.ty) {
                    store.value = Expr::call(Cast, vec![store.value.clone()], ty);
                }
                false
            }
            ExprKind::Call(function @ (Cast | TryCast), operands) => {
                let adds_room = declared.is_some_and(|from| is_decimal(&from) && holds(&expr.ty, &from));
                let stays_wide = adds_room && is_numeric(&operands[0]);
                if stays_wide {
                    *function = Round;
                    operands.push(places(&expr.ty));
                }
                stays_wide
            }
            ExprKind::Call(function, operands) => {
                let is_full = matches!(expr.ty, Type::Decimal { precision: MAX_PRECISION, .. });
                let may_overflow = is_full && matches!(function, Add | Subtract | Multiply | Divide | Round);
                let has_grown = widen_operands(operands.iter_mut(), may_overflow);
                if has_grown && *function == Divide {
                    operands.push(places(&expr.ty));
                }
                has_grown
            }
            ExprKind::Case { branches, otherwise } => {
                widen_operands(branches.iter_mut().map(|(_, value)| value).chain([&mut **otherwise]), false)
            }
            ExprKind::Literal(_) | ExprKind::Fail(_) | ExprKind::Subquery(_) => false,
            ExprKind::Native(..) | ExprKind::Let(_) | ExprKind::Variable(_) => false,
        };
        if has_grown && is_decimal(&expr.ty) {
            expr.ty = Type::Numeric;
        }
    }
}

/// The columns of its inputs that a node cannot take as `numeric`.
fn needing_decimals(op: &Op) -> impl Fn(&Column) -> bool + use<> {
    let measures = |call: &&WindowCall| {
        let is_distance = |bound| matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_));
        call.frame.unit == FrameUnit::Range && (is_distance(call.frame.start) || is_distance(call.frame.end))
    };
    let calls = if let Op::Window { calls, .. } = op { &calls[..] } else { &[] };
    let keys = calls.iter().map(|(_, call)| call).filter(measures).flat_map(|call| &call.order);
    let (measured, keeps_types): (Vec<_>, _) =
        (keys.map(|key| key.column.clone()).collect(), matches!(op, Op::Compare(_) | Op::Recursive(_)));
    move |column| keeps_types || measured.contains(column)
}

/// Gives some columns their declared types again. A value that does not fit fails the run.
fn narrow(rel: &mut Rel, wide: &mut Wide, is_chosen: impl Fn(&Column) -> bool) {
    let declared: Wide = wide.extract_if(|own, _| is_chosen(own)).map(|(own, new)| (new, own)).collect();
    if declared.is_empty() {
        return;
    }
    let item = |column: &Column| match declared.get(column) {
        Some(own) => (own.clone(), Expr::call(Function::Cast, vec![column.expr()], own.ty.clone())),
        None => column.kept(),
    };
    let columns = rel.columns().iter().map(item).collect();
    *rel = rel.take().project(columns);
}

/// Makes the decimals among operands `numeric` if one is already, and tells whether any is then.
fn widen_operands<'e>(operands: impl IntoIterator<Item = &'e mut Expr>, may_overflow: bool) -> bool {
    let mut operands: Vec<_> = operands.into_iter().filter(|own| is_decimal(&own.ty) || is_numeric(own)).collect();
    let widens = operands.iter().any(|operand| may_overflow || is_numeric(operand));
    if widens {
        operands.iter_mut().for_each(|operand| **operand = numeric(operand.clone()));
    }
    widens
}

fn numeric(expr: Expr) -> Expr {
    if is_numeric(&expr) { expr } else { Expr::call(Function::Cast, vec![expr], Type::Numeric) }
}

fn is_numeric(expr: &Expr) -> bool {
    expr.ty == Type::Numeric
}

fn is_decimal(ty: &Type) -> bool {
    matches!(ty, Type::Decimal { .. })
}

/// Whether a decimal type has room for all digits of another, before the point and after it.
fn holds(roomy: &Type, other: &Type) -> bool {
    let has_room =
        |((room, places), (digits, scale)): ((u8, u8), (u8, u8))| places >= scale && room - places >= digits - scale;
    is_decimal(roomy) && roomy.digits().zip(other.digits()).is_some_and(has_room)
}

fn places(ty: &Type) -> Expr {
    Expr::integer(ty.digits().map_or(0, |(_, scale)| scale.into()))
}
