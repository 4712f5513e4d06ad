//! Turns each comparison that runs in a database into joins and guards.
//!
//! ```text
//! Compare(input, table)  =>  input FULL JOIN table ON the keys WHERE a side is missing or a column differs,
//!                            less the pairs whose table row has a later one
//! ```
//!
//! The latest row of a key is picked after the join, so only the few changed pairs pay for it. If a key's latest row is
//! unchanged, all its pairs are dropped. Comparisons that run in the engine are left alone.

use std::collections::HashMap;

use downdraft_dialects::{Function, Type};

use crate::bind::guards::{count, differs, exceeds, while_empty};
use crate::ir::{Column, Compare, Expr, Join, JoinKind, Limit, Method, Op, Program, Rel, SharedId, StepId, Unmatched};

pub fn expand_comparisons(program: &mut Program) {
    // A comparison can be in any tree: shared, guard or sink.
    let mut trees: Vec<_> = program.trees_mut().map(Rel::take).collect();
    let (shared, guards) = (program.shared.len(), program.guards.len());
    for tree in &mut trees {
        tree.rewrite(&mut |rel| {
            if matches!(&*rel.op, Op::Compare(compare) if compare.method == Method::Sql) {
                let Rel { op, step, .. } = rel.take();
                let Op::Compare(compare) = *op else { return };
                *rel = expand(program, compare, step);
            }
        });
    }
    let mut trees = trees.into_iter();
    let places = program.shared.values_mut().take(shared).map(|shared| &mut shared.rel);
    let places = places.chain(program.guards.iter_mut().take(guards).map(|guard| &mut guard.rel));
    for place in places.chain(program.sinks.iter_mut().flat_map(|sink| sink.trees_mut())) {
        *place = trees.next().unwrap_or_else(|| place.take());
    }
    // A comparison's guards run first, since later steps' guards assume that they passed.
    let added = program.guards.len() - guards;
    program.guards.rotate_right(added);
    program.guards.sort_by_key(|guard| guard.step);
}

/// One side of a comparison, shared by the join and the guards.
struct Side {
    shared: SharedId,
    step: StepId,
    /// The columns as the comparison refers to them, in the shared relation's order.
    columns: Vec<Column>,
}

/// A fresh read of a side, with a map from the comparison's columns to the new ones.
struct Copy {
    rel: Rel,
    columns: HashMap<Column, Column>,
}

impl Side {
    fn new(program: &mut Program, rel: Rel, name: String, step: StepId) -> Self {
        let columns = rel.columns();
        // The nodes above still refer to the old columns, so the shared tree gets fresh ids.
        let rel = rel.duplicate(&program.ids);
        Self { shared: program.share(name, rel), step, columns }
    }

    fn read(&self, program: &Program) -> Rel {
        let own = program.shared[&self.shared].rel.columns();
        Rel::new(Op::Get { shared: self.shared, columns: self.columns.iter().cloned().zip(own).collect() }, self.step)
    }

    fn copy(&self, program: &Program) -> Copy {
        let rel = program.get(self.shared, self.step);
        Copy { columns: self.columns.iter().cloned().zip(rel.columns()).collect(), rel }
    }
}

impl Copy {
    fn of<'a>(&self, columns: impl Iterator<Item = &'a Column>) -> Vec<Column> {
        columns.map(|column| self.columns[column].clone()).collect()
    }

    fn translate(&self, mut expr: Expr) -> Expr {
        expr.substitute(&|column| self.columns.get(column).map(Column::expr));
        expr
    }
}

fn same<'a>(left: impl IntoIterator<Item = &'a Column>, right: impl IntoIterator<Item = &'a Column>) -> Vec<Expr> {
    left.into_iter().zip(right).map(|(a, b)| a.expr().compare(Function::NotDistinct, b.expr())).collect()
}

