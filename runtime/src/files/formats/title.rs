//! Finds which row of a file is its header. A row is taken for a title only where the file shows that it is one.

use std::cmp::Reverse;

use downdraft_compiler::catalog::Header;
use itertools::Itertools;

use super::outline::{Outlined, Shape, top, values_in};
use crate::error::{Error, Result};
use crate::files::advice::is_usual_null;
use crate::files::block::{Block, excerpt};
use crate::files::infer::is_value;
use crate::files::locate::Source;
use crate::files::names::{arrange_declared, has_declared};

/// Which of the block's rows is the header, if the file has one.
pub fn header_position(block: &Block, source: Source, shape: Shape) -> Result<Option<usize>> {
    match source.spec.header {
        Some(Header::Absent) => return Ok(None),
        Some(Header::OnLine(line)) => {
            let missing = || source.error_at(line, "`header` points here, but no row with names begins here");
            return block.rows.iter().position(|row| row.line == line).map(Some).ok_or_else(missing);
        }
        Some(Header::Present) | None => {}
    }
    let rows = top(block, shape);
    if let Some(found) = rows.iter().position(|row| has_declared(&row.labels, source.spec)) {
        let header = &rows[found];
        let is_data = |row: &Outlined| {
            row.filled().count() >= header.filled().count() && row.filled().any(is_value) && !row.is_labelled_note()
        };
        let follows_data = !header.is_set_apart && rows[..found].last().is_some_and(is_data);
        return if follows_data { Err(unclear_header(source, &rows[0], header)) } else { Ok(Some(header.position)) };
    }
    let titles = title_rows(&rows, source, shape)?;
    let Some(header) = rows.get(titles) else { return Err(super::no_header(source)) };
    let Some(value) = header.value_among_names().filter(|_| source.spec.header.is_none()) else {
        return Ok(Some(header.position));
    };
    let declared = arrange_declared(&header.labels, source.spec);
    if titles == 0 && declared.len() == header.labels.len() && declared.iter().all(Option::is_none) {
        return Ok(None);
    }
    Err(source.error_at(
        header.line,
        format!(
            "this should be the header, but {} looks like a value; set `header` to true, to false, or to the number of \
             the header's line",
            excerpt(value)
        ),
    ))
}

/// The number of fields that most rows have, leaving aside rows of one field if there are others.
pub fn usual_width(mut widths: impl Iterator<Item = usize> + Clone) -> Option<usize> {
    let counts = widths.clone().counts();
    widths.by_ref().min_by_key(|width| (*width <= 1, Reverse(counts[width])))
}

/// How many rows stand above the table.
fn title_rows(rows: &[Outlined], source: Source, shape: Shape) -> Result<usize> {
    let widest = rows.iter().map(Outlined::reach).max().unwrap_or(0);
    let usual = usual_width(rows.iter().map(|row| row.labels.len()));
    let is_short = |row: &Outlined| row.reach() < widest;
    let is_comment = |row: &Outlined| row.is_comment() && (is_short(row) || Some(row.labels.len()) != usual);
    let short_rows = rows.iter().take_while(|row| is_short(row)).count();
    let last_gap = (1..=short_rows).rev().find(|row| rows[*row].is_set_apart).unwrap_or(0);
    let may_be_title = |(at, row): &(usize, &Outlined)| {
        let most_cells = if *at < last_gap { 2 } else { 1 };
        is_comment(row) || row.is_labelled_note() || (is_short(row) && row.filled().count() <= most_cells)
    };
    let (titles, table) = rows.split_at(rows.iter().enumerate().take_while(may_be_title).count());
    let ([first, ..], [header, body @ ..]) = (titles, table) else { return Ok(0) };
    let is_stated = source.spec.header.is_some();
    let is_remark = |row: &Outlined| is_comment(row) || (row.is_labelled_note() && is_short(row));
    let doubtful: Vec<_> = titles.iter().filter(|row| !is_remark(row)).collect();
    let is_as_wide = |row: &&Outlined| row.reach() >= header.reach() && (is_stated || !row.is_labelled_note());
    if doubtful.iter().any(is_as_wide) {
        return Ok(0);
    }
    // Two signs show a header: an empty row above it, and numbers or dates below. One title needs either, more need both.
    let heads_values = header.value_among_names().is_none() && (0..widest).any(|column| values_in(body, column) > 0);
    if usize::from(header.is_set_apart) + usize::from(heads_values) >= doubtful.len().min(2) {
        return Ok(titles.len());
    }
    // In a list of one column, the few wider rows are the bad ones.
    let is_list = shape == Shape::Even && rows.iter().filter(|row| row.labels.len() > 1).count() * 2 < rows.len();
    if is_stated || is_list { Ok(0) } else { Err(unclear_header(source, first, header)) }
}

fn unclear_header(source: Source, first: &Outlined, later: &Outlined) -> Error {
    source.error_at(
        later.line,
        format!(
            "this may be the header under a title, or a row of a table that begins in line {}; set `header` to the \
             number of the header's line, or to false",
            first.line
        ),
    )
}

/// Whether the first of the rows under these names holds more names or units, rather than data.
pub fn has_second_header(names: &[String], rows: &[Outlined], source: Source) -> bool {
    let [first, body @ ..] = rows else { return false };
    let name = |column: usize| names.get(column).map_or("", String::as_str);
    // A name over a group of columns stands in the first of them.
    let fills_gaps = (1..first.reach()).any(|column| name(column).is_empty() && !first.label(column).is_empty());
    if first.is_underline()
        || (fills_gaps && first.filled().count() == first.reach() && first.value_among_names().is_none())
    {
        return true;
    }
    if first.filled().any(is_value) {
        return false;
    }
    let declared = arrange_declared(names, source.spec);
    let has_data = !first.filled().all(is_usual_null);
    let odd_cells = first.labels.iter().enumerate().filter(|(column, label)| {
        !(label.is_empty() || declared.contains(&Some(*column)) || (has_data && is_usual_null(label)))
    });
    let over_values: Vec<_> =
        odd_cells.map(|(column, label)| (label, values_in(body, column))).filter(|(_, values)| *values > 0).collect();
    match over_values[..] {
        [] => false,
        // One text with a digit in it is more likely a code.
        [(label, values)] => values > 1 && !label.contains(|letter: char| letter.is_ascii_digit()),
        _ => true,
    }
}
