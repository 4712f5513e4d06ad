//! Styles, numbers and escapes in text for people.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Escapes control characters, so that data cannot steer the terminal or break a table's rows.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

pub fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).join("\n")
}

/// As in 1,234,567.
pub fn number(count: u64) -> String {
    let digits = count.to_string().chars().collect_vec();
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}

/// As in `1 row` and `2 rows`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}
