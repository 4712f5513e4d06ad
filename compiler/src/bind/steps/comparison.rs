//! `table_comparison`: a [`Compare`] node, whose pairs are classified as inserts, updates and deletes.

use std::rc::Rc;
use std::sync::Arc;

use downdraft_dialects::{Function, Type, WindowFunction};
use itertools::Itertools;

use super::absence::DeleteLimit;
use super::versioning::Versioning;
use super::{Members, Windows, bind_order, create, drift, is_first, members, row};
use crate::bind::convert::Usage;
use crate::bind::guards::{about_key, differs, key_text, limit_text};
use crate::bind::query::{bind_condition, bind_sort_key};
use crate::bind::stream::{
    Additions, Basis, Cell, ChainRole, Comparison, Heading, Kept, Layout, Operation, Stream, break_ties,
};
use crate::bind::{Binder, Bound, Relation, all};
use crate::catalog::{Filled, Table};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{
    ComparisonMethod, Deletes, Duplicates, HistoryPreserving, LoadMode, StepKind, TableComparison, TableTarget,
};
use crate::ir::{Column, Compare, CompareGuards, Expr, Field, Method, Rel, SortKey, Unmatched};
use crate::name::Name;

/// The `history_preserving` step that the current step's changes reach, if any.
pub fn history_after<'a>(binder: &Binder<'a>) -> Option<&'a HistoryPreserving> {
    let mut carriers = vec![binder.step.0];
    for (position, step) in binder.flow.steps.iter().enumerate().skip(binder.step.0 + 1) {
        let Some(from) = step.kind.from() else { continue };
        let source = binder.flow.resolve(from, from.span);
        if !matches!(source, Ok(crate::flow::Reference::Step { position, .. }) if carriers.contains(&position)) {
            continue;
        }
        match &step.kind {
            StepKind::HistoryPreserving(history) => return Some(history),
            StepKind::TableComparison(_) | StepKind::Validation(_) | StepKind::Assert(_) => {}
            StepKind::TableTarget(target) if !matches!(target.mode, LoadMode::Apply { .. }) => {}
            _ => carriers.push(position),
        }
    }
    None
}

/// The history that a target keeps, by its mode or by a step before it.
pub fn history_of<'a>(binder: &Binder<'a>, target: &'a TableTarget) -> Option<&'a HistoryPreserving> {
    let mut from = match &target.mode {
        LoadMode::History { history, .. } => return Some(history),
        LoadMode::Apply { .. } => &target.from,
        LoadMode::Compare(_) | LoadMode::Replace { .. } => return None,
    };
    loop {
        let Ok(crate::flow::Reference::Step { position, .. }) = binder.flow.resolve(from, from.span) else {
            return None;
        };
        from = match &binder.flow.steps[position].kind {
            StepKind::HistoryPreserving(history) => return Some(history),
            StepKind::TableComparison(_) => return None,
            kind => kind.from()?,
        };
    }
}

pub fn compare(binder: &mut Binder, spec: &TableComparison, history: Option<&HistoryPreserving>) -> Bound<Stream> {
    let input = binder.normal_input(&spec.from);
    let table = match (binder.find_table(&spec.table, spec.table.span)?, &input) {
        (Some(table), _) => table,
        (None, _) if binder.flow_creates(&spec.table) => {
            create::compared(binder, spec, history, &input.clone()?.fields)?
        }
        (None, _) => binder.table(&spec.table, spec.table.span)?,
    };
    let table = match &input {
        Ok(input) => {
            let loaded = loaded_fields(binder, spec, input, &table)?;
            drift::take_in(binder, table, &loaded, spec.table.span)?
        }
        Err(_) => table,
    };
    let mut members = Members::of(binder, &table)?;
    let input = input.and_then(|input| members.as_real_rows(binder, &table, input, spec.table.span));
    let versioning = history.map(|history| Versioning::new(binder, history, &table)).transpose();
    let known_versioning = versioning.as_ref().ok().and_then(Option::as_ref);
    let visible = visible_rows(binder, spec, &table, known_versioning, &members);
    let period = known_versioning.and_then(|versioning| versioning.period.as_ref());
    let period = period.map_or_else(Vec::new, |period| vec![period.from, period.to]);
    let keys = binder.table_positions(&table, &spec.keys);
    let generated_key = spec.generated_key.as_ref().map(|name| binder.table_position(&table, name)).transpose();
    let input = Input::new(binder, spec, input?, &table, &period);

    let (input, (visible, visibility), keys, generated_key) = (input?, visible?, keys?, generated_key?);
    let supplied: Vec<_> = input.values.iter().map(|(position, _)| *position).collect();
    all(keys.iter().zip(spec.keys.iter()).map(|(key, name)| require_supplied(binder, &supplied, *key, name)))?;
    let keys: Vec<_> = keys.into_iter().unique().collect();
    if let Some(versioning) = known_versioning {
        let values: Vec<_> = supplied.iter().copied().filter(|position| !versioning.owns(*position)).collect();
        members.unfilled = drift::unfilled(binder, &table, &values, spec.table.span);
    }
    let mut comparison = Comparison {
        table,
        keys,
        generated_key,
        compared: Vec::new(),
        supplied,
        filter: spec.filter.clone(),
        visibility,
        period,
        has_history: history.is_some(),
        members,
    };
    comparison.compared = compared_columns(binder, spec, &comparison, versioning?.as_ref())?;

    let has_converted_instants = input.has_converted_instants;
    let pairs = Pairs::new(binder, spec, &comparison, input, visible);
    let parts = pairs.into_changes(binder, spec, &comparison);
    let names = comparison.table.columns.iter().map(|column| column.name.clone()).collect();
    let comparison = Some(Rc::new(comparison));
    Ok(Stream { heading: Heading { names, comparison, order_is_total: true, has_converted_instants }, parts })
}

