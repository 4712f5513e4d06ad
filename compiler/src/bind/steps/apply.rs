//! From a stream to the statements that change a table: one for each operation and list of columns.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{last_of_each, sequence};
use crate::bind::convert::Usage;
use crate::bind::merge::Merged;
use crate::bind::stream::{Basis, Comparison, Heading, Layout, Operation, Part, Stream};
use crate::bind::{Binder, Bound, all};
use crate::catalog::{Filled, Table};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::flow::{ColumnName, Spanned};
use crate::ir::{Column, KeyMatch, Rel, Write};

/// Each `usize` here is a position in the stream, unless it is said to be one in the table.
struct Apply<'a> {
    table: &'a Table,
    span: Span,
    heading: &'a Heading,
    /// For each of the stream's columns, its position in the table.
    positions: Vec<usize>,
    /// The comparison, if it was with this very table.
    comparison: Option<&'a Comparison>,
}

pub fn writes(
    binder: &mut Binder,
    stream: Stream,
    table: &Table,
    keys: Option<&Spanned<Vec<ColumnName>>>,
    span: Span,
) -> Bound<Vec<Write>> {
    let Stream { heading, parts } = stream;
    let fields = parts[0].layout.fields(&heading.names);
    let positions = binder.match_columns(&fields, table, span, |_| false)?.into_iter().flatten().collect();
    let comparison = heading.comparison.as_deref().filter(|comparison| comparison.table.is(table));
    let apply = Apply { table, span, heading: &heading, positions, comparison };

    let (inserts, changes): (Vec<_>, Vec<_>) =
        sequence::fold(binder, parts).into_iter().partition(|part| part.layout.op.adds_row());
    let given = keys.map(|names| apply.given_keys(binder, names)).transpose()?;
    let mut writes = Vec::new();
    if !changes.is_empty() {
        let keys = given.map_or_else(|| apply.default_keys(binder), Ok)?;
        let (deletes, updates): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|part| part.layout.op == Operation::Delete);
        if !deletes.is_empty() {
            writes.push(apply.delete(binder, deletes, &keys));
        }
        for (columns, parts) in grouped(updates, |layout| apply.updated_columns(layout, &keys)) {
            writes.push(apply.update(binder, parts, &keys, &columns));
        }
    }
    let given_by_any: Vec<_> =
        (0..fields.len()).map(|column| inserts.iter().any(|part| !part.layout.cells[column].unset)).collect();
    for (columns, parts) in grouped(inserts, |layout| apply.inserted_columns(layout, &given_by_any)) {
        writes.push(apply.insert(binder, parts, &columns));
    }
    all(writes)
}

fn grouped(parts: Vec<Part>, columns: impl Fn(&Layout) -> Vec<usize>) -> IndexMap<Vec<usize>, Vec<Part>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    parts.into_iter().for_each(|part| groups.entry(columns(&part.layout)).or_default().push(part));
    groups
}

