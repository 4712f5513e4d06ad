//! Leaves out the rows below a table.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use downdraft_dialects::values::Misfit;
use downdraft_dialects::values::number::Number;

use super::Visit;
use crate::error::Result;
use crate::files::block::{Block, Row, excerpt};
use crate::files::locate::Source;

const TOTAL_LABELS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];

/// Passes on the blocks that `scan` gives, holding back as many as the footer may reach into.
pub fn without(source: Source, scan: fn(Source, Visit) -> Result<()>, visit: Visit) -> Result<()> {
    let footer = source.spec.footer.unwrap_or(0);
    let (mut held, mut stopped) = (VecDeque::<Block>::new(), false);
    let rows_after_first = |held: &VecDeque<Block>| held.iter().skip(1).map(|block| block.rows.len()).sum::<usize>();
    scan(source, &mut |block| {
        held.push_back(block);
        while !stopped && rows_after_first(&held) > footer {
            stopped = held.pop_front().is_some_and(|block| visit(block).is_break());
        }
        if stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if stopped {
        return Ok(());
    }
    let mut left = footer;
    for block in held.iter_mut().rev() {
        let dropped = left.min(block.rows.len());
        block.rows.truncate(block.rows.len() - dropped);
        left -= dropped;
    }
    if let Some(block) = held.back_mut().filter(|_| source.spec.footer.is_none())
        && let Some(problem) = block.rows.last().and_then(|row| totals_problem(block, row))
        && let Some(row) = block.rows.last_mut()
    {
        row.problem = Some(problem);
    }
    let _ = held.into_iter().try_for_each(visit);
    Ok(())
}

/// A row of totals that was loaded as data would double every sum.
fn totals_problem(block: &Block, row: &Row) -> Option<String> {
    let labels = block.labels(row);
    let mut filled = labels.iter().filter(|label| !label.is_empty());
    let first = filled.next()?;
    let is_total = TOTAL_LABELS.contains(&first.trim_end_matches(':').to_lowercase().as_str());
    let is_number = |label: &String| Number::read(label, None).err() != Some(Misfit::Unreadable);
    (is_total && filled.all(is_number)).then(|| {
        format!(
            "the last row begins with {}, like a row of totals; set `footer: 1` to skip it, or `footer: 0` to load it",
            excerpt(first)
        )
    })
}
