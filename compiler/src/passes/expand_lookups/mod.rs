//! Gives each lookup its guards, and the join that suits the sizes of its sides.
//!
//! ```text
//! lookup of sales in shops  =>  guard: SemiJoin(sales, the keys that shops repeats)
//! ```
//!
//! A guard must see every input row, whatever later steps drop. A key that the table repeats must fail the run only if
//! an input row has it.

mod guards;
mod sought;
mod sweep;

use self::guards::Sides;
use self::sought::Inputs;
use super::place::cost;
use crate::catalog::Table;
use crate::ir::{Column, Join, Lookup, Op, Program, Rel};
use crate::options::{Options, PushdownMode};
use crate::properties::{Facts, Known, Origin, passed_on};

/// A table with this many times the rows of the input is only probed, and not searched for repeats as a whole.
const LARGER_TABLE: f64 = 4.0;

/// What the estimates and the table's keys decide.
#[derive(Clone, Copy)]
struct Form {
    /// A key of the table proves that no row has several matches.
    is_unique: bool,
    /// The guard on several matches starts from the table, and reads the input only if it finds a repeat.
    starts_from_table: bool,
    /// Keys have so many versions that sorting beats testing each.
    sweeps: bool,
    /// One database has both sides.
    is_local: bool,
}

pub fn expand_lookups(program: &mut Program, options: &Options) {
    let lookups = std::mem::take(&mut program.lookups);
    let order = program.shared_behind(lookups.iter().map(|lookup| lookup.joined).collect());
    let mut known = Known::default();
    for id in &order {
        let facts = known.facts(&program.shared[id].rel);
        known.learn(program, *id, facts);
    }
    let mut inputs = Inputs::new(program, &order, &known);
    let mut swept = Vec::new();
    for lookup in &lookups {
        let Join { left, right, .. } = join_of(program, lookup).clone();
        let form = Form::new(program, lookup, [&known.facts(&left), &known.facts(&right)], options);
        if lookup.is_guarded && (!form.is_unique || lookup.must_match) {
            let is_rarely_read = form.starts_from_table && !lookup.must_match;
            let input = inputs.sought(program, &left, guards::columns_sought(lookup), is_rarely_read);
            Sides { lookup, form, input, table: right }.guard(program);
        }
        if form.sweeps {
            inputs.never_copy(lookup.joined);
            swept.push(lookup);
        }
    }
    // Only now, since the guards of later lookups look through the plain joins.
    for lookup in swept {
        let Join { left, right, .. } = join_of(program, lookup).clone();
        program.shared_mut(lookup.joined).rel = sweep::joined(program, lookup, left, right);
    }
}

fn join_of<'a>(program: &'a Program, lookup: &Lookup) -> &'a Join {
    let Op::Join(join) = &*program.shared[&lookup.joined].rel.op else { unreachable!("a lookup is bound as a join") };
    join
}

impl Form {
    fn new(program: &Program, lookup: &Lookup, [input, table]: [&Facts; 2], options: &Options) -> Self {
        let keys: Vec<_> = lookup.keys.iter().map(|(_, stored)| stored).collect();
        let stored = stored_in(program, &join_of(program, lookup).right, keys.clone());
        let is_unique = table.is_unique(keys.iter().copied())
            || stored.as_ref().is_some_and(|(table, positions)| has_unique_index(table, positions));
        // Versions can be sorted among each other and the input's times only if all are of one type.
        let is_sortable = lookup.period.as_ref().is_none_or(|period| period.at == period.at_end);
        // Only a catalog that was written by hand says nothing of a table's size.
        let is_unsized = stored.is_some_and(|(table, _)| table.rows.is_none() && !table.is_view);
        let tested = cost::TESTED_PAIR * input.rows * table.most_rows_with_one(&keys);
        let sorted = cost::SWEPT_ROW * (input.rows + 3.0 * table.rows);
        Self {
            is_unique,
            starts_from_table: is_sortable && table.rows <= LARGER_TABLE * input.rows,
            sweeps: lookup.period.is_some() && is_sortable && !is_unique && !is_unsized && sorted < tested,
            is_local: options.pushdown == PushdownMode::Auto && input.origin.and(table.origin) != Origin::Scattered,
        }
    }
}

/// The table whose rows a tree only filters, and the positions there of some of its columns.
fn stored_in<'a>(
    program: &'a Program,
    mut rel: &'a Rel,
    mut columns: Vec<&'a Column>,
) -> Option<(&'a Table, Vec<usize>)> {
    fn behind<'a, T>(made: &'a [(Column, T)], columns: &[&Column]) -> Option<Vec<&'a T>> {
        columns.iter().map(|column| made.iter().find(|(own, _)| own == *column).map(|(_, source)| source)).collect()
    }
    loop {
        match &*rel.op {
            Op::Scan(scan) => {
                return Some((&*scan.table, behind(&scan.columns, &columns)?.into_iter().copied().collect()));
            }
            Op::Filter { input, .. } => rel = input,
            Op::Project { input, columns: made } => {
                (rel, columns) = (input, behind(made, &columns)?.into_iter().map(passed_on).collect::<Option<_>>()?);
            }
            Op::Get { shared, columns: made } => {
                (rel, columns) = (&program.shared[shared].rel, behind(made, &columns)?)
            }
            _ => return None,
        }
    }
}

/// NULL matches nothing, so a unique index will do even on columns that may be NULL.
fn has_unique_index(table: &Table, keys: &[usize]) -> bool {
    let unique = table.indexes.iter().filter(|index| index.unique && !index.partial).map(|index| &index.columns);
    unique
        .chain([&table.primary_key])
        .any(|index| table.is_regular(index) && index.iter().all(|own| keys.contains(own)))
}
