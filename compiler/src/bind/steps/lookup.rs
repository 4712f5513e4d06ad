//! `lookup`: a left join that gives each input row once. The pass `expand_lookups` adds its guards.

use chrono::{NaiveDate, NaiveTime};
use downdraft_dialects::{Function, Type, Value};

use super::map_operation::set_columns;
use super::{infer, row};
use crate::bind::guards::{about_key, key_text};
use crate::bind::query::coerce::{cast, common_type};
use crate::bind::query::{RowScope, bind_expression};
use crate::bind::stream::{Additions, Part, Stream};
use crate::bind::{Binder, Bound, all};
use crate::catalog::Table;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{Close, ColumnName, Lookup, OnMissing, SqlText};
use crate::ir::{self, Column, Expr, Field, Op, Period, Rel, SharedId};

pub fn look_up(binder: &mut Binder, spec: &Lookup) -> Bound<Stream> {
    let (input, table) = (binder.input(&spec.from), binder.normal_input(&spec.table));
    let (Stream { heading, parts }, _) = (input?, table?);
    let added = || spec.columns.keys().map(|name| name.text.as_str());
    all(spec.default.keys().map(|name| binder.position_of(name, added(), "the lookup's `columns`")))?;
    let inferred = spec.infer.as_ref().map(|own| infer::insert_stubs(binder, spec, own)).transpose()?;

    let (parts, values) =
        all(parts.into_iter().map(|part| join(binder, spec, part, &heading.names, inferred.as_deref())))?
            .into_iter()
            .unzip();
    let mut stream = Stream { heading, parts };
    set_columns(binder, &mut stream, values)?;
    Ok(stream)
}

/// The columns of both sides, and those that are computed for the join's conditions.
struct Sides {
    input: Vec<Field>,
    table: Vec<Field>,
    /// The table, for messages.
    owner: String,
    on_input: Additions,
    /// Computed from those of `on_input`.
    times: Additions,
    on_table: Additions,
    shown: Vec<(String, Column)>,
}

