//! WITH RECURSIVE.

use downdraft_dialects::{MAX_PRECISION, Type};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};
use sqlparser::tokenizer::Span as SqlSpan;

use super::coerce::cast;
use super::set::{named, value_of};
use super::{Translator, Typed, all, arithmetic, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Expr, Field, JoinKind, Op, Recursive, Rel};
use crate::name::Name;
use crate::syntax::names::named_in;

/// Whether a WITH query is among the tables that some syntax names.
pub(super) fn is_among(named: &[(Vec<Name>, SqlSpan)], table: &ast::Cte) -> bool {
    named.iter().any(|(name, _)| matches!(&name[..], [name] if name.matches(&table.alias.name.value)))
}

/// The two queries of a recursive one.
struct Parts<'n> {
    first: &'n SetExpr,
    next: &'n SetExpr,
    distinct: bool,
}

impl<'n> Parts<'n> {
    fn of(table: &'n ast::Cte) -> Typed<Self> {
        let (query, name) = (&*table.query, &table.alias.name.value);
        if query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some() {
            let mistake = misfit(format!("the recursive query `{name}` cannot have ORDER BY or LIMIT"));
            return Err(mistake.help("put them in the query that reads it"));
        }
        match &*query.body {
            SetExpr::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier: quantifier @ (SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
                right,
            } if !is_among(&[named_in(&**left), named_in(&query.with)].concat(), table) => {
                Ok(Self { first: left, next: right, distinct: *quantifier != SetQuantifier::All })
            }
            _ => Err(misfit(format!("`{name}` may read itself only after its last UNION or UNION ALL"))
                .help("write it as the first rows, then UNION ALL, then one SELECT that reads the round before")),
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn recursive(&mut self, table: &ast::Cte) -> Bound<Relation> {
        let outer_tables = self.common_tables.len();
        let bound = self.rounds(table);
        self.common_tables.truncate(outer_tables);
        bound
    }

    fn rounds(&mut self, table: &ast::Cte) -> Bound<Relation> {
        let ast::Ident { value: name, span, .. } = &table.alias.name;
        if self.is_in_recursion() {
            let mistake = unsupported("a recursive query inside another");
            return Err(self.report(*span, Diagnostic { help: vec!["define it before the other".into()], ..mistake }));
        }
        let parts = Parts::of(table).map_err(|mistake| self.report(*span, mistake))?;
        table.query.with.as_ref().map_or(Ok(()), |with| self.with(with))?;
        let mut first = self.body(parts.first)?;
        self.rename(&mut first.fields, &table.alias)?;
        let names: Vec<_> = first.fields.iter().map(|field| field.name.clone()).collect();
        let starts = values_of(&first);
        let (next, types) = self.with_steady_types(name, &first, parts.next)?;
        self.at(parts.next, check_reads(&next.rel, name))?;
        if parts.distinct {
            self.at(parts.first, types.iter().try_for_each(operand::require_order))?;
        }
        let mut branch = |node: &SetExpr, rel: Rel, values: Vec<Expr>| -> Bound<_> {
            let values = values.into_iter().zip(&types).map(|(value, ty)| Ok(cast(operand::adopt(value, ty)?, ty)));
            let values = self.at(node, values.collect::<Typed<Vec<_>>>())?;
            Ok(self.branch(rel, &names, values))
        };
        let steps = values_of(&next);
        let (first, next) = (branch(parts.first, first.rel, starts)?, branch(parts.next, next.rel, steps)?);
        let columns = self.columns_like(&first.1, &names, &types);
        let (most_rounds, step) = (self.binder.flow.max_recursion, &self.binder.current_step().name);
        let too_deep =
            format!("max_recursion is {most_rounds} rounds, and {name} in step {step} needs more; is there a cycle?");
        let (name, distinct) = (name.clone(), parts.distinct);
        let recursive = Recursive { name, columns: columns.clone(), first, next, distinct, most_rounds, too_deep };
        let rel = Rel::new(Op::Recursive(recursive), self.binder.step);
        if !rel.outer_columns().is_empty() {
            let mistake = Diagnostic::unlocated(Code::NotPortable, "a recursive query cannot read the query around it");
            return Err(self.report(*span, mistake.help("start it from all the rows, and carry their key along")));
        }
        Ok(named(rel, names, columns))
    }

    /// Binds the second query again and again, with wider columns, until it gives values that they hold.
    fn with_steady_types(&mut self, name: &str, first: &Relation, node: &SetExpr) -> Bound<(Relation, Vec<Type>)> {
        let (names, own): (Vec<_>, Vec<_>) =
            first.fields.iter().map(|field| (field.name.clone(), field.column.clone())).unzip();
        let (starts, mut types) = (values_of(first), own.iter().map(|column| column.ty.clone()).collect::<Vec<_>>());
        loop {
            let columns = self.columns_like(&own, &names, &types);
            let previous = Op::Previous { columns: columns.iter().cloned().zip(0..).collect() };
            let previous = named(Rel::new(previous, self.binder.step), names.clone(), columns.clone());
            let next = self.reading(name, previous, |this| this.body(node))?;
            if next.fields.len() != names.len() {
                let mistake = format!("this has {} columns, but the first has {}", next.fields.len(), names.len());
                return self.at(node, Err(misfit(mistake)));
            }
            let wider = all(itertools::izip!(&columns, &starts, values_of(&next)).map(|(column, start, value)| {
                let held = if operand::is_untyped(start) && column.ty == Type::Text { start } else { &column.expr() };
                let common = operand::unify(vec![held.clone(), value]).map_err(|mistake| Diagnostic {
                    message: format!("in the column `{}`, {}", column.name, mistake.message),
                    ..mistake
                });
                self.at(node, common).map(|(_, common)| widened(&column.ty, common))
            }))?;
            if wider == types {
                return Ok((next, types));
            }
            types = wider;
        }
    }

    /// New columns that start with the values of `first`.
    fn columns_like(&mut self, first: &[Column], names: &[String], types: &[Type]) -> Vec<Column> {
        let columns: Vec<_> = names.iter().zip(types).map(|(name, ty)| self.column(name, ty.clone())).collect();
        for (column, start) in columns.iter().zip(first) {
            if self.whole_numerics.contains(start) {
                self.whole_numerics.insert(column.clone());
            }
        }
        columns
    }
}

fn values_of(relation: &Relation) -> Vec<Expr> {
    relation.fields.iter().map(|field: &Field| value_of(relation, field)).collect()
}

/// The next type of a column that must hold values of the type `common`. A type that each round could widen a little
/// goes to its widest at once, and places that would grow without end stop at those of a quotient.
fn widened(held: &Type, common: Type) -> Type {
    match (held, common) {
        (_, common) if common == *held => common,
        (_, common) if common.is_text() => Type::Text,
        (Type::Decimal { precision: MAX_PRECISION, scale }, Type::Decimal { .. }) => {
            Type::decimal(MAX_PRECISION, arithmetic::PLACES.max(*scale))
        }
        (_, Type::Decimal { scale, .. }) => Type::decimal(MAX_PRECISION, scale),
        (_, common) => common,
    }
}

/// Whether a subquery, at any depth, reads the round before.
pub(super) fn recurs_in_subquery(rel: &Rel) -> bool {
    let mut found = false;
    rel.walk(&mut |node| {
        let mut subqueries = node.expressions().into_iter().flat_map(Expr::subqueries);
        found |= subqueries.any(|subquery| subquery.rel().recurs() || recurs_in_subquery(subquery.rel()));
    });
    found
}

/// PostgreSQL's rules. Without them, a round would need all the rows so far, and not only those of the round before.
fn check_reads(next: &Rel, name: &str) -> Typed<()> {
    let (mut count, mut place) = (0, recurs_in_subquery(next).then_some("in a subquery of an expression"));
    next.walk(&mut |rel| match &*rel.op {
        Op::Previous { .. } => count += 1,
        Op::Aggregate { calls, .. } if !calls.is_empty() && rel.recurs() => place = Some("under an aggregate"),
        Op::Join(join) => match join.kind {
            JoinKind::Full if rel.recurs() => place = Some("in a FULL JOIN"),
            JoinKind::Left if join.right.recurs() => place = Some("on the optional side of an outer join"),
            JoinKind::Anti if join.right.recurs() => place = Some("after EXCEPT"),
            _ => {}
        },
        _ => {}
    });
    match place.or((count > 1).then_some("more than once")) {
        Some(place) => Err(misfit(format!("`{name}` cannot read itself {place}"))),
        None => Ok(()),
    }
}
