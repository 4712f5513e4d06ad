//! `lookup`: a left join, with a guard that rows do not multiply.

use downdraft_dialects::{Function, Type, Value};
use itertools::Itertools;

use super::map_operation::set_columns;
use super::row;
use crate::bind::guards::{about_key, key_text};
use crate::bind::query::coerce::{cast, common_type};
use crate::bind::query::{RowScope, bind_expression};
use crate::bind::stream::{Additions, Kept, Part, Stream};
use crate::bind::{Binder, Bound, Relation, all};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{Close, ColumnName, Lookup, OnMissing, SqlText};
use crate::ir::{Column, Expr, JoinKind, Op, Rel};

pub fn look_up(binder: &mut Binder, spec: &Lookup) -> Bound<Stream> {
    let (input, table) = (binder.input(&spec.from), binder.normal_input(&spec.table));
    let (Stream { heading, parts }, _) = (input?, table?);
    let added = || spec.columns.keys().map(|name| name.text.as_str());
    all(spec.default.keys().map(|name| binder.position_of(name, added(), "the lookup's `columns`")))?;

    let (parts, values) = all(parts.into_iter().map(|part| {
        let input = part.keep(binder, &format!("{}_input", binder.current_step().name));
        guard_single_match(binder, spec, &input, &heading.names)?;
        if spec.on_missing == OnMissing::Fail {
            let sides = Sides::new(binder, spec, &input, &heading.names)?;
            let message = about_key(&format!("{} has no row for ", spec.table), sides.sought_text(), []);
            binder.guard(
                format!("every row has a match in {}", spec.table),
                sides.input.rel.join(JoinKind::Anti, sides.table.rel, sides.on),
                message,
            );
        }
        let sides = Sides::new(binder, spec, &input, &heading.names)?;
        join(binder, spec, sides, &heading.names)
    }))?
    .into_iter()
    .unzip();
    let mut stream = Stream { heading, parts };
    set_columns(binder, &mut stream, values)?;
    Ok(stream)
}

/// Fresh reads of the input and the lookup table, and their join condition.
struct Sides {
    input: Part,
    table: Relation,
    on: Vec<Expr>,
    /// The input's keys, and its `as_of`, each with its name.
    sought: Vec<(String, Column)>,
    table_keys: Vec<Column>,
}

