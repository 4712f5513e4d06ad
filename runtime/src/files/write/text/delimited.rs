//! CSV and TSV.

use std::borrow::Cow;
use std::cell::OnceCell;

use downdraft_compiler::catalog::{FileFormat, FileTarget};
use downdraft_dialects::Type;

use super::{Refusal, TextFormat};
use crate::files::formats::outline::is_totals;
use crate::files::formats::syntax::{Syntax, USUAL_DELIMITERS};

/// Where some spreadsheet may begin a new cell, whatever our delimiter and quotes.
const CELL_BREAKS: [char; 5] = [',', ';', '\t', '\n', '\r'];

pub struct Delimited<'a> {
    target: &'a FileTarget,
    types: &'a [Type],
    syntax: Syntax,
    /// The delimiter, if it is one character.
    single: Option<char>,
    /// Neither the flow nor a header shows the delimiter, so a reader could take another for it.
    hides_delimiter: bool,
    header: OnceCell<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Header,
    Row,
    /// A row with every value in quotes.
    QuotedRow,
}

impl<'a> Delimited<'a> {
    pub fn new(target: &'a FileTarget, format: FileFormat, types: &'a [Type]) -> Self {
        let layout = &target.text;
        let delimiter = layout.delimiter.as_deref().unwrap_or(if format == FileFormat::Tsv { "\t" } else { "," });
        let is_guessed = format == FileFormat::Csv && layout.delimiter.is_none();
        Self {
            target,
            types,
            syntax: Syntax::new(delimiter, layout.quote, layout.escape),
            single: delimiter.parse().ok(),
            hides_delimiter: is_guessed && (types.len() == 1 || target.header == Some(false)),
            header: OnceCell::new(),
        }
    }

