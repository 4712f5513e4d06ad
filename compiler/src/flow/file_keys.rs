//! Which keys of a file source or target fit its format, and each other.

use itertools::Itertools;

use crate::catalog::{FileFormat, FileSpec, FileTarget, Quote, is_filler};
use crate::name::Name;

/// The most characters that `widths` may add up to.
const WIDEST_ROW: usize = 16 << 20;

/// Keys that are mistakes if they are written, and the rest of the sentence that says why.
pub(super) type Refusal = (&'static [&'static str], &'static str);

/// The keys that say where a field ends.
struct Fields<'a> {
    format: Option<FileFormat>,
    delimiter: Option<&'a str>,
    quote: Option<Quote>,
    escape: Option<char>,
    widths: &'a [(Name, usize)],
}

pub(super) fn of_source(spec: &FileSpec) -> Vec<Refusal> {
    let format = spec.known_format();
    let (delimiter, quote, escape) = (spec.delimiter.as_deref(), spec.quote, spec.escape);
    let mut refusals = Fields { format, delimiter, quote, escape, widths: &spec.widths }.refusals();
    if format != Some(FileFormat::Fixed) {
        refusals.push((&["ragged"], "is for `format: fixed`"));
    }
    if matches!(format, Some(FileFormat::Parquet | FileFormat::JsonLines)) {
        refusals.push((&["skip", "empty_rows", "repeated_header"], "has no meaning in this format"));
    }
    refusals
}

pub(super) fn of_target(target: &FileTarget) -> Vec<Refusal> {
    let (format, text) = (target.format.or_else(|| FileFormat::of_path(&target.path)), &target.text);
    let (delimiter, quote, escape) = (text.delimiter.as_deref(), text.quote, text.escape);
    let mut refusals = Fields { format, delimiter, quote, escape, widths: &text.widths }.refusals();
    if matches!(format, Some(FileFormat::Parquet | FileFormat::Xlsx | FileFormat::JsonLines)) {
        refusals.push((&["decimal", "nulls"], "is for CSV, TSV and fixed width"));
    }
    if matches!(format, Some(FileFormat::Parquet | FileFormat::Xlsx)) {
        refusals.push((&["encoding", "date_format", "line_end"], "is for text formats"));
    }
    if matches!(format, Some(FileFormat::Parquet | FileFormat::JsonLines)) {
        refusals.push((&["header"], "has no meaning in this format"));
    }
    if format == Some(FileFormat::Fixed) {
        refusals.push((&["spreadsheet"], "is for CSV and TSV"));
    }
    if format != Some(FileFormat::Xlsx) {
        refusals.push((&["sheet"], "is for xlsx"));
    }
    refusals
}

/// Whether Excel allows it.
pub(super) fn is_sheet_name(name: &str) -> bool {
    (1..=31).contains(&name.encode_utf16().count())
        && !name.contains(['[', ']', ':', '*', '?', '/', '\\'])
        && name.trim_matches('\'') == name
}

impl Fields<'_> {
    fn refusals(&self) -> Vec<Refusal> {
        let is_fixed = self.format == Some(FileFormat::Fixed);
        let is_delimited = matches!(self.format, None | Some(FileFormat::Csv | FileFormat::Tsv));
        let quote = self.quote.unwrap_or(Quote::USUAL).mark();
        let is_taken = |letter: char| matches!(letter, '\n' | '\r') || [quote, self.escape].contains(&Some(letter));
        let delimiter = self.delimiter.unwrap_or(",");
        let widths = || self.widths.iter().map(|(_, width)| *width);
        let names = || self.widths.iter().map(|(name, _)| name).filter(|name| !is_filler(name));
        let rules: [(bool, Refusal); 9] = [
            (is_fixed && names().next().is_none(), (&["format", "widths"], "needs the width of at least one column")),
            (!is_fixed, (&["widths"], "is for `format: fixed`")),
            (widths().any(|width| width == 0), (&["widths"], "must each be at least 1")),
            (widths().fold(0, usize::saturating_add) > WIDEST_ROW, (&["widths"], "add up to more than 16 MiB")),
            (!names().map(|name| name.text.to_lowercase()).all_unique(), (&["widths"], "names a column twice")),
            (is_fixed, (&["delimiter"], "is for CSV and TSV")),
            (!is_delimited, (&["quote", "escape"], "is for CSV and TSV")),
            (delimiter.contains(is_taken), (&["delimiter"], "cannot hold a line break, the quote or the escape")),
            (
                self.escape.is_some_and(|escape| {
                    !escape.is_ascii_punctuation()
                        || escape == ','
                        || !delimiter.starts_with(|first: char| !first.is_alphanumeric())
                }),
                (&["escape"], "must be a mark such as '\\', with a delimiter that begins with no letter or digit"),
            ),
        ];
        rules.into_iter().filter_map(|(is_broken, refusal)| is_broken.then_some(refusal)).collect()
    }
}