/// The input's columns, without those that only `order_by` uses and that an existing table need not have.
fn loaded_fields(binder: &mut Binder, spec: &TableComparison, input: &Relation, table: &Table) -> Bound<Vec<Field>> {
    let sort_keys = all(spec.order_by.iter().map(|text| bind_sort_key(binder, text, &row(&input.fields))))?;
    let is_loaded = |field: &&Field| {
        binder.creates(table)
            || table.columns.iter().any(|own| Name::bare(&field.name).matches(&own.name))
            || !sort_keys.iter().any(|(key, ..)| key.columns().contains(&&field.column))
    };
    Ok(input.fields.iter().filter(is_loaded).cloned().collect())
}

/// The rows that the comparison sees, and the positions of the columns that decide this.
fn visible_rows(
    binder: &mut Binder,
    spec: &TableComparison,
    table: &Arc<Table>,
    versioning: Option<&Versioning>,
    members: &Members,
) -> Bound<(Relation, Vec<usize>)> {
    let Relation { rel, fields, order } = binder.scan(table, 0);
    let columns = rel.columns();
    let filter = spec.filter.as_ref().map(|filter| bind_condition(binder, filter, &row(&fields))).transpose()?;
    let conditions = filter
        .into_iter()
        .flat_map(Expr::conjuncts)
        .chain(versioning.map(|versioning| members.is_current(versioning, &columns)))
        .chain(members.is_known(table, &columns).conjuncts());
    let condition = Expr::all(conditions.fold(Vec::new(), |mut distinct, condition| {
        if !distinct.contains(&condition) {
            distinct.push(condition);
        }
        distinct
    }));
    let deciding = columns.iter().positions(|column| condition.columns().contains(&column));
    // A row cannot be found by its stub flag, whose NULL the comparison does not see.
    let deciding = deciding.filter(|own| !members.is_flag(*own)).collect();
    Ok((Relation { rel: members.with_plain_flag(binder, table, rel.filter(condition)), fields, order }, deciding))
}

pub fn require_supplied(
    binder: &mut Binder,
    supplied: &[usize],
    position: usize,
    name: &crate::flow::ColumnName,
) -> Bound<()> {
    if supplied.contains(&position) {
        return Ok(());
    }
    let mistake = Diagnostic::new(
        Code::UnknownColumn,
        name.span,
        format!("the table has a column `{name}`, but the input does not"),
    );
    Err(binder.report(mistake.help(format!("add it to the input, or rename a column with `AS {name}`"))))
}

