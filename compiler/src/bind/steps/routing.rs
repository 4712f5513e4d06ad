//! `case` and `validation`: filters over one shared input.

use downdraft_dialects::{Function, Type};
use indexmap::IndexMap;

use super::{or_if_null, row};
use crate::bind::guards::concat;
use crate::bind::query::bind_condition;
use crate::bind::stream::{Additions, Cell, Kept, Part, Stream};
use crate::bind::{Binder, Bound, all};
use crate::flow::{Case, Matching, Spanned, SqlText, Validation};
use crate::ir::{Column, Expr, Field};

const FAILED_RULES: &str = "failed_rules";

fn bind_conditions(
    binder: &mut Binder,
    texts: &IndexMap<Spanned<String>, SqlText>,
    fields: &[Field],
) -> Bound<Vec<Expr>> {
    all(texts.values().map(|text| bind_condition(binder, text, &row(fields))))
}

/// Shares a part with a column for each value.
fn keep_with(binder: &mut Binder, part: Part, values: Vec<(&str, Expr)>) -> (Kept, Vec<Column>) {
    let mut added = Additions::new(&binder.program.ids);
    let columns = values.into_iter().map(|(name, value)| added.add_new(name, value)).collect();
    (Part { rel: added.onto(part.rel), layout: part.layout }.keep(binder, &binder.current_step().name), columns)
}

pub fn case(binder: &mut Binder, spec: &Case) -> Bound<()> {
    let Stream { heading, parts } = binder.input(&spec.from)?;
    let outputs = binder.current_step().kind.outputs();
    let routed = all(parts.into_iter().map(|part| {
        let conditions = bind_conditions(binder, &spec.when, &part.layout.fields(&heading.names))?;
        let named = outputs.iter().copied().zip(conditions);
        Ok(match spec.matching {
            Matching::First => {
                let route = Expr::case(
                    named.map(|(name, condition)| (condition, Expr::text(name))),
                    Expr::text("default"),
                    Type::Text,
                );
                let (kept, route) = keep_with(binder, part, vec![("route", route)]);
                (kept, outputs.iter().map(|name| route[0].expr().compare(Function::Eq, Expr::text(name))).collect())
            }
            Matching::All => {
                let (kept, taken) = keep_with(binder, part, named.collect());
                let mut routes: Vec<_> = taken.iter().map(Column::expr).collect();
                routes.push(or_if_null(Expr::any(routes.clone()), false).negated());
                (kept, routes)
            }
        })
    }))?;
    for (position, output) in outputs.iter().enumerate() {
        let parts = routed
            .iter()
            .map(|(kept, routes): &(Kept, Vec<Expr>)| kept.read_where(binder, routes[position].clone()))
            .collect();
        binder.publish(Some(output), Stream { heading: heading.clone(), parts });
    }
    Ok(())
}

pub fn validation(binder: &mut Binder, spec: &Validation) -> Bound<()> {
    let input = binder.normal_input(&spec.from)?;
    let rules = bind_conditions(binder, &spec.rules, &input.fields)?;
    let names = || spec.rules.keys().map(|name| name.as_str());
    let Stream { mut heading, mut parts } = input.into();
    let (checked, holds) = keep_with(binder, parts.remove(0), names().zip(rules).collect());
    let passed = Expr::all(holds.iter().map(Column::expr));
    let failed = or_if_null(passed.clone(), false).negated();

    let parts = vec![checked.read_where(binder, passed)];
    binder.publish(Some("pass"), Stream { heading: heading.clone(), parts });
    if let Some(limit) = &spec.max_failed {
        let mut added = Additions::new(&binder.program.ids);
        let mark = added.add_new("failed", failed.clone());
        let rows = checked.select(binder, Expr::boolean(true), added, checked.layout.clone()).rel;
        binder.limit_failures(rows, mark.expr(), **limit, "fail their rules");
    }

    let broken = names()
        .zip(&holds)
        .map(|(name, holds)| Expr::case([(holds.expr(), Expr::text(""))], Expr::text(&format!(",{name}")), Type::Text));
    let list = Expr::call(Function::Substr, vec![concat(broken), Expr::integer(2)], Type::Text);
    let (mut added, mut layout) = (Additions::new(&binder.program.ids), checked.layout.clone());
    // If the input is an earlier validation's rejects, replace its `failed_rules` column.
    if let Some(position) = heading.names.iter().position(|name| name == FAILED_RULES) {
        heading.names.remove(position);
        layout.cells.remove(position);
    }
    heading.names.push(FAILED_RULES.into());
    layout.cells.push(Cell::new(added.add(FAILED_RULES, list)));
    let parts = vec![checked.select(binder, failed, added, layout)];
    binder.publish(Some("fail"), Stream { heading, parts });
    Ok(())
}
