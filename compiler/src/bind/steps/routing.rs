//! `case` and `validation`: filters over one shared input.

use downdraft_dialects::{Function, Type};
use indexmap::IndexMap;

use super::{or_if_null, row};
use crate::bind::guards::concat;
use crate::bind::query::bind_condition;
use crate::bind::stream::{Additions, Cell, Heading, Kept, Part, Stream};
use crate::bind::{Binder, Bound, all};
use crate::flow::{Case, Matching, RelationName, Spanned, SqlText, Validation};
use crate::ir::{Column, Expr, Field};

const FAILED_RULES: &str = "failed_rules";

/// By name.
type Conditions = IndexMap<Spanned<String>, SqlText>;

fn bind_conditions(binder: &mut Binder, texts: &Conditions, fields: &[Field]) -> Bound<Vec<Expr>> {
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
    let checked = Checked::new(binder, &spec.from, &spec.rules)?;
    let parts = vec![checked.kept.read_where(binder, checked.passed())];
    binder.publish(Some("pass"), Stream { heading: checked.heading.clone(), parts });
    if let Some(limit) = &spec.max_failed {
        let mut added = Additions::new(&binder.program.ids);
        let mark = added.add_new("failed", checked.failed());
        let rows = checked.kept.select(binder, Expr::boolean(true), added, checked.kept.layout.clone()).rel;
        binder.limit_failures(rows, mark.expr(), **limit, "fail their rules");
    }
    checked.publish_failures(binder, &spec.rules);
    Ok(())
}

/// The input of a validation or an assertion, shared with a column for each rule.
pub(super) struct Checked {
    pub heading: Heading,
    pub kept: Kept,
    pub holds: Vec<Column>,
}

impl Checked {
    pub fn new(binder: &mut Binder, from: &Spanned<RelationName>, rules: &Conditions) -> Bound<Self> {
        let input = binder.normal_input(from)?;
        let conditions = bind_conditions(binder, rules, &input.fields)?;
        let Stream { heading, mut parts } = input.into();
        let named = rules.keys().map(|name| name.as_str()).zip(conditions).collect();
        let (kept, holds) = keep_with(binder, parts.remove(0), named);
        binder.program.shared_mut(kept.shared).is_checkpoint = binder.checkpoints[binder.step.0];
        Ok(Self { heading, kept, holds })
    }

    fn passed(&self) -> Expr {
        Expr::all(self.holds.iter().map(Column::expr))
    }

    pub fn failed(&self) -> Expr {
        or_if_null(self.passed(), false).negated()
    }

    /// Gives the step its output `fail`.
    pub fn publish_failures(self, binder: &mut Binder, rules: &Conditions) {
        let failed = self.failed();
        let Self { mut heading, kept, holds } = self;
        let broken = rules.keys().zip(&holds).map(|(name, holds)| {
            Expr::case([(holds.expr(), Expr::text(""))], Expr::text(&format!(",{name}")), Type::Text)
        });
        let list = Expr::call(Function::Substr, vec![concat(broken), Expr::integer(2)], Type::Text);
        let (mut added, mut layout) = (Additions::new(&binder.program.ids), kept.layout.clone());
        // If the input is an earlier validation's rejects, replace its `failed_rules` column.
        if let Some(position) = heading.names.iter().position(|name| name == FAILED_RULES) {
            heading.names.remove(position);
            layout.cells.remove(position);
        }
        heading.names.push(FAILED_RULES.into());
        layout.cells.push(Cell::new(added.add(FAILED_RULES, list)));
        let parts = vec![kept.select(binder, failed, added, layout)];
        binder.publish(Some("fail"), Stream { heading, parts });
    }
}
