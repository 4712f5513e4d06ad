//! Leaves out the rows below a table, and the rules that are drawn in it.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use downdraft_compiler::catalog::{FileFormat, Header};

use super::outline::{Outlined, PROBED_ROWS, Shape, is_rule, is_totals, outline, values_in};
use super::{Visit, no_header};
use crate::error::Result;
use crate::files::block::{Block, excerpt};
use crate::files::infer::is_value;
use crate::files::locate::Source;
use crate::files::names::arrange_declared;

/// Passes on the blocks that `scan` gives, holding back as many as the footer may reach into.
pub fn without(source: Source, scan: impl FnOnce(Source, Visit) -> Result<()>, visit: Visit) -> Result<()> {
    let mut pass = |mut block: Block| {
        block.rows.retain(|row| row.problem.is_none() || !is_rule(&block.text[row.raw.clone()]));
        visit(block)
    };
    let is_first_free = |held: &VecDeque<Block>| match source.spec.footer {
        Some(footer) => held.iter().skip(1).map(|block| block.rows.len()).sum::<usize>() > footer,
        None => held.len() > 2,
    };
    let (mut held, mut stopped) = (VecDeque::<Block>::new(), false);
    scan(source, &mut |block| {
        held.push_back(block);
        while !stopped && is_first_free(&held) {
            stopped = held.pop_front().is_some_and(|block| pass(block).is_break());
        }
        if stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if stopped {
        return Ok(());
    } else if held.is_empty() && source.spec.header != Some(Header::Absent) {
        return Err(no_header(source));
    }
    match source.spec.footer {
        Some(mut left) => {
            for block in held.iter_mut().rev() {
                let dropped = left.min(block.rows.len());
                block.rows.truncate(block.rows.len() - dropped);
                left -= dropped;
            }
        }
        None => mark_footer(held.make_contiguous(), source)?,
    }
    let _ = held.into_iter().try_for_each(pass);
    Ok(())
}

/// Makes bad rows of what looks like a footer. A row of totals that was loaded as data would double every sum.
fn mark_footer(blocks: &mut [Block], source: Source) -> Result<()> {
    let Some(names) = blocks.last().map(|block| block.names.clone()) else { return Ok(()) };
    let shape = if source.format()? == FileFormat::Xlsx { Shape::Ragged } else { Shape::Even };
    let total: usize = blocks.iter().map(|block| block.rows.len()).sum();
    let probed = total.min(PROBED_ROWS);
    let all = blocks.iter().flat_map(|block| block.rows.iter().map(move |row| (block, row)));
    let rows = outline(all.skip(total - probed), shape);
    let is_list = names.iter().filter(|name| !name.is_empty()).count() == 1;
    let notes = first_note(&rows, is_list, &arrange_declared(&names, source.spec));
    let totals = notes.unwrap_or(rows.len()).checked_sub(1).filter(|last| ends_in_totals(&rows[..=*last]));
    let Some(first) = totals.or(notes) else { return Ok(()) };
    let marked = probed - rows[first].position;
    // With `footer`, the empty lines of a list are no rows.
    let count = if is_list { rows.len() - first } else { marked };
    let problem = format!(
        "{} begins what looks like {}; set `footer: {count}` to skip it, or `footer: 0` to load it",
        excerpt(rows[first].first()),
        if totals.is_some() { "a row of totals" } else { "a note below the table" }
    );
    for row in blocks.iter_mut().rev().flat_map(|block| block.rows.iter_mut().rev()).take(marked) {
        row.problem = Some(problem.clone());
    }
    Ok(())
}

/// Among the last rows, which have one cell each, the first that is set apart or has text under numbers or dates.
fn first_note(rows: &[Outlined], is_list: bool, declared: &[Option<usize>]) -> Option<usize> {
    let is_sparse = |row: &&Outlined| match is_list {
        true => !is_value(row.first()),
        false => row.filled().count() == 1 || row.is_labelled_note(),
    };
    let body = rows.len() - rows.iter().rev().take_while(is_sparse).count();
    (body..rows.len()).find(|&position| {
        let row = &rows[position];
        let column = row.labels.iter().position(|label| !label.is_empty()).unwrap_or(0);
        let is_under_values = !is_value(row.first()) && values_in(&rows[..position], column) > 0;
        let is_odd =
            !declared.contains(&Some(column)) && (is_under_values || row.is_comment() || row.is_labelled_note());
        if is_list { row.is_set_apart && is_odd } else { row.is_set_apart || is_odd }
    })
}

/// A target marks a row as data by quoting all its values, where the rows above do without.
fn ends_in_totals(rows: &[Outlined]) -> bool {
    let [above @ .., last] = rows else { return false };
    let looks_like_totals = |row: &Outlined| is_totals(row.labels.iter().map(String::as_str));
    let stands_out = above.iter().any(|row| !row.is_in_quotes) || above.iter().all(looks_like_totals);
    looks_like_totals(last) && !(last.is_in_quotes && stands_out)
}
