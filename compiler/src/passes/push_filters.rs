//! Pushes predicates down towards the sources, and into join conditions.
//!
//! ```text
//! Filter(a.id = b.id AND a.x > 1, Cross(a, b))  =>  Join(Filter(a.x > 1, a), b) on a.id = b.id
//! ```
//!
//! A predicate that can fail stays above the filters and joins that drop the rows it could fail on. The exception is an
//! equality in a query's WHERE, which becomes the key of that query's join. And as in PostgreSQL, a WHERE
//! tests a row before a function in its FROM makes rows of it.

use downdraft_dialects::{Function, Type};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::trees::{Columns, columns_of, restore_columns};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, Op, Program, Rel, StepId, Unnest};
use crate::properties::{can_fail, null_rejected};

/// A condition does not pass a projection that would add more nodes than this to it.
const MOST_GROWTH: usize = 12;
/// Nor does it once it has this many, since each projection of a chain could double it.
const LARGEST_GROWING: usize = 100;
/// A union of more branches gets copies of only so many nodes of conditions. The others are tested once, above it.
const FEW_BRANCHES: usize = 8;
const MOST_COPIED: usize = 60;

pub fn push_filters(program: &mut Program) {
    for tree in program.trees_mut() {
        let columns = tree.columns();
        push(tree, Vec::new());
        restore_columns(tree, &columns);
    }
}

/// A conjunct on its way down. It cannot fail.
#[derive(Clone)]
struct Condition {
    expr: Expr,
    step: StepId,
}

impl Condition {
    fn reads_only(&self, columns: &Columns) -> bool {
        self.expr.columns().into_iter().all(|column| columns.contains(column))
    }
}

fn push(rel: &mut Rel, mut pending: Vec<Condition>) {
    let step = rel.step;
    match &mut *rel.op {
        Op::Filter { input, condition } => {
            let (mut input, conjuncts) = (input.take(), std::mem::replace(condition, Expr::boolean(true)).conjuncts());
            let (failing, safe): (Vec<_>, Vec<_>) = conjuncts.into_iter().partition(can_fail);
            let failing =
                failing.into_iter().filter_map(|expr| before_own_function(&mut input, expr, step)).collect_vec();
            let failing = failing.into_iter().filter_map(|expr| into_own_join(&mut input, expr, step)).collect_vec();
            let siblings = if failing.is_empty() { Vec::new() } else { safe.clone() };
            pending.splice(..0, safe.into_iter().map(|expr| Condition { expr, step }));
            push(&mut input, pending);
            add_hints(&mut input, &failing);
            *rel = rejoined(input, failing, &siblings, step);
            return;
        }
        Op::Project { input, columns } => {
            let values: FxHashMap<_, _> = columns.iter().map(|(column, expr)| (column, expr)).collect();
            let mut below = Vec::new();
            pending.retain(|condition| {
                let passed = through_projection(&condition.expr, &values);
                passed.map(|expr| below.push(Condition { expr, step: condition.step })).is_none()
            });
            push(input, below);
        }
        Op::Join(join) => pending = push_into_join(join, pending, step),
        Op::Aggregate { input, groups, .. } if !groups.is_empty() => {
            let keys = exact_keys(groups.iter());
            push(input, pending.extract_if(.., |condition| condition.reads_only(&keys)).collect());
        }
        Op::Window { input, calls } => {
            let partitions = calls.iter().flat_map(|(_, call)| &call.partition);
            let keys = exact_keys(partitions.filter(|key| calls.iter().all(|(_, call)| call.partition.contains(key))));
            push(input, pending.extract_if(.., |condition| condition.reads_only(&keys)).collect());
        }
        Op::Unnest(unnest) => {
            let own = columns_of(&unnest.input);
            push(&mut unnest.input, pending.extract_if(.., |condition| condition.reads_only(&own)).collect());
        }
        Op::Sort { input, offset: 0, limit: None, .. } => push(input, std::mem::take(&mut pending)),
        Op::Union { columns, inputs } => {
            let mut room = if inputs.len() <= FEW_BRANCHES { usize::MAX } else { MOST_COPIED };
            let fits =
                |condition: &mut Condition| room.checked_sub(condition.expr.size()).map(|left| room = left).is_some();
            let copied = pending.extract_if(.., fits).collect_vec();
            for (input, filling) in inputs {
                let own: FxHashMap<_, _> = columns.iter().zip(&*filling).collect();
                let mut copies = copied.clone();
                copies
                    .iter_mut()
                    .for_each(|copy| copy.expr.substitute(&|column| own.get(column).map(|own| own.expr())));
                push(input, copies);
            }
        }
        Op::File(file) => {
            file.hints = pending
                .iter()
                .map(|condition| condition.expr.clone())
                .filter(|hint| hint.scalars().is_empty())
                .collect();
        }
        _ => rel.inputs_mut().into_iter().for_each(|input| push(input, Vec::new())),
    }
    for (step, conditions) in &pending.into_iter().chunk_by(|condition| condition.step) {
        let condition = Expr::all(conditions.map(|condition| condition.expr));
        *rel = Rel::new(Op::Filter { input: rel.take(), condition }, step);
    }
}

/// Tells a file that is right below of conditions that can fail. It skips nothing by one that does.
fn add_hints(rel: &mut Rel, conditions: &[Expr]) {
    match &mut *rel.op {
        Op::Filter { input, .. } => add_hints(input, conditions),
        Op::File(file) if file.info.files.len() > 1 => {
            let is_plain = |hint: &&Expr| hint.scalars().is_empty() && hint.subqueries().is_empty();
            file.hints.extend(conditions.iter().filter(is_plain).cloned());
        }
        _ => {}
    }
}

