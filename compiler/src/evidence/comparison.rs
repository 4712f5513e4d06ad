//! The guards that a comparison carries, each with the rows that trip it.

use downdraft_dialects::Function;

use super::names::Names;
use super::{Check, Offenders, with_repeated_keys, words_of};
use crate::ir::{Column, Compare, CompareGuards, JoinKind, Method, Op, Program, Rel, StepId};

pub(super) fn checks(program: &Program, names: &Names) -> Vec<Check> {
    let mut found = Vec::new();
    for id in program.shared_in_order() {
        program.shared[&id].rel.walk(&mut |rel| {
            if let Op::Compare(compare) = &*rel.op {
                found.extend(of_comparison(program, compare, rel.step, names));
            }
        });
    }
    found
}

fn of_comparison(program: &Program, compare: &Compare, step: StepId, names: &Names) -> Vec<Check> {
    let Compare { input, table, guards, .. } = compare;
    let (input_keys, stored_keys): (Vec<_>, Vec<_>) = compare.keys.iter().cloned().unzip();
    let check = |rule: &str, words, rel, side: &Rel, keys: &[Column]| {
        let offenders = Some(Offenders { rel, fields: names.fields(side), keys: keys.to_vec() });
        Check { step, rule: rule.to_owned(), words, offenders }
    };
    let mut checks = Vec::new();
    if let Some(message) = &guards.repeated_key {
        let rows = with_repeated_keys(program, input, &input_keys);
        checks.push(check("no key is repeated in the input", words_of(message), rows, input, &input_keys));
    }
    if let Some(message) = &guards.ambiguous {
        let same = compare.keys.iter().map(|(own, stored)| stored.expr().compare(Function::NotDistinct, own.expr()));
        let rows = with_repeated_keys(program, table, &stored_keys).join(JoinKind::Semi, input.clone(), same.collect());
        checks.push(check("no input row matches several table rows", words_of(message), rows, table, &stored_keys));
    }
    let limits = [
        ("an empty input deletes nothing", guards.empty_input.as_ref()),
        ("the deletes are within max_deletes", guards.max_unmatched.as_ref().map(|(_, message)| message)),
    ];
    for (rule, message) in limits {
        let Some(message) = message else { continue };
        let unguarded = Compare { guards: CompareGuards::default(), method: Method::Auto, ..compare.clone() };
        let deleted = Rel::new(Op::Compare(unguarded), step).filter(compare.in_input.expr().is_null());
        checks.push(check(rule, vec![message.clone()], deleted, table, &stored_keys));
    }
    checks
}
