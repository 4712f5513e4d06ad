//! Finds what separates the fields of a CSV file.

use downdraft_compiler::catalog::{FileFormat, Header};
use itertools::Itertools;

use super::header::{self, PROBED_ROWS, usual_width};
use super::split::{Input, Syntax};
use crate::error::Result;
use crate::files::block::Block;
use crate::files::locate::Source;
use crate::files::names::has_declared;

const CANDIDATES: [char; 4] = ['\t', ',', ';', '|'];

/// The delimiter that a first line `sep=;` announces, and the length of that line.
pub fn announced(bytes: &[u8]) -> Option<(char, usize)> {
    let line = bytes.split_inclusive(|byte| *byte == b'\n').next()?;
    match line.trim_ascii_start().strip_prefix(b"sep=")? {
        [symbol, rest @ ..] if symbol.is_ascii() && rest.trim_ascii().is_empty() => {
            Some(((*symbol).into(), line.len()))
        }
        _ => None,
    }
}

pub fn syntax(source: Source, input: Input, announced: Option<char>) -> Result<Syntax> {
    let delimiter = match source.spec.delimiter.or(announced) {
        Some(delimiter @ ('"' | '\n' | '\r')) => {
            return Err(source.error(format!("`delimiter` cannot be {delimiter:?}")));
        }
        Some(delimiter) => delimiter,
        None if source.format()? == FileFormat::Tsv => '\t',
        None => detect(source, input)?,
    };
    let block = probe(input, delimiter);
    let padded = header::position(&block, source).ok().flatten().is_some_and(|position| {
        let mut names =
            block.raw(&block.rows[position]).split(delimiter).skip(1).filter(|name| !name.is_empty()).peekable();
        names.peek().is_some() && names.all(|name| name.starts_with(' '))
    });
    Ok(Syntax { delimiter, padded })
}

fn probe(input: Input, delimiter: char) -> Block {
    Syntax { delimiter, padded: true }.split(input, PROBED_ROWS).block
}

fn detect(source: Source, input: Input) -> Result<char> {
    let scored = CANDIDATES.iter().filter_map(|&delimiter| {
        let mut block = probe(input, delimiter);
        if let Some(Header::OnLine(line)) = source.spec.header {
            block.rows.retain(|row| row.line >= line);
        }
        let score = regularity(&block)?;
        let has_header = block.rows.iter().any(|row| has_declared(&block.labels(row), source.spec));
        Some((delimiter, (has_header, score)))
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

/// How many more rows have the usual number of fields than not, from the first that has it.
fn regularity(block: &Block) -> Option<isize> {
    let width = usual_width(block).filter(|width| *width > 1)?;
    let fits: Vec<_> = block.rows.iter().map(|row| row.cells.len() == width).collect();
    let score = fits.iter().skip_while(|fits| !**fits).map(|fits| if *fits { 1 } else { -1 }).sum();
    (fits[0] || score > 1).then_some(score)
}