fn join<'a>(
    binder: &mut Binder,
    spec: &'a Lookup,
    part: Part,
    names: &[String],
    inferred: Option<&Table>,
) -> Bound<(Part, Vec<(&'a ColumnName, Expr)>)> {
    let (table, input) = (binder.normal_input(&spec.table)?, part.layout.fields(names));
    let (sides, mut lookup) = Sides::meet(binder, spec, input.clone(), table.fields)?;
    let mut stubs = None;
    if let Some(rows) = inferred.and_then(|table| infer::all_stubs(binder, table)) {
        stubs = Some((Sides::meet(binder, spec, input, rows.fields)?, rows.rel));
    }
    let values = all(spec.columns.iter().map(|(name, source)| {
        let default = spec.default.iter().find(|(other, _)| other.matches(&name.text)).map(|(_, text)| text);
        let Some(((of_stubs, among_stubs), _)) = &stubs else {
            return Ok((name, sides.value(binder, source, default, &is_missing(&lookup))?));
        };
        let otherwise = of_stubs.value(binder, source, default, &is_missing(among_stubs))?;
        let (ty, found) = (otherwise.ty.clone(), sides.stored(binder, source)?.column.expr());
        let (found, otherwise) = comparable(binder, found, otherwise, source.span)?;
        Ok((name, Expr::case([(is_missing(&lookup), otherwise)], found, ty)))
    }))?;

    let name = &binder.current_step().name;
    let Sides { on_input, times, on_table, .. } = sides;
    let rows = times.onto(on_input.onto(part.rel));
    let kept = rows.duplicate(&binder.program.ids);
    let (_, input) = share(binder, format!("{name}_input"), kept, rows.columns());
    let rows = input.look_up(on_table.onto(table.rel), lookup.on());
    let columns = rows.columns();
    let (joined, mut rel) = share(binder, name.clone(), rows, columns);
    lookup.joined = joined;
    // A second join leaves the table's indexes usable, which a union with its stubs would not.
    if let Some(((Sides { on_input, times, on_table, .. }, among_stubs), rows)) = stubs {
        rel = times.onto(on_input.onto(rel)).look_up(on_table.onto(rows), among_stubs.on());
        if std::mem::take(&mut lookup.must_match) {
            require_match(binder, &rel, [&lookup, &among_stubs]);
        }
    }
    binder.program.lookups.push(lookup);
    Ok((Part { rel, layout: part.layout }, values))
}

/// A row that matched has no NULL key, and no NULL start.
fn is_missing(lookup: &ir::Lookup) -> Expr {
    let witness = lookup.keys.first().map(|(_, stored)| stored).or(lookup.period.as_ref().map(|period| &period.start));
    Expr::any(witness.map(|column| column.expr().is_null()))
}

/// Fails the run for a row that matches neither the table nor a stub.
fn require_match(binder: &mut Binder, rows: &Rel, lookups: [&ir::Lookup; 2]) {
    let (table, ids) = (&lookups[0].table, binder.program.ids.clone());
    let key = key_text(lookups[0].shown.iter().map(|(name, column)| (name.as_str(), column)));
    let unmatched = rows.clone().filter(Expr::all(lookups.map(is_missing)));
    let message = about_key(&format!("{table} has no row for "), key, []);
    binder.guard(format!("every row has a match in {table}"), unmatched, message);
    let guard = binder.program.guards.last_mut().expect("a guard was added");
    guard.rel = guard.rel.duplicate(&ids);
}

/// Shares a relation, and reads it into these columns.
fn share(binder: &mut Binder, name: String, rel: Rel, columns: Vec<Column>) -> (SharedId, Rel) {
    let columns = columns.into_iter().zip(rel.columns()).collect();
    let shared = binder.program.share(name, rel);
    (shared, Rel::new(Op::Get { shared, columns }, binder.step))
}

/// NULL, which stands for no end, after the last day that every database has.
fn day_after(end: &Column) -> Expr {
    let last_day = NaiveDate::from_ymd_opt(9999, 12, 31).expect("it is a date").and_time(NaiveTime::MIN);
    let has_next = end.expr().compare(Function::Lt, Expr::literal(Value::Timestamp(last_day), end.ty.clone()));
    let next = Expr::call(Function::AddDays, vec![end.expr(), Expr::integer(1)], end.ty.clone());
    Expr::case([(has_next, next)], Expr::null(end.ty.clone()), end.ty.clone())
}

impl Sides {
    /// The sides, and the conditions on which they match.
    fn meet(binder: &mut Binder, spec: &Lookup, input: Vec<Field>, table: Vec<Field>) -> Bound<(Self, ir::Lookup)> {
        let [on_input, times, on_table] = [(); 3].map(|()| Additions::new(&binder.program.ids));
        let owner = format!("`{}`", spec.table);
        let mut sides = Self { input, table, owner, on_input, times, on_table, shown: Vec::new() };
        let keys = all(spec.keys.iter().map(|(own, other)| sides.key(binder, own, other)))?;
        let period = match (&spec.as_of, &spec.valid_from, &spec.valid_to) {
            (Some(as_of), Some(from), Some(to)) => Some(sides.period(binder, as_of, [from, to], spec.close)?),
            _ => None,
        };
        let lookup = ir::Lookup {
            step: binder.step,
            joined: SharedId(0),
            table: spec.table.to_string(),
            keys,
            period,
            shown: std::mem::take(&mut sides.shown),
            must_match: spec.on_missing == OnMissing::Fail,
            is_guarded: true,
        };
        Ok((sides, lookup))
    }

    fn stored(&self, binder: &mut Binder, name: &ColumnName) -> Bound<Field> {
        binder.field(&self.table, name, &self.owner).cloned()
    }

    fn key(&mut self, binder: &mut Binder, own: &ColumnName, other: &ColumnName) -> Bound<(Column, Column)> {
        let (key, stored) = (binder.field(&self.input, own, "the input").cloned(), self.stored(binder, other));
        let (key, stored) = (key?, stored?);
        let (value, stored_value) = comparable(binder, key.column.expr(), stored.column.expr(), other.span)?;
        let sought = self.on_input.add(&key.name, value);
        self.shown.push((key.name, sought.clone()));
        Ok((sought, self.on_table.add(&stored.name, stored_value)))
    }

    fn period(
        &mut self,
        binder: &mut Binder,
        as_of: &SqlText,
        [from, to]: [&ColumnName; 2],
        close: Close,
    ) -> Bound<Period> {
        let (start, end) = (self.stored(binder, from), self.stored(binder, to));
        let (start, end) = (start?.column, end?.column);
        let given = self.on_input.add("as_of", bind_moment(binder, as_of, &row(&self.input), &start.ty)?);
        let (mut at, mut at_end) =
            (binder.zone.align(given.expr(), &start.ty), binder.zone.align(given.expr(), &end.ty));
        if !binder.zone.converts(&start.ty, &end.ty) {
            at_end = at.clone();
        }
        let moment = (at.clone(), self.times.add("as_of", at.clone()));
        self.shown.push(("as_of".into(), moment.1.clone()));

        // Between two dates, the time of day decides nothing.
        if start.ty == Type::Date && end.ty == Type::Date && at.ty.is_timestamp() {
            at = cast(at, &Type::Date);
            at_end = at.clone();
        }
        // A version that ends on the day before the next one lasts through all of that day.
        let (last, at_end, includes_end) = match close {
            Close::DayBefore if end.ty == Type::Date && at_end.ty.is_timestamp() => {
                (end.expr(), cast(at_end, &Type::Date), true)
            }
            Close::DayBefore if end.ty.is_timestamp() => (day_after(&end), at_end, false),
            Close::DayBefore => (end.expr(), at_end, true),
            Close::Same => (end.expr(), at_end, false),
        };
        let (first, at) = comparable(binder, start.expr(), at, from.span)?;
        let (last, at_end) = comparable(binder, last, at_end, to.span)?;
        let is_one_time = at == at_end;
        let mut time = |value: Expr| if value == moment.0 { moment.1.clone() } else { self.times.add("as_of", value) };
        let at = time(at);
        let at_end = if is_one_time { at.clone() } else { time(at_end) };
        let (start, end) = (self.on_table.add(&start.name, first), self.on_table.add(&end.name, last));
        Ok(Period { start, end, includes_end, at, at_end })
    }

    /// The value of a new column.
    fn value(
        &self,
        binder: &mut Binder,
        source: &ColumnName,
        default: Option<&SqlText>,
        missing: &Expr,
    ) -> Bound<Expr> {
        let found = self.stored(binder, source)?.column.expr();
        let Some(text) = default else { return Ok(found) };
        let wanted = if found.ty.is_text() { &Type::Text } else { &found.ty };
        let default = bind_expression(binder, text, &row(&self.input), Some(wanted))?;
        let ty = common_type(&found.ty, &default.ty).unwrap_or(found.ty.clone());
        let (found, default) = comparable(binder, found, default, text.span)?;
        Ok(Expr::case([(missing.clone(), default)], found, ty))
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

pub fn comparable(binder: &mut Binder, a: Expr, b: Expr, span: Span) -> Bound<(Expr, Expr)> {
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