/// The keys whose equal values are identical. Excludes floats and `numeric`: `0.0 = -0.0`, and `1.0 = 1.00`.
fn exact_keys<'a>(keys: impl Iterator<Item = &'a Column>) -> Columns {
    keys.filter(|key| !key.ty.is_float() && key.ty != Type::Numeric).cloned().collect()
}

/// Puts the `failing` predicates back on top, in one filter with the rest of their WHERE if that did not move.
fn rejoined(mut input: Rel, failing: Vec<Expr>, siblings: &[Expr], step: StepId) -> Rel {
    if failing.is_empty() {
        return input;
    }
    if let Op::Filter { condition, .. } = &mut *input.op
        && condition.clone().conjuncts().iter().all(|conjunct| siblings.contains(conjunct))
    {
        *condition = Expr::all([condition.clone()].into_iter().chain(failing));
        return input;
    }
    Rel::new(Op::Filter { input, condition: Expr::all(failing) }, step)
}

/// Puts a condition below a function of this step whose rows it does not read, or gives it back.
fn before_own_function(rel: &mut Rel, condition: Expr, step: StepId) -> Option<Expr> {
    let has_all = |input: &Rel| {
        let own = columns_of(input);
        condition.columns().into_iter().all(|column| own.contains(column))
    };
    if rel.step != step {
        return Some(condition);
    }
    match &mut *rel.op {
        Op::Unnest(Unnest { input, .. }) if has_all(input) => {
            if let Some(condition) = before_own_function(input, condition, step) {
                match &mut *input.op {
                    Op::Filter { condition: own, .. } if input.step == step && can_fail(own) => {
                        *own = Expr::all([own.clone(), condition]);
                    }
                    _ => *input = Rel::new(Op::Filter { input: input.take(), condition }, step),
                }
            }
            None
        }
        Op::Join(Join { kind: JoinKind::Inner | JoinKind::Left, left, .. }) if has_all(left) => {
            before_own_function(left, condition, step)
        }
        Op::Join(Join { kind: JoinKind::Inner, right, .. }) if has_all(right) => {
            before_own_function(right, condition, step)
        }
        _ => Some(condition),
    }
}

/// Adds an equality to the inner join of this step whose sides it compares, or gives it back.
fn into_own_join(rel: &mut Rel, condition: Expr, step: StepId) -> Option<Expr> {
    let (Op::Join(join), ExprKind::Call(Function::Eq, operands)) = (&mut *rel.op, &condition.kind) else {
        return Some(condition);
    };
    if rel.step != step || join.kind != JoinKind::Inner {
        return Some(condition);
    }
    let left = columns_of(&join.left);
    let is_left =
        |operand: &Expr| operand.columns().into_iter().map(|column| left.contains(column)).all_equal_value().ok();
    match (is_left(&operands[0]), is_left(&operands[1])) {
        (Some(true), Some(true)) => into_own_join(&mut join.left, condition, step),
        (Some(a), Some(b)) if a != b && join.on.is_empty() => {
            join.on.push(condition);
            None
        }
        _ => Some(condition),
    }
}

fn through_projection(condition: &Expr, values: &FxHashMap<&Column, &Expr>) -> Option<Expr> {
    let used = condition.columns().into_iter().filter_map(|column| values.get(column)).collect_vec();
    let growth: usize = used.iter().map(|value| value.size() - 1).sum();
    if growth > MOST_GROWTH
        || (growth > 0 && condition.size() > LARGEST_GROWING)
        || used.iter().any(|value| can_fail(value))
    {
        return None;
    }
    let mut passed = condition.clone();
    passed.substitute(&|column| values.get(column).map(|value| (*value).clone()));
    Some(passed)
}

/// Gives the conditions that must stay above the join.
fn push_into_join(join: &mut Join, mut pending: Vec<Condition>, step: StepId) -> Vec<Condition> {
    narrow_outer_join(join, &pending);
    let (left, right) = (columns_of(&join.left), columns_of(&join.right));
    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    for expr in std::mem::take(&mut join.on) {
        let condition = Condition { expr, step };
        match join.kind {
            _ if can_fail(&condition.expr) => join.on.push(condition.expr),
            JoinKind::Full => join.on.push(condition.expr),
            JoinKind::Inner | JoinKind::Semi if condition.reads_only(&left) => to_left.push(condition),
            _ if condition.reads_only(&right) => to_right.push(condition),
            _ => join.on.push(condition.expr),
        }
    }
    if join.kind != JoinKind::Full {
        to_left.extend(pending.extract_if(.., |condition| condition.reads_only(&left)));
    }
    if join.kind == JoinKind::Inner {
        to_right.extend(pending.extract_if(.., |condition| condition.reads_only(&right)));
        join.on.extend(pending.drain(..).map(|condition| condition.expr));
    }
    push(&mut join.left, to_left);
    push(&mut join.right, to_right);
    pending
}

/// Turns an outer join into a stricter one if a predicate above rejects its NULL-padded rows.
fn narrow_outer_join(join: &mut Join, pending: &[Condition]) {
    if !matches!(join.kind, JoinKind::Left | JoinKind::Full) || pending.is_empty() {
        return;
    }
    let filled = pending.iter().flat_map(|condition| null_rejected(&condition.expr)).collect_vec();
    let is_required = |side: &Rel| side.columns().iter().any(|column| filled.contains(&column));
    match (join.kind == JoinKind::Left || is_required(&join.left), is_required(&join.right)) {
        (true, true) => join.kind = JoinKind::Inner,
        (true, false) => join.kind = JoinKind::Left,
        (false, true) => {
            std::mem::swap(&mut join.left, &mut join.right);
            join.kind = JoinKind::Left;
        }
        (false, false) => {}
    }
}
