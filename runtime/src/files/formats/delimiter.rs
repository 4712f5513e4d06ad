//! Finds the syntax of a CSV file, as far as the flow does not state it.

use downdraft_compiler::catalog::{FileFormat, FileSpec, Header, Treatment};
use itertools::Itertools;

use super::outline::{PROBED_ROWS, Shape, is_framed, is_rule};
use super::syntax::{EmptyRows, Spacing, Syntax, USUAL_DELIMITERS};
use super::title::{header_position, usual_width};
use super::window::Input;
use crate::error::Result;
use crate::files::block::{Block, Row};
use crate::files::locate::Source;
use crate::files::names::has_declared;

/// The delimiter that a first line `sep=;` announces, and the length of that line.
pub fn announced(bytes: &[u8]) -> Option<(char, usize)> {
    let line = bytes.split_inclusive(|byte| *byte == b'\n').next()?;
    match line.trim_ascii_start().strip_prefix(b"sep=")? {
        [symbol, rest @ ..] if symbol.is_ascii() && !b"\"\r\n".contains(symbol) && rest.trim_ascii().is_empty() => {
            Some(((*symbol).into(), line.len()))
        }
        _ => None,
    }
}

pub fn syntax(source: Source, input: Input, announced: Option<char>) -> Result<Syntax> {
    let spec = source.spec;
    let delimiter = match spec.delimiter.clone().or(announced.map(String::from)) {
        Some(delimiter) => delimiter,
        None if source.format()? == FileFormat::Tsv => "\t".into(),
        None => detect(source, input)?.into(),
    };
    let (mut syntax, block) = (stated(spec, &delimiter), probe(spec, input, &delimiter));
    let header = header_position(&block, source, Shape::Even).ok().flatten().map(|position| &block.rows[position]);
    let names = header.map_or("", |header| block.raw(header));
    let mut later_names = names.split(delimiter.as_str()).skip(1).filter(|name| !name.is_empty()).peekable();
    if delimiter == "|" && is_framed(names) {
        syntax.spacing = Spacing::Around;
        syntax.quote = syntax.quote.filter(|quote| !syntax.is_quote_presumed || names.contains(*quote));
    } else if later_names.peek().is_some() && later_names.all(|name| name.starts_with(' ')) {
        syntax.spacing = Spacing::AfterDelimiter;
    }
    syntax.empty_rows = empty_rows(spec, &syntax, header, &block);
    Ok(syntax)
}

/// Spreadsheets save empty rows that mean nothing. But in a bare list of one column, an empty line is how NULL is
/// written.
fn empty_rows(spec: &FileSpec, syntax: &Syntax, header: Option<&Row>, block: &Block) -> Option<EmptyRows> {
    let declared = (spec.header == Some(Header::Absent)).then_some(spec.columns.len().max(1));
    let width = header.or(block.rows.first()).map(|row| row.cells.len()).or(declared)?;
    let after_line = header.map_or(0, |header| header.line);
    let is_bare_list = width == 1 && after_line <= 1 && spec.footer.unwrap_or(0) == 0;
    let are_data = spec.empty_rows.map_or(is_bare_list || syntax.is_dump(), |stated| stated == Treatment::Keep);
    are_data.then_some(EmptyRows { after_line, width })
}

fn stated(spec: &FileSpec, delimiter: &str) -> Syntax {
    let mut syntax = Syntax::new(delimiter, spec.quote, spec.escape);
    syntax.lone_return_ends_line &= spec.line_end.is_none();
    syntax
}

fn probe(spec: &FileSpec, input: Input, delimiter: &str) -> Block {
    Syntax { spacing: Spacing::AfterDelimiter, ..stated(spec, delimiter) }.split(input, PROBED_ROWS).block
}

fn detect(source: Source, input: Input) -> Result<char> {
    let spec = source.spec;
    let first_line = if let Some(Header::OnLine(line)) = spec.header { line } else { 0 };
    let scored = USUAL_DELIMITERS.iter().filter_map(|&delimiter| {
        let mut block = probe(spec, input, &delimiter.to_string());
        block.rows.retain(|row| row.line >= first_line && !is_rule(&block.text[row.raw.clone()]));
        let width = usual_width(block.rows.iter().map(|row| row.cells.len())).filter(|width| *width > 1)?;
        let fits: Vec<_> = block.rows.iter().map(|row| row.cells.len() == width).collect();
        // How many more rows have the usual number of fields than not, from the first that has it.
        let score: isize = fits.iter().skip_while(|fits| !**fits).map(|fits| if *fits { 1 } else { -1 }).sum();
        let has_columns = match spec.header {
            Some(Header::Absent) => width == spec.columns.len(),
            _ => block.rows.iter().any(|row| has_declared(&block.labels(row), spec)),
        };
        let may_have_title = !matches!(spec.header, Some(Header::Absent | Header::OnLine(_)));
        let splits_first = block.rows[0].cells.len() > 1;
        (fits[0] || (score > 1 && (may_have_title || splits_first))).then_some((delimiter, (has_columns, score)))
    });
    match scored.max_set_by_key(|(_, score)| *score)[..] {
        [] => Ok(','),
        // Text seldom holds tabs.
        [(delimiter, _)] | [(delimiter @ '\t', _), ..] => Ok(delimiter),
        [(one, _), (other, _), ..] => {
            Err(source.error(format!("both `{one}` and `{other}` split the rows evenly; set `delimiter`")))
        }
    }
}