fn expand(program: &mut Program, mut compare: Compare, step: StepId) -> Rel {
    let name = program.steps[step.0].name.clone();
    let input = Side::new(program, compare.input.take(), format!("{name}_input"), step);
    let table = Side::new(program, compare.table.take(), format!("{name}_stored"), step);
    add_guards(program, &compare, &input, &table);

    let Compare { keys, differing, latest_by, unmatched, in_input, in_table, guards, .. } = compare;
    let marked = |side: &Side, mark: &Column| side.read(program).extend([(mark.clone(), Expr::boolean(true))]);
    let kind = if unmatched == Unmatched::None { JoinKind::Left } else { JoinKind::Full };
    let on = same(keys.iter().map(|(input, _)| input), keys.iter().map(|(_, stored)| stored));
    let mut pairs = marked(&input, &in_input).join(kind, marked(&table, &in_table), on);
    let is_filtered = differing.is_some();
    if let Some(differing) = differing {
        let deleted = (unmatched != Unmatched::None).then(|| in_input.expr().is_null());
        let one_sided = deleted.into_iter().chain([in_table.expr().is_null()]);
        pairs =
            pairs.filter(Expr::any(one_sided.chain(differing.iter().map(|(value, stored)| differs(value, stored)))));
    }
    if let Some(latest_by) = &latest_by {
        let later = table.copy(program);
        let stored_keys = || keys.iter().map(|(_, stored)| stored);
        let mut on = same(&later.of(stored_keys()), stored_keys());
        let (other, own) = (later.columns[latest_by].expr(), latest_by.expr());
        let mut is_later = other.clone().compare(Function::Gt, own.clone());
        if may_be_null(program, &table, latest_by) {
            is_later = Expr::any([is_later, Expr::all([in_table.expr(), own.is_null(), other.is_null().negated()])]);
        }
        on.push(is_later);
        on.extend((unmatched == Unmatched::All).then(|| in_input.expr()));
        let driving = is_filtered.then_some(crate::ir::Side::Left);
        pairs = Rel::new(Op::Join(Join { kind: JoinKind::Anti, left: pairs, right: later.rel, on, driving }), step);
    }
    match guards.max_unmatched {
        Some((limit, message)) => limit_unmatched(program, pairs, &table, &in_input, limit, &message),
        None => pairs,
    }
}

/// False only for a column that comes straight from a table, and is NOT NULL there.
fn may_be_null(program: &Program, side: &Side, column: &Column) -> bool {
    let tree = &program.shared[&side.shared].rel;
    let own = side.columns.iter().zip(tree.columns()).find(|(known, _)| *known == column).map(|(_, own)| own);
    let mut nullable = true;
    tree.walk(&mut |rel| {
        if let Op::Scan(scan) = &*rel.op {
            let found = scan.columns.iter().find(|(column, _)| Some(column) == own.as_ref());
            nullable &= found.is_none_or(|(_, position)| scan.table.columns[*position].nullable);
        }
    });
    nullable
}

fn add_guards(program: &mut Program, compare: &Compare, input: &Side, table: &Side) {
    let (input_keys, stored_keys): (Vec<_>, Vec<_>) = compare.keys.iter().cloned().unzip();
    if let Some(message) = &compare.guards.repeated_key {
        let rows = input.copy(program);
        let (message, keys) = (rows.translate(message.clone()), rows.of(input_keys.iter()));
        program.guard(input.step, "no key is repeated in the input", program.repeated(rows.rel, keys), message);
    }
    if let Some(message) = &compare.guards.ambiguous {
        let (stored, rows) = (table.copy(program), input.copy(program));
        let (message, keys) = (stored.translate(message.clone()), stored.of(stored_keys.iter()));
        let on = same(&keys, &rows.of(input_keys.iter()));
        let ambiguous = program.repeated(stored.rel, keys).join(JoinKind::Semi, rows.rel, on);
        program.guard(input.step, "no input row matches several table rows", ambiguous, message);
    }
    if let Some(message) = &compare.guards.empty_input {
        let rows = while_empty(table.copy(program).rel, input.copy(program).rel);
        program.guard(input.step, "an empty input deletes nothing", rows, Expr::text(message));
    }
}

fn limit_unmatched(
    program: &mut Program,
    pairs: Rel,
    table: &Side,
    in_input: &Column,
    limit: Limit,
    message: &str,
) -> Rel {
    let pairs = Side::new(program, pairs, format!("{}_pairs", program.steps[table.step.0].name), table.step);
    let counted = |program: &Program, rows: Rel, name: &str| {
        let total = program.ids.column(name, Type::BigInt);
        (rows.aggregate(Vec::new(), vec![(total.clone(), count(Vec::new()))]), total.expr())
    };
    let changes = pairs.copy(program);
    let is_deleted = changes.columns[in_input].expr().is_null();
    let (mut rows, deleted) = counted(program, changes.rel.filter(is_deleted), "deleted");
    let (visible_rows, visible) = counted(program, table.copy(program).rel, "visible");
    if matches!(limit, Limit::PartsPerMillion(_)) {
        rows = rows.join(JoinKind::Inner, visible_rows, Vec::new());
    }
    program.guard(
        table.step,
        "the deletes are within max_deletes",
        rows.filter(exceeds(deleted, visible, limit)),
        Expr::text(message),
    );
    pairs.read(program)
}
