//! Results go to standard output, and messages to standard error. Both pass the scrubber here.

mod rows;
mod table;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use downdraft_runtime::working_file::{Readers, create_part};
use itertools::Itertools;
pub use rows::{ShownRow, rows_json, rows_table, shown_rows, spell_whole};
pub use table::{Cell, table};

use crate::arguments::Format;
use crate::failure::{Failure, Result};
use crate::secrets::Secrets;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// All that the command has met.
pub fn secrets() -> &'static Secrets {
    static SECRETS: LazyLock<Secrets> = LazyLock::new(Secrets::default);
    &SECRETS
}

/// Prints a line of text whose styles are kept only for a terminal.
pub fn print(text: &str) -> Result<()> {
    written(writeln!(anstream::stdout().lock(), "{}", secrets().hide_in_result(text).trim_end_matches('\n')))
}

/// Keeps control characters, as a script needs.
pub fn print_verbatim(text: &str) -> Result<()> {
    write_out(&secrets().hide_in_result(text))
}

fn write_out(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    written(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

pub fn json(value: &serde_json::Value) -> Result<()> {
    write_out(&format!("{:#}\n", secrets().hide_in_json(value)))
}

/// A reader that has seen enough, as `head` does, is no failure.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn message(text: &str) {
    let _ = writeln!(anstream::stderr().lock(), "{}", secrets().hide_in_message(text));
}

/// In place of Rust's own hook, since a panic may quote any value.
pub fn panic(info: &PanicHookInfo) {
    let backtrace = Backtrace::capture();
    message(&format!("Downdraft {info}"));
    if backtrace.status() == BacktraceStatus::Captured {
        message(&backtrace.to_string());
    }
}

pub fn error(text: &str) {
    let style = RED.bold();
    message(&format!("{style}error{style:#}: {}", printable_lines(text)));
}

pub fn warning(text: &str) {
    let style = YELLOW.bold();
    message(&format!("{style}warning{style:#}: {}", printable_lines(text)));
}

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

/// Replaces a file in one step, and makes its folder if need be.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    write_file_by_way_of(path.parent().unwrap_or(Path::new("")), path, text, Readers::AsOfAnyNewFile)
}

/// The same, with the unfinished file in `folder`. That is searched for leftovers, so it is best small.
pub fn write_file_by_way_of(folder: &Path, path: &Path, text: &str, readers: Readers) -> Result<()> {
    let write = || {
        let mut pending = create_part(folder, readers)?;
        pending.write_all(text.as_bytes())?;
        pending.persist(path).map(drop).map_err(|refused| refused.error)
    };
    write().map_err(|error| Failure::cannot_write(path, &error))
}

pub fn files_written(paths: &[PathBuf], format: Format) -> Result<()> {
    let names = paths.iter().map(|path| path.display().to_string());
    match format {
        Format::Text => names.into_iter().try_for_each(|name| print(&format!("wrote {name}"))),
        Format::Json => json(&serde_json::json!({ "written": names.collect_vec() })),
    }
}

/// As in 1,234,567.
pub fn number(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// As in `1 row` and `2 rows`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}

pub fn time(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
