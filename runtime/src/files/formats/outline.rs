//! The first or last rows of a file as plain text, by which a table is told from what stands around it.

use super::window::line_breaks;
use crate::files::block::{Block, Row};
use crate::files::infer::is_value;

/// How many rows are looked at to find the delimiter, the header and the footer.
pub const PROBED_ROWS: usize = 100;

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis", "trailer"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Every row has a field for each column, as in CSV.
    Even,
    /// A row ends with its last value, as in a worksheet.
    Ragged,
}

pub struct Outlined {
    /// Among the rows that were given.
    pub position: usize,
    pub line: u64,
    /// The cells without the spaces around them, with NULL as empty text.
    pub labels: Vec<String>,
    /// An empty row or a rule stands between it and the row above.
    pub is_set_apart: bool,
    /// Each value is in quotes, in a file that does not quote everything.
    pub is_in_quotes: bool,
}

/// Leaves out empty rows and rules.
pub fn outline<'a>(rows: impl Iterator<Item = (&'a Block, &'a Row)>, shape: Shape) -> Vec<Outlined> {
    let (mut outlined, mut next_line) = (Vec::new(), u64::MAX);
    for (position, (block, row)) in rows.take(PROBED_ROWS).enumerate() {
        let (raw, labels) = (block.raw(row), block.labels(row));
        let filled = labels.iter().filter(|label| !label.is_empty()).count();
        let is_in_quotes = block.sparing_quote.is_some_and(|quote| raw.matches(quote).count() >= 2 * filled);
        let own = Outlined { position, line: row.line, labels, is_set_apart: row.line > next_line, is_in_quotes };
        let is_shown = filled > 1 || (filled == 1 && !is_rule(raw)) || (filled == 0 && row.problem.is_some());
        // Empty fields that the reader has kept are data, and set nothing apart.
        let is_kept = filled == 0 && row.cells.len() > 1 && (block.sparing_quote.is_some() || !raw.contains('"'));
        if is_shown || is_kept {
            next_line = row.line + 1 + if shape == Shape::Even { line_breaks(raw.as_bytes()) } else { 0 };
        }
        outlined.extend(is_shown.then_some(own));
    }
    outlined
}

/// The first rows of a block.
pub fn top(block: &Block, shape: Shape) -> Vec<Outlined> {
    outline(block.rows.iter().map(|row| (block, row)), shape)
}

impl Outlined {
    pub fn label(&self, column: usize) -> &str {
        self.labels.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(String::as_str).filter(|label| !label.is_empty())
    }

    pub fn first(&self) -> &str {
        self.filled().next().unwrap_or_default()
    }

    pub fn reach(&self) -> usize {
        reach(&self.labels)
    }

    pub fn is_comment(&self) -> bool {
        self.first().starts_with("# ")
    }

    /// Dashes under each name, as database clients print them.
    pub fn is_underline(&self) -> bool {
        self.labels.len() > 1
            && self.first().starts_with("--")
            && self.labels.iter().all(|label| !label.is_empty() && label.bytes().all(|byte| b"- ".contains(&byte)))
    }

    /// Such as `Exported:, 2024-01-31`.
    pub fn is_labelled_note(&self) -> bool {
        matches!(self.filled().collect::<Vec<_>>()[..], [label, value] if label.ends_with(':') && !value.ends_with(':'))
    }

    /// A number or a date among what should be names. Years may head the later columns.
    pub fn value_among_names(&self) -> Option<&str> {
        let is_year = |label: &str| label.parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
        let mut labels = self.labels.iter().enumerate();
        labels.find(|(at, label)| is_value(label) && !(*at > 0 && is_year(label))).map(|(_, label)| label.as_str())
    }
}

/// Whether a row is a word such as `Total` with numbers. SAP marks its totals with stars, and repeats the unit beside each.
pub fn is_totals<'a>(labels: impl Iterator<Item = &'a str>) -> bool {
    let mut filled = labels.enumerate().filter(|(_, label)| !label.is_empty());
    let Some((column, first)) = filled.next() else { return false };
    if TOTAL_LABELS.iter().any(|label| label.eq_ignore_ascii_case(first.trim_end_matches(':'))) {
        return filled.all(|(_, label)| is_value(label));
    }
    matches!(first, "*" | "**" | "***") && column > 0 && filled.any(|(_, label)| is_value(label))
}

/// How many numbers or dates a column has, if it has nothing else.
pub fn values_in(rows: &[Outlined], column: usize) -> usize {
    let filled = || rows.iter().map(|row| row.label(column)).filter(|label| !label.is_empty());
    if filled().all(is_value) { filled().count() } else { 0 }
}

/// The number of labels, ignoring trailing empty ones.
pub fn reach(labels: &[String]) -> usize {
    labels.iter().rposition(|label| !label.is_empty()).map_or(0, |last| last + 1)
}

/// A line of dashes, as SAP's lists have around their header and at their end.
pub fn is_rule(raw: &str) -> bool {
    raw.bytes().all(|byte| b"-+| ".contains(&byte)) && raw.contains("---")
}

/// Whether a header is that of a list drawn with bars, as `|Plant|Stock|`.
pub fn is_framed(raw: &str) -> bool {
    raw.starts_with('|') && raw.trim_end().ends_with('|')
}