impl Sides {
    fn new(binder: &mut Binder, spec: &Lookup, input: &Kept, names: &[String]) -> Bound<Self> {
        let (mut input, mut table) = (input.read(binder), binder.normal_input(&spec.table)?);
        let (fields, owner) = (input.layout.fields(names), format!("`{}`", spec.table));
        let (mut on_input, mut on_table) = (Additions::new(&binder.program.ids), Additions::new(&binder.program.ids));
        let keys = all(spec.keys.iter().map(|(own, other)| {
            let (key, stored) = (binder.field(&fields, own, "the input"), binder.field(&table.fields, other, &owner));
            let (key, stored) = (key?, stored?);
            let (value, stored_value) = comparable(binder, key.column.expr(), stored.column.expr(), other.span)?;
            Ok(((key.name.clone(), on_input.add(&key.name, value)), on_table.add(&stored.name, stored_value)))
        }))?;
        let (mut sought, table_keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let mut on: Vec<_> = sought
            .iter()
            .zip(&table_keys)
            .map(|((_, key), stored)| stored.expr().compare(Function::Eq, key.expr()))
            .collect();

        let mut aligned = Additions::new(&binder.program.ids);
        if let (Some(as_of), Some(from), Some(to)) = (&spec.as_of, &spec.valid_from, &spec.valid_to) {
            let (start, end) = (binder.field(&table.fields, from, &owner), binder.field(&table.fields, to, &owner));
            let (start, end) = (&start?.column, &end?.column);
            let given = on_input.add("as_of", bind_moment(binder, as_of, &row(&fields), &start.ty)?);
            let moment = aligned.add("as_of", binder.zone.align(given.expr(), &start.ty));
            let (begun, at) = comparable(binder, start.expr(), moment.expr(), from.span)?;
            on.push(begun.compare(Function::LtEq, at));
            sought.push(("as_of".into(), moment.clone()));
            let moment = match binder.zone.converts(&start.ty, &end.ty) {
                true => {
                    let other = aligned.add("as_of", binder.zone.align(given.expr(), &end.ty));
                    sought.push(("as_of".into(), other.clone()));
                    other
                }
                false => moment,
            };
            // A version that ends on the day before the next one lasts through all of that day.
            let (last, at, ends) = match spec.close {
                Close::DayBefore if end.ty == Type::Date && moment.ty.is_timestamp() => {
                    (end.expr(), cast(moment.expr(), &Type::Date), Function::GtEq)
                }
                Close::DayBefore if end.ty.is_timestamp() => (
                    Expr::call(Function::AddDays, vec![end.expr(), Expr::integer(1)], end.ty.clone()),
                    moment.expr(),
                    Function::Gt,
                ),
                Close::DayBefore => (end.expr(), moment.expr(), Function::GtEq),
                Close::Same => (end.expr(), moment.expr(), Function::Gt),
            };
            let (last, at) = comparable(binder, last, at, to.span)?;
            on.push(Expr::any([last.compare(ends, at), end.expr().is_null()]));
        }
        input.rel = aligned.onto(on_input.onto(input.rel));
        table.rel = on_table.onto(table.rel);
        Ok(Self { input, table, on, sought, table_keys })
    }

    fn sought_text(&self) -> Vec<Expr> {
        key_text(self.sought.iter().map(|(name, column)| (name.as_str(), column)))
    }
}

/// A quoted time is an instant if it has an offset, and else a local time.
fn bind_moment(binder: &mut Binder, text: &SqlText, row: &RowScope, like: &Type) -> Bound<Expr> {
    let moment = bind_expression(binder, text, row, None)?;
    let is_read_as = |text: &str, ty: &Type| Value::parse(text, ty).is_some();
    let (local, instant) = (Type::Timestamp(6), Type::TimestampTz(6));
    let wanted = match moment.as_literal() {
        None => return Ok(moment),
        Some(Value::Text(text)) if is_read_as(text, &local) => {
            if binder.zone.converts(&local, like) {
                &local
            } else {
                like
            }
        }
        Some(Value::Text(text)) if is_read_as(text, &instant) => &instant,
        Some(_) => like,
    };
    bind_expression(binder, text, row, Some(wanted))
}

fn comparable(binder: &mut Binder, a: Expr, b: Expr, span: Span) -> Bound<(Expr, Expr)> {
    match common_type(&a.ty, &b.ty) {
        _ if a.ty.is_like(&b.ty) => Ok((a, b)),
        Some(ty) => Ok((cast(a, &ty), cast(b, &ty))),
        None => {
            let mistake =
                Diagnostic::new(Code::TypeMismatch, span, format!("{} cannot be compared with {}", a.ty, b.ty));
            Err(binder.report(mistake.help("convert one of them with CAST in a query first")))
        }
    }
}

fn guard_single_match(binder: &mut Binder, spec: &Lookup, input: &Kept, names: &[String]) -> Bound<()> {
    let sides = Sides::new(binder, spec, input, names)?;
    if has_unique_keys(&sides) {
        return Ok(());
    }
    let message = about_key(
        &format!("{} has several rows for ", spec.table),
        sides.sought_text(),
        [Expr::text(", and a lookup takes one")],
    );
    let Sides { input, table, on, sought, table_keys } = sides;
    let rows = if spec.as_of.is_none() {
        input.rel.join(
            JoinKind::Semi,
            binder.program.repeated(table.rel, table_keys.into_iter().unique().collect()),
            on,
        )
    } else {
        let sought: Vec<_> = sought.into_iter().map(|(_, column)| column).unique().collect();
        binder
            .program
            .repeated(input.rel.aggregate(sought.clone(), Vec::new()).join(JoinKind::Inner, table.rel, on), sought)
    };
    binder.guard(format!("no row has several matches in {}", spec.table), rows, message);
    Ok(())
}

/// NULL matches nothing, so a unique index proves this even on columns that may be NULL.
fn has_unique_keys(sides: &Sides) -> bool {
    let Op::Scan(scan) = &*sides.table.rel.op else { return false };
    let is_key = |position: &usize| sides.table_keys.contains(&scan.columns[*position].0);
    let unique = scan.table.indexes.iter().filter(|index| index.unique && !index.partial).map(|index| &index.columns);
    unique.chain([&scan.table.primary_key]).any(|key| scan.table.is_regular(key) && key.iter().all(is_key))
}

fn join<'a>(
    binder: &mut Binder,
    spec: &'a Lookup,
    sides: Sides,
    names: &[String],
) -> Bound<(Part, Vec<(&'a ColumnName, Expr)>)> {
    let Sides { input, table, on, table_keys, .. } = sides;
    let fields = input.layout.fields(names);
    // A row that matched has no NULL key.
    let missing = Expr::any(table_keys.first().map(|key| key.expr().is_null()));
    let values = all(spec.columns.iter().map(|(name, source)| {
        let found = binder.field(&table.fields, source, &format!("`{}`", spec.table))?.column.expr();
        let Some((_, text)) = spec.default.iter().find(|(other, _)| other.matches(&name.text)) else {
            return Ok((name, found));
        };
        let default = bind_expression(
            binder,
            text,
            &row(&fields),
            Some(if found.ty.is_text() { &Type::Text } else { &found.ty }),
        )?;
        let ty = common_type(&found.ty, &default.ty).unwrap_or(found.ty.clone());
        let (found, default) = comparable(binder, found, default, text.span)?;
        Ok((name, Expr::case([(missing.clone(), default)], found, ty)))
    }))?;
    let rel: Rel = input.rel.join(JoinKind::Left, table.rel, on);
    Ok((Part { rel, layout: input.layout }, values))
}