fn compared_columns(
    binder: &mut Binder,
    spec: &TableComparison,
    comparison: &Comparison,
    versioning: Option<&Versioning>,
) -> Bound<Vec<usize>> {
    let table = &comparison.table;
    let ignored = binder.table_positions(table, &spec.ignore);
    let listed = spec.compare.as_ref().map(|names| {
        all(names.iter().map(|name| {
            let position = binder.table_position(table, name)?;
            require_supplied(binder, &comparison.supplied, position, name).map(|()| position)
        }))
    });
    let (listed, ignored) = (listed.transpose()?, ignored?);
    let counts = |position: &usize| {
        Some(*position) != comparison.generated_key
            && table.columns[*position].filled != Filled::Computed
            && !versioning.is_some_and(|versioning| versioning.owns(*position))
    };
    let chosen = listed.unwrap_or_else(|| comparison.supplied.iter().copied().filter(counts).collect());
    // Changes in `overwrite` columns must be detected even if `compare` omits them.
    let overwritten = versioning
        .iter()
        .flat_map(|versioning| &versioning.overwritten)
        .filter(|position| comparison.supplied.contains(position));
    let chosen = chosen.into_iter().chain(overwritten.copied()).filter(|position| !ignored.contains(position));
    // Stubs and new columns are filled in whatever is compared.
    let Members { flag, unfilled, insert_only, .. } = &comparison.members;
    let chosen = chosen.chain(flag.iter().map(|flag| flag.position)).chain(unfilled.iter().copied()).unique();
    Ok(chosen.filter(|position| !comparison.keys.contains(position) && !insert_only.contains(position)).collect())
}

/// The input, converted to the table's types.
struct Input {
    rel: Rel,
    /// Each with its position in the table.
    values: Vec<(usize, Column)>,
    /// Orders the rows of one key.
    order: Vec<SortKey>,
    has_converted_instants: bool,
}

impl Input {
    fn new(
        binder: &mut Binder,
        spec: &TableComparison,
        input: Relation,
        table: &Table,
        period: &[usize],
    ) -> Bound<Self> {
        let sort_keys = all(spec.order_by.iter().map(|text| bind_sort_key(binder, text, &row(&input.fields))))?;
        let ignored: Vec<_> = input.fields.iter().filter(|field| drift::ignores(binder, table, &field.name)).collect();
        let is_spare = |field: &Field| {
            ignored.contains(&field) || sort_keys.iter().any(|(key, ..)| key.columns().contains(&&field.column))
        };
        let positions = binder.match_columns(&input.fields, table, spec.table.span, is_spare)?;
        let matched = positions.into_iter().zip(&input.fields);
        let mut values: Vec<_> =
            matched.filter_map(|(position, field)| Some((position?, field.column.clone()))).collect();
        let (rel, order) = bind_order(binder, &spec.order_by, &input.fields, input.rel)?;
        let (mut aligned, mut has_converted_instants) = (Additions::new(&binder.program.ids), false);
        for (position, value) in values.iter_mut().filter(|(position, _)| period.contains(position)) {
            let column = &table.columns[*position];
            has_converted_instants |= binder.zone.converts(&value.ty, &column.ty);
            *value = aligned.add(&column.name, binder.zone.align(value.expr(), &column.ty));
        }
        let rel = binder.keep_whole(aligned.onto(rel), table, &mut values, spec.table.span)?;
        let rel = binder.convert_all(rel, table, &mut values, Usage::Compared, spec.table.span)?;
        let order = break_ties([order, input.order].concat(), values.iter().map(|(_, value)| value));
        Ok(Self { rel, values, order, has_converted_instants })
    }
}

fn value_at(values: &[(usize, Column)], position: usize) -> Option<&Column> {
    values.iter().find(|(own, _)| *own == position).map(|(_, value)| value)
}

fn values_at(values: &[(usize, Column)], positions: &[usize]) -> Vec<Column> {
    positions.iter().filter_map(|position| value_at(values, *position)).cloned().collect()
}

/// Input rows paired with the table rows that they differ from.
struct Pairs {
    rel: Rel,
    values: Vec<(usize, Column)>,
    stored: Vec<Column>,
    in_input: Column,
    in_table: Column,
    /// A row's place among those of its key, where keys may repeat.
    place: Option<Column>,
    delete_limit: Option<DeleteLimit>,
}