    fn line(&self, out: &mut String, values: &[Option<&str>], line: Line) -> Result<(), Refusal> {
        for (column, value) in values.iter().enumerate() {
            if column > 0 {
                out.push_str(&self.syntax.delimiter);
            }
            match (*value, self.syntax.escape) {
                (Some(text), _) => self.field(out, column, text, line)?,
                (None, Some(escape)) if self.target.text.null.as_deref() != Some("") => out.extend([escape, 'N']),
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn field(&self, out: &mut String, column: usize, text: &str, line: Line) -> Result<(), Refusal> {
        let is_guarded = self.target.spreadsheet && (line == Line::Header || !self.types[column].is_number());
        let text = if is_guarded { Cow::Owned(self.guarded(text)) } else { Cow::Borrowed(text) };
        let breaks_row = text.contains(['\n', '\r']) || self.would_split(&text);
        let misleads = (self.hides_delimiter && text.contains(USUAL_DELIMITERS))
            || (line == Line::Header && text.starts_with(' '))
            || (column == 0 && text.starts_with("sep="));
        match (self.syntax.quote, self.syntax.escape) {
            (Some(quote), escape) => {
                let is_quoted = line == Line::QuotedRow
                    || breaks_row
                    || misleads
                    || text.trim_ascii_start().is_empty()
                    || text.contains(quote)
                    || text.starts_with('\u{feff}')
                    || (self.target.spreadsheet && text.contains(CELL_BREAKS));
                if !is_quoted && escape.is_none() {
                    out.push_str(&text);
                    return Ok(());
                }
                out.extend(is_quoted.then_some(quote));
                for letter in text.chars() {
                    out.extend((letter == quote || Some(letter) == escape).then_some(escape.unwrap_or(quote)));
                    out.push(letter);
                }
                out.extend(is_quoted.then_some(quote));
            }
            (None, Some(escape)) => text.chars().for_each(|letter| self.escaped(out, letter, escape)),
            (None, None) => {
                let cause = match () {
                    () if breaks_row => "holds the delimiter or a line break; set `quote` or `escape`",
                    () if text.is_empty() => "would be read as NULL without quotes; set `quote` or `escape`",
                    () if misleads => "could mislead a reader without quotes; set `delimiter`, `quote` or `escape`",
                    () => {
                        out.push_str(&text);
                        return Ok(());
                    }
                };
                return Err(Refusal::Value(column, cause.into()));
            }
        }
        Ok(())
    }

    /// A long delimiter could also begin in the text and end in the delimiter that follows it.
    #[inline]
    fn would_split(&self, text: &str) -> bool {
        let delimiter = self.syntax.delimiter.as_str();
        match self.single {
            Some(delimiter) => text.contains(delimiter),
            None => [text, delimiter].concat().find(delimiter) != Some(text.len()),
        }
    }

    fn escaped(&self, out: &mut String, letter: char, escape: char) {
        let is_special = letter == escape
            || self.syntax.delimiter.starts_with(letter)
            || (self.hides_delimiter && USUAL_DELIMITERS.contains(&letter));
        match letter {
            '\n' => out.extend([escape, 'n']),
            '\r' => out.extend([escape, 'r']),
            '\t' => out.extend([escape, 't']),
            _ if is_special => out.extend([escape, letter]),
            _ => out.push(letter),
        }
    }

    /// Puts a `'` wherever a cell could begin with a formula. Quotes protect only against our own delimiter.
    fn guarded(&self, text: &str) -> String {
        let is_break = |letter| CELL_BREAKS.contains(&letter) && (self.single != Some(letter) || self.syntax.is_dump());
        let is_ignored = |letter: char| letter.is_whitespace() || letter == '"';
        let mut guarded = String::from(if text.starts_with(['\t', '\r']) { "'" } else { "" });
        for cell in text.split_inclusive(is_break) {
            if cell.trim_start_matches(is_ignored).starts_with(['=', '+', '-', '@']) {
                guarded.push('\'');
            }
            guarded.push_str(cell);
        }
        guarded
    }

    /// Whether a reader would take a row that has a value for an empty one.
    fn would_vanish(&self, values: &[Option<&str>]) -> bool {
        let Syntax { quote, escape, .. } = self.syntax;
        let is_unwritten = |value: &Option<&str>| match value {
            Some(text) => quote.is_none() && text.trim_ascii_start().is_empty(),
            None => escape.is_none() || self.target.text.null.as_deref() == Some(""),
        };
        values.iter().all(is_unwritten) && values.iter().any(Option::is_some) && !self.syntax.is_dump()
    }
}

impl TextFormat for Delimited<'_> {
    fn header(&self, out: &mut String, names: &[Option<&str>]) -> Result<(), Refusal> {
        let start = out.len();
        self.line(out, names, Line::Header)?;
        self.header.get_or_init(|| out[start..].to_owned());
        Ok(())
    }

    fn row(&self, out: &mut String, values: &[Option<&str>]) -> Result<(), Refusal> {
        let start = out.len();
        self.line(out, values, Line::Row)?;
        if self.target.spreadsheet {
            return Ok(());
        } else if self.would_vanish(values) {
            return Err(Refusal::Row(
                "has only blank text, so it would be skipped as an empty row when it is read; set `quote: '\"'`",
            ));
        }
        let is_doubtful = |raw: &str| raw.contains(['\n', '\r']) && self.syntax.may_be_several_rows(raw, values.len());
        let repeats_header = values.len() > 1 && self.header.get().is_some_and(|header| *header == out[start..]);
        let looks_like_totals = is_totals(values.iter().map(|value| value.unwrap_or_default().trim()));
        // More quotes leave only one reading.
        if repeats_header || looks_like_totals || is_doubtful(&out[start..]) {
            out.truncate(start);
            self.line(out, values, Line::QuotedRow)?;
            if is_doubtful(&out[start..]) {
                return Err(Refusal::Row("could be read as several rows with stray quotes; set `quote: '\"'`"));
            }
        }
        Ok(())
    }
}