impl Apply<'_> {
    fn filled(&self, column: usize) -> Filled {
        self.table.columns[self.positions[column]].filled
    }

    fn given_keys(&self, binder: &mut Binder, names: &[ColumnName]) -> Bound<Vec<usize>> {
        all(names
            .iter()
            .map(|name| binder.position_of(name, self.heading.names.iter().map(String::as_str), "the input")))
    }

    /// Maps table positions to stream positions. `None` if the stream lacks one.
    fn in_stream(&self, table_positions: &[usize]) -> Option<Vec<usize>> {
        table_positions.iter().map(|wanted| self.positions.iter().position(|position| position == wanted)).collect()
    }

    fn is_unique(&self, columns: &[usize]) -> bool {
        self.table
            .keys()
            .filter_map(|key| self.in_stream(key))
            .any(|key| key.iter().all(|column| columns.contains(column)))
    }

    fn default_keys(&self, binder: &mut Binder) -> Bound<Vec<usize>> {
        let source = self.heading.comparison.as_deref();
        let primary_key = self.in_stream(&self.table.primary_key).filter(|key| !key.is_empty());
        match (source.and_then(|source| source.generated_key), primary_key, source) {
            // The generated key may be a version number per key, and so not unique by itself.
            (Some(generated), _, Some(source)) if self.comparison.is_some() && !self.is_unique(&[generated]) => {
                Ok([generated].into_iter().chain(source.keys.iter().copied()).unique().collect())
            }
            (Some(generated), ..) => Ok(vec![generated]),
            // SQLite lets many rows have NULL as their primary key, which then does not tell them apart.
            (None, Some(primary_key), _)
                if let Some(own) = self.comparison
                    && !self.is_unique(&primary_key)
                    && !primary_key.iter().all(|key| own.keys.contains(key)) =>
            {
                Ok(primary_key.iter().chain(&own.keys).chain(&own.visibility).copied().unique().collect())
            }
            (None, Some(primary_key), _) => Ok(primary_key),
            // Rows that the comparison did not see, such as closed versions, must not be found by their key.
            (None, None, Some(source)) => {
                let visibility = self.comparison.iter().flat_map(|comparison| &comparison.visibility);
                Ok(source.keys.iter().chain(visibility).copied().unique().collect())
            }
            (None, None, None) => {
                let message = format!("updates and deletes need a key to find their rows in {}", self.table);
                let help = "set `keys` on the target, or give the input the table's primary key";
                Err(binder.report(Diagnostic::new(Code::InvalidStep, self.span, message).help(help)))
            }
        }
    }

    fn updated_columns(&self, layout: &Layout, keys: &[usize]) -> Vec<usize> {
        let knows_row = self.comparison.is_some() && layout.basis != Basis::Unknown;
        let writable = |column: &usize| !matches!(self.filled(*column), Filled::Computed | Filled::IdentityAlways);
        let given = || (0..layout.cells.len()).filter(writable).filter(|column| !layout.cells[*column].unset);
        let is_known = |column: &usize| layout.cells[*column].is_unchanged() && (knows_row || keys.contains(column));
        let changed: Vec<_> = given().filter(|column| !is_known(column)).collect();
        // An update that changes no column must still be counted, and fire its triggers.
        if changed.is_empty() { given().take(1).collect() } else { changed }
    }

    /// A column whose default is NULL is written as NULL if another part gives it, so that both are one statement.
    fn inserted_columns(&self, layout: &Layout, given_by_any: &[bool]) -> Vec<usize> {
        let written = |column: &usize| match self.filled(*column) {
            Filled::Computed => false,
            Filled::Null => given_by_any[*column],
            _ => !layout.cells[*column].unset,
        };
        (0..layout.cells.len()).filter(written).collect()
    }

    fn values(&self, layout: &Layout, columns: &[usize]) -> Vec<(usize, Column)> {
        columns.iter().map(|column| (self.positions[*column], layout.cells[*column].value.clone())).collect()
    }

    fn stored(&self, binder: &mut Binder, rel: Rel, values: &mut [(usize, Column)]) -> Bound<Rel> {
        let rel = binder.keep_whole(rel, self.table, values, self.span)?;
        let rel = binder.convert_all(rel, self.table, values, Usage::Written, self.span)?;
        Ok(binder.check_all(rel, self.table, values))
    }

    fn key_matches(&self, binder: &mut Binder, part: Part, keys: &[usize]) -> Bound<(Part, Vec<KeyMatch>)> {
        let mut values: Vec<_> =
            keys.iter().map(|key| (self.positions[*key], part.layout.cells[*key].found_by().clone())).collect();
        let rel = binder.convert_all(part.rel, self.table, &mut values, Usage::Compared, self.span)?;
        let generated_key = self.heading.comparison.as_ref().and_then(|comparison| comparison.generated_key);
        let matches = keys.iter().zip(values).map(|(key, (position, value))| KeyMatch {
            position,
            value,
            nulls_match: self.table.columns[position].nullable && Some(*key) != generated_key,
        });
        Ok((Part { rel, layout: part.layout }, matches.collect()))
    }

    fn delete(&self, binder: &mut Binder, parts: Vec<Part>, keys: &[usize]) -> Bound<Write> {
        let may_repeat = self.deletes_may_repeat(keys);
        let (Part { mut rel, .. }, keys) =
            self.key_matches(binder, Merged::new(parts, &binder.program.ids).all, keys)?;
        if may_repeat {
            rel = rel.aggregate(keys.iter().map(|key| key.value.clone()).unique().collect(), Vec::new());
        }
        Ok(Write::Delete { rows: only(rel, keys.iter().map(|key| &key.value)), keys })
    }

    /// Whether a comparison may give a delete for each of a key's many rows, each of which would match them all.
    fn deletes_may_repeat(&self, keys: &[usize]) -> bool {
        let unique = self.table.indexes.iter().filter(|index| index.unique).map(|index| &index.columns);
        let mut unique = unique.chain([&self.table.primary_key]).filter_map(|columns| self.in_stream(columns));
        self.comparison.is_some_and(|comparison| comparison.generated_key.is_none())
            && !unique.any(|key| !key.is_empty() && key.iter().all(|column| keys.contains(column)))
    }

    fn update(&self, binder: &mut Binder, parts: Vec<Part>, keys: &[usize], columns: &[usize]) -> Bound<Write> {
        let distinct = parts.iter().all(|part| self.finds_distinct_rows(&part.layout, keys));
        let (Part { mut rel, layout }, keys) =
            self.key_matches(binder, Merged::new(parts, &binder.program.ids).all, keys)?;
        if !distinct {
            let found_by = keys.iter().map(|key| key.value.clone()).unique().collect();
            rel = last_of_each(&binder.program.ids, rel, found_by, layout.total_order());
        }
        let mut set = self.values(&layout, columns);
        let rel = self.stored(binder, rel, &mut set)?;
        let rows = only(rel, keys.iter().map(|key| &key.value).chain(set.iter().map(|(_, value)| value)));
        Ok(Write::Update { rows, keys, set })
    }

    /// Whether no two of a part's updates have the same keys.
    fn finds_distinct_rows(&self, layout: &Layout, keys: &[usize]) -> bool {
        let Some(source) = self.heading.comparison.as_ref().filter(|_| layout.basis != Basis::Unknown) else {
            return false;
        };
        let by_generated_key = source.generated_key.is_some_and(|generated| keys.contains(&generated));
        let one_for_each_key = layout.basis == Basis::Compared && source.keys.iter().all(|key| keys.contains(key));
        one_for_each_key || (self.comparison.is_some() && (by_generated_key || self.is_unique(keys)))
    }

    fn insert(&self, binder: &mut Binder, parts: Vec<Part>, columns: &[usize]) -> Bound<Write> {
        let Part { rel, layout } = Merged::new(parts, &binder.program.ids).all;
        let mut values = self.values(&layout, columns);
        let mut rel = self.stored(binder, rel, &mut values)?;
        // Identity values are assigned in insert order, so the order must be deterministic.
        let numbered = |(position, column): (usize, &crate::catalog::TableColumn)| {
            column.filled.is_identity() && values.iter().all(|(given, _)| *given != position)
        };
        if self.table.columns.iter().enumerate().any(numbered) {
            rel = rel.sort(if self.heading.order_is_total { layout.order } else { layout.total_order() }, None);
        }
        // A bulk load has one column for each of the table's, even where two have the same value.
        let fresh: Vec<_> = values
            .iter()
            .map(|(position, value)| {
                (binder.program.ids.column(self.table.columns[*position].name.as_str(), value.ty.clone()), value.expr())
            })
            .collect();
        let values =
            values.iter().zip(&fresh).map(|((position, _), (column, _))| (*position, column.clone())).collect();
        Ok(Write::Insert { rows: rel.project(fresh), values })
    }
}

fn only<'a>(rel: Rel, columns: impl Iterator<Item = &'a Column>) -> Rel {
    rel.project(columns.unique().map(Column::kept).collect())
}