impl Pairs {
    fn new(
        binder: &mut Binder,
        spec: &TableComparison,
        comparison: &Comparison,
        input: Input,
        visible: Relation,
    ) -> Self {
        let ids = &binder.program.ids;
        let Input { mut rel, mut values, order, .. } = input;
        let stored = visible.rel.columns();
        let beside_stored = |positions: &[usize]| -> Vec<_> {
            values_at(&values, positions)
                .into_iter()
                .zip(positions.iter().map(|position| stored[*position].clone()))
                .collect()
        };
        let (keys, compared) = (beside_stored(&comparison.keys), beside_stored(&comparison.compared));

        let place = (spec.duplicates != Duplicates::Error).then(|| {
            let mut windows = Windows::new(ids, values_at(&values, &comparison.keys), order);
            let place = windows.row_number("place");
            let mut counts = Expr::boolean(true);
            if spec.duplicates == Duplicates::Sequence {
                // Compare with the previous input row: changed or not, its values are what the table would hold.
                let changes =
                    compared.iter().map(|(value, _)| differs(value, &windows.peek(WindowFunction::Lag, value)));
                counts = Expr::any([is_first(&place), Expr::any(changes)]);
            }
            rel = windows.onto(rel.take()).filter(counts);
            place
        });

        let (in_input, in_table) = (ids.column("in_input", Type::Boolean), ids.column("in_table", Type::Boolean));
        let compare = Compare {
            input: rel,
            table: visible.rel,
            guards: guards(spec, comparison, &keys),
            keys,
            differing: place.is_none().then(|| compared.clone()),
            latest_by: comparison.latest_by().map(|position| stored[position].clone()),
            is_current_only: comparison.has_history,
            unmatched: match spec.deletes {
                Deletes::None => Unmatched::None,
                Deletes::Latest if comparison.latest_by().is_some() => Unmatched::Latest,
                Deletes::All | Deletes::Latest => Unmatched::All,
            },
            in_input: in_input.clone(),
            in_table: in_table.clone(),
            method: match spec.method {
                ComparisonMethod::Auto => Method::Auto,
                ComparisonMethod::RowByRow => Method::RowByRow,
                ComparisonMethod::Cached => Method::Cached,
                ComparisonMethod::Sorted => Method::Sorted,
            },
            lookup: None,
        };
        let (mut rel, delete_limit) = members::pairs(binder, compare, comparison);
        if let Some(place) = &place {
            let one_sided = [in_input.expr().is_null(), in_table.expr().is_null(), is_first(place).negated()];
            rel = rel.filter(Expr::any(
                one_sided.into_iter().chain(compared.iter().map(|(value, stored)| differs(value, stored))),
            ));
        }
        let rel = binder.check_all(rel, &comparison.table, &mut values);
        Self { rel, values, stored, in_input, in_table, place, delete_limit }
    }

    /// Builds one shared relation of changes, and a part for each operation code that filters it.
    fn into_changes(
        mut self,
        binder: &mut Binder,
        spec: &TableComparison,
        comparison: &Comparison,
    ) -> Vec<crate::bind::stream::Part> {
        let ids = binder.program.ids.clone();
        let before = if spec.duplicates == Duplicates::Sequence {
            self.left_by_previous(binder, comparison)
        } else {
            self.stored.iter().map(Column::expr).collect()
        };
        let code = ids.column("op", Type::Text);
        let mut columns = vec![(code.clone(), self.code(spec))];
        let mut column = |name: String, value: Expr| {
            columns.push((ids.column(name, value.ty.clone()), value));
            columns[columns.len() - 1].0.clone()
        };
        let cells = comparison.table.columns.iter().zip(before).enumerate().map(|(position, (own, before))| {
            match value_at(&self.values, position) {
                None => Cell::stored(column(own.name.clone(), before)),
                Some(value) if !comparison.keys.contains(&position) => Cell {
                    before: Some(column(format!("old_{}", own.name), before)),
                    ..Cell::new(column(own.name.clone(), value.expr()))
                },
                Some(key) if spec.deletes == Deletes::None => Cell::stored(column(own.name.clone(), key.expr())),
                Some(key) => Cell::stored(column(
                    own.name.clone(),
                    Expr::call(Function::Coalesce, vec![key.expr(), before], own.ty.clone()),
                )),
            }
        });
        let cells: Vec<_> = cells.collect();
        let place = self.place.map(|place| column("place".into(), place.expr()));
        let order = comparison.keys.iter().map(|key| &cells[*key].value).chain(&place).map(Column::ascending).collect();
        let layout = Layout { basis: Basis::Compared, ..Layout::new(Operation::Update, cells, order) };
        let shared = binder.program.share(changes_name(binder), self.rel.project(columns));
        let changes = Kept { shared, layout };
        if let Some(limit) = self.delete_limit {
            let rows = binder.program.get(shared, binder.step);
            let is_delete = rows.columns()[0].expr().compare(Function::Eq, Operation::Delete.literal());
            limit.guard(binder, rows.filter(is_delete));
        }

        let codes = [Operation::Insert, Operation::Update]
            .into_iter()
            .chain((spec.deletes != Deletes::None).then_some(Operation::Delete));
        let part = |op: Operation| {
            let mut added = Additions::new(&ids);
            let cells = changes.layout.cells.iter().enumerate().map(|(position, cell)| match op {
                Operation::Update => cell.clone(),
                Operation::Delete => Cell::stored(cell.found_by().clone()),
                _ if comparison.supplied.contains(&position) => Cell::new(cell.value.clone()),
                _ => added.unset_cell(&cell.value.name, &cell.value.ty),
            });
            let role = match (spec.duplicates, op) {
                (Duplicates::Sequence, Operation::Insert) => ChainRole::Head,
                (Duplicates::Sequence, Operation::Update) => ChainRole::Tail,
                _ => ChainRole::Alone,
            };
            let layout = Layout { op, cells: cells.collect(), role, ..changes.layout.clone() };
            changes.select(binder, code.expr().compare(Function::Eq, op.literal()), added, layout)
        };
        codes.map(part).collect()
    }

