//! The guards that a lookup gets, each with the input rows that trip it.

use downdraft_dialects::{Frame, Function, Type, WindowFunction};

use super::names::Names;
use super::{Check, Offenders, with_repeated_keys};
use crate::ir::{Column, Expr, Field, Join, JoinKind, Lookup, Op, Program, Rel, WindowCall};

pub(super) fn checks(program: &Program, lookup: &Lookup, names: &Names) -> Vec<Check> {
    let joined = &program.shared[&lookup.joined].rel;
    let Op::Join(Join { left: input, right: table, .. }) = &*joined.op else { return Vec::new() };
    let check = |rule: String, problem: &str, rel, fields| Check {
        step: lookup.step,
        rule,
        words: vec![format!("{} has {problem} for ", lookup.table)],
        offenders: Some(Offenders { rel, fields, keys: Vec::new() }),
    };
    let (fields, name) = (names.fields(input), &lookup.table);

    let (rows, row) = numbered(program, input.clone(), Vec::new());
    let pairs = rows.join(JoinKind::Inner, table.clone(), lookup.on());
    let (pairs, copy) = numbered(program, with_repeated_keys(program, &pairs, std::slice::from_ref(&row)), vec![row]);
    let once = pairs.filter(copy.expr().compare(Function::Eq, Expr::integer(1)));
    let mut checks = vec![check(format!("no row has several matches in {name}"), "several rows", once, fields.clone())];

    // It reads the lookup's own join, which may have a faster form than a plain one.
    let rows = program.get(lookup.joined, lookup.step);
    let (own, copies) = (joined.columns(), rows.columns());
    let copy_of = |column: &Column| own.iter().position(|own| own == column).map(|at| copies[at].clone());
    let matched =
        lookup.keys.iter().map(|(_, stored)| stored).chain(lookup.period.as_ref().map(|period| &period.start));
    if let Some(matched) = matched.filter(|_| lookup.must_match).find_map(copy_of) {
        let fields = fields.into_iter().filter_map(|field| Some(Field { column: copy_of(&field.column)?, ..field }));
        let rows = rows.filter(matched.expr().is_null());
        checks.push(check(format!("every row has a match in {name}"), "no row", rows, fields.collect()));
    }
    checks
}

fn numbered(program: &Program, rows: Rel, partition: Vec<Column>) -> (Rel, Column) {
    let number = program.ids.column("row_number", Type::BigInt);
    let (function, frame) = (WindowFunction::RowNumber, Frame::DEFAULT);
    let call = WindowCall { function, args: Vec::new(), partition, order: Vec::new(), frame };
    (rows.window(vec![(number.clone(), call)]), number)
}
