//! Finds each input row's version by one sort, however many versions a key has.
//!
//! The starts and ends of the versions are sorted among the input rows. A start adds its version's weight to a running
//! sum, and an end takes it away again. So at an input row, the sum is that of the versions which hold then.
//! A running maximum would be simpler, but MariaDB computes it afresh for each row.

use downdraft_dialects::{AggregateFunction, Frame, FrameBound, FrameUnit, Function, Type, Value, WindowFunction};
use itertools::Itertools;

use crate::bind::query::coerce::{cast, common_type};
use crate::ir::{Column, Expr, Ids, Lookup, Op, Period, Program, Rel, SortKey, WindowCall};

/// The order of events at one time.
const BEFORE_INPUT: i64 = 0;
const INPUT: i64 = 1;
const AFTER_INPUT: i64 = 2;

fn period(lookup: &Lookup) -> &Period {
    lookup.period.as_ref().expect("only a lookup with `as_of` has versions")
}

/// The table's rows that can match at all: they have a key, and hold for some time.
pub(super) fn versions(lookup: &Lookup, table: Rel) -> Rel {
    let period = period(lookup);
    let required = lookup.keys.iter().map(|(_, stored)| stored).chain([&period.start]);
    let filled = required.map(|column| column.expr().is_null().negated());
    table.filter(Expr::all(filled.chain([period.lasts_until(&period.start)])))
}

/// The input's rows, and a column with the number of matches of each.
pub(super) fn counted(ids: &Ids, lookup: &Lookup, input: Rel, table: Rel) -> (Rel, Column) {
    let weight = |weight| Expr::literal(Value::Integer(weight), Type::BigInt);
    let matches = ids.column("matches", Type::BigInt);
    (sweep(ids, lookup, input, versions(lookup, table), [weight(1), weight(-1)], &matches), matches)
}

/// The lookup's join. A version's weight is its number, and the guard has seen to it that at most one holds.
pub(super) fn joined(program: &mut Program, lookup: &Lookup, input: Rel, table: Rel) -> Rel {
    let (ids, period) = (program.ids.clone(), period(lookup));
    let columns = [input.columns(), table.columns()].concat();
    let (number, found) = (ids.column("version", Type::BigInt), ids.column("found_version", Type::BigInt));
    // Versions that tie in this order match the same rows, so it does not matter which comes first.
    let order = lookup.keys.iter().map(|(_, stored)| stored).chain([&period.start, &period.end]).unique();
    let call = WindowCall {
        function: WindowFunction::RowNumber,
        args: Vec::new(),
        partition: Vec::new(),
        order: order.map(Column::ascending).collect(),
        frame: Frame::DEFAULT,
    };
    let numbered = versions(lookup, table).window(vec![(number.clone(), call)]);
    let kept = numbered.duplicate(&ids);
    let read = numbered.columns().into_iter().zip(kept.columns()).collect();
    let shared = program.share(format!("{}_versions", program.steps[lookup.step.0].name), kept);
    let numbered = Rel::new(Op::Get { shared, columns: read }, lookup.step);

    let weights = [number.expr(), Expr::call(Function::Negate, vec![number.expr()], Type::BigInt)];
    let rows = sweep(&ids, lookup, input, numbered.clone(), weights, &found);
    let on = vec![number.expr().compare(Function::Eq, found.expr())];
    rows.look_up(numbered, on).project(columns.iter().map(Column::kept).collect())
}

/// The input's rows with the running `sum` of `weights`: what a version adds at its start, and what at its end.
fn sweep(ids: &Ids, lookup: &Lookup, input: Rel, versions: Rel, weights: [Expr; 2], sum: &Column) -> Rel {
    let (period, carried) = (period(lookup), input.columns());
    let wider = |a: &Type, b: &Type| common_type(a, b).unwrap_or_else(|| a.clone());
    let key = |(own, stored): &(Column, Column)| ids.column(format!("{}_key", own.name), wider(&own.ty, &stored.ty));
    let keys: Vec<_> = lookup.keys.iter().map(key).collect();
    let time = ids.column("event_time", wider(&period.at.ty, &wider(&period.start.ty, &period.end.ty)));
    let (turn, weight) = (ids.column("turn", Type::Int), ids.column("weight", Type::BigInt));
    let columns = [keys.clone(), vec![time.clone(), turn.clone(), weight.clone()], carried.clone()].concat();

    let events = |rows: Rel, time: &Column, turn: i64, weight: Expr| {
        let is_input = turn == INPUT;
        let keys = lookup.keys.iter().map(|(own, stored)| if is_input { own.expr() } else { stored.expr() });
        let carried = carried.iter().map(|own| if is_input { own.expr() } else { Expr::null(own.ty.clone()) });
        let values = keys.chain([time.expr(), Expr::integer(turn), weight]).chain(carried);
        let items = columns.iter().zip(values).map(|(column, value)| (ids.like(column), cast(value, &column.ty)));
        let rows = Rel::new(Op::Project { input: rows, columns: items.collect() }, lookup.step).duplicate(ids);
        let filling = rows.columns();
        (rows, filling)
    };
    let [added, taken] = weights;
    let ended = versions.clone().filter(period.end.expr().is_null().negated());
    let inputs = vec![
        events(input, &period.at, INPUT, Expr::integer(0)),
        events(versions, &period.start, BEFORE_INPUT, added),
        events(ended, &period.end, if period.includes_end { AFTER_INPUT } else { BEFORE_INPUT }, taken),
    ];
    let call = WindowCall {
        function: WindowFunction::Aggregate(AggregateFunction::Sum),
        args: vec![weight.expr()],
        partition: keys,
        // A row without a time comes before every version, and so matches none.
        order: vec![SortKey { nulls_first: true, ..time.ascending() }, turn.ascending()],
        frame: Frame { unit: FrameUnit::Rows, start: FrameBound::Unbounded, end: FrameBound::CurrentRow },
    };
    let summed = Rel::new(Op::Union { columns, inputs }, lookup.step).window(vec![(sum.clone(), call)]);
    summed.filter(turn.expr().compare(Function::Eq, Expr::integer(INPUT)))
}