    fn code(&self, spec: &TableComparison) -> Expr {
        let new_key = self.in_table.expr().is_null();
        let inserted = match (&self.place, spec.duplicates) {
            (Some(place), Duplicates::Sequence) => Expr::all([new_key, is_first(place)]),
            (Some(place), _) => Expr::any([new_key, is_first(place).negated()]),
            (None, _) => new_key,
        };
        let deleted =
            (spec.deletes != Deletes::None).then(|| (self.in_input.expr().is_null(), Operation::Delete.literal()));
        Expr::case(
            deleted.into_iter().chain([(inserted, Operation::Insert.literal())]),
            Operation::Update.literal(),
            Type::Text,
        )
    }

    /// Each table column's value after the previous change of the same key.
    fn left_by_previous(&mut self, binder: &Binder, comparison: &Comparison) -> Vec<Expr> {
        let partition = [values_at(&self.values, &comparison.keys), vec![self.in_input.clone()]].concat();
        let mut windows =
            Windows::new(&binder.program.ids, partition, self.place.iter().map(Column::ascending).collect());
        let follows = windows.peek(WindowFunction::Lag, &self.in_input).expr().is_null().negated();
        let before = self.stored.iter().enumerate().map(|(position, stored)| {
            let value = value_at(&self.values, position).filter(|_| !comparison.keys.contains(&position));
            let previous = value.map(|value| (follows.clone(), windows.peek(WindowFunction::Lag, value).expr()));
            Expr::case(previous, stored.expr(), stored.ty.clone())
        });
        let before = before.collect();
        self.rel = windows.onto(self.rel.take());
        before
    }
}

/// A target that compares has another output under its name, so its changes get a suffix.
fn changes_name(binder: &Binder) -> String {
    let step = binder.current_step();
    if matches!(step.kind, StepKind::TableComparison(_)) { step.name.clone() } else { format!("{}_changes", step.name) }
}

fn guards(spec: &TableComparison, comparison: &Comparison, keys: &[(Column, Column)]) -> CompareGuards {
    let table = &comparison.table;
    let names = || comparison.keys.iter().map(|key| table.columns[*key].name.as_str());
    let deletes = spec.deletes != Deletes::None;
    CompareGuards {
        repeated_key: (spec.duplicates == Duplicates::Error).then(|| {
            let advice = Expr::text("; remove the duplicates, or set duplicates and order_by");
            about_key(
                "the input has several rows with ",
                key_text(names().zip(keys.iter().map(|(input, _)| input))),
                [advice],
            )
        }),
        ambiguous: comparison.latest_by().is_none().then(|| {
            let advice = Expr::text(match comparison.generated_key {
                None => "; set generated_key to compare the latest, or hide the others with filter",
                Some(_) => ", and its generated key does not tell which is the latest; hide the others with filter",
            });
            about_key(
                &format!("{table} has several rows with "),
                key_text(names().zip(keys.iter().map(|(_, stored)| stored))),
                [advice],
            )
        }),
        empty_input: (deletes && !spec.allow_empty).then(|| {
            format!(
                "the input is empty, so every key of {table} would count as deleted; if that is right, set allow_empty"
            )
        }),
        max_unmatched: spec.max_deletes.as_ref().filter(|_| deletes).map(|limit| {
            (
                **limit,
                format!(
                    "more rows of {table} would count as deleted than max_deletes allows ({})",
                    limit_text(**limit)
                ),
            )
        }),
    }
}
