//! Checks that a fixed-width target has a width for each column, and a column for each width.

use crate::bind::{Binder, Bound, all};
use crate::catalog::is_filler;
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::FileExport;

pub fn check(binder: &mut Binder, spec: &FileExport, names: &[String]) -> Bound<()> {
    let (widths, span) = (&spec.file.text.widths, spec.file.span);
    if widths.is_empty() {
        return Ok(());
    }
    let columns = || names.iter().map(String::as_str);
    let placed = all(widths.iter().filter(|(name, _)| !is_filler(name)).map(|(name, _)| {
        name.find(columns()).map_err(|_| {
            let message = format!("`widths` names `{name}`, but the input has no such column");
            binder.report(Diagnostic::new(Code::UnknownColumn, span, message).suggest(&name.text, columns()))
        })
    }))?;
    let Some(left_out) = (0..names.len()).find(|column| !placed.contains(column)) else { return Ok(()) };
    let message = format!("the input has a column `{}`, but `widths` gives it no place", names[left_out]);
    let help = "add it to `widths`, under a name that does not start with `_`, or leave it out in a query";
    Err(binder.report(Diagnostic::new(Code::InvalidStep, span, message).help(help)))
}
