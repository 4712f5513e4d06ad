//! Text in aligned columns.

use anstyle::Style;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, printable, secrets};

const GAP: &str = "  ";

#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
    is_number: bool,
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { text: printable(&secrets().hide_in_result(text.as_ref())), ..Self::default() }
    }

    pub fn number(text: impl AsRef<str>) -> Self {
        Self { is_number: true, ..Self::text(text) }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}

/// A column that holds a number is aligned to the right.
pub fn table<Name: AsRef<str>>(heading: impl IntoIterator<Item = Name>, rows: &[Vec<Cell>]) -> String {
    let heading: Vec<_> = heading.into_iter().map(|name| Cell::text(name).styled(BOLD)).collect();
    let mut columns: Vec<_> = heading.iter().map(|cell| (cell.text.width(), false)).collect();
    for row in rows {
        for ((width, to_right), cell) in columns.iter_mut().zip(row) {
            *width = cell.text.width().max(*width);
            *to_right |= cell.is_number;
        }
    }
    let rule: Vec<_> = columns.iter().map(|(width, _)| Cell::text("─".repeat(*width)).styled(DIM)).collect();
    let aligned = |(Cell { text, style, .. }, &(width, to_right)): (&Cell, &(usize, bool))| {
        let padding = " ".repeat(width - text.width());
        match (text.is_empty(), to_right) {
            (true, _) => padding,
            (false, true) => format!("{padding}{style}{text}{style:#}"),
            (false, false) => format!("{style}{text}{style:#}{padding}"),
        }
    };
    let line = |row: &Vec<Cell>| row.iter().zip(&columns).map(aligned).join(GAP).trim_end().to_owned();
    [&heading, &rule].into_iter().chain(rows).map(line).join("\n")
}
