use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, Read};
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{BAD_BYTES, Visit, row_too_long};
use crate::error::Result;
use crate::files::block::{Block, Kind, MAX_COLUMNS, MAX_ROW_BYTES, Row, Span, excerpt};
use crate::files::encoding::Decoded;
use crate::files::locate::Source;

const ONE_DOCUMENT: &str =
    "this is one JSON document, and JSON Lines has one object on each line; `jq -c '.[]'` writes an array that way";

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let mut reader = Decoded::open(source)?;
    let (mut keys, mut block, mut bytes) = (Keys::default(), Block::default(), Vec::new());
    for line in 1.. {
        bytes.clear();
        let read = reader.by_ref().take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut bytes);
        let length = read.map_err(|error| source.error(error))?;
        let text = bytes.trim_ascii();
        if length == MAX_ROW_BYTES {
            return Err(source.error_at(line, row_too_long()));
        } else if keys.names.is_empty() && (text == b"{" || text == b"[" || text.starts_with(b"[{")) {
            return Err(source.error_at(line, ONE_DOCUMENT));
        } else if !text.is_empty() {
            push_row(&mut block, &mut keys, text, line);
        }
        if keys.names.len() > MAX_COLUMNS {
            let problem = format!("the objects have more different keys than the limit of {MAX_COLUMNS} columns");
            return Err(source.error_at(line, problem));
        }
        if length == 0 || block.is_full() {
            let full = Block { names: Arc::new(keys.names.clone()), uses_commas: true, ..std::mem::take(&mut block) };
            if visit(full).is_break() || length == 0 {
                break;
            }
        }
    }
    Ok(())
}

fn push_row(block: &mut Block, keys: &mut Keys, bytes: &[u8], line: u64) {
    let text = String::from_utf8_lossy(bytes);
    let (raw, first_span) = (block.store(&text), block.spans.len());
    let problem = match text {
        Cow::Borrowed(text) => push_cells(block, keys, text, line).err(),
        Cow::Owned(_) => Some(BAD_BYTES.into()),
    };
    block.rows.push(Row { line, raw, cells: first_span..block.spans.len(), problem });
}

fn push_cells(block: &mut Block, keys: &mut Keys, text: &str, line: u64) -> std::result::Result<(), String> {
    let invalid = |error: serde_json::Error| format!("the row is not a JSON object: {}", cause(&error));
    let located = |error: serde_json::Error| {
        // From the start of the member that has the error, so that its key shows.
        let before = &text[..text.floor_char_boundary(error.column().saturating_sub(1))];
        let member = text[before.rfind([',', '{']).map_or(0, |mark| mark + 1)..].trim_start();
        let at_error = &text[before.len()..];
        let is_float = at_error.starts_with("NaN") || at_error.starts_with("Infinity");
        let advice = if is_float { "; JSON has no NaN or Infinity, so write null or put it in quotes" } else { "" };
        format!("{} at character {}, in {}{advice}", invalid(error), before.chars().count() + 1, excerpt(member))
    };
    let first_span = block.spans.len();
    for (key, value) in serde_json::from_str::<Members>(text).map_err(located)?.0 {
        if keys.names.len() > MAX_COLUMNS {
            break;
        }
        let key = unquoted(key.get()).map_err(invalid)?;
        let column = keys.column(&key, line).ok_or_else(|| format!("the key {} appears twice", excerpt(&key)))?;
        let (text, kind) = match value.get() {
            "null" => continue,
            text if text.starts_with('"') => (unquoted(text).map_err(invalid)?, Kind::String),
            text if text.starts_with(['{', '[']) => (text.into(), Kind::Nested),
            text => (text.into(), Kind::Plain),
        };
        block.spans.resize(block.spans.len().max(first_span + column + 1), Span::NULL);
        block.spans[first_span + column] = Span::new(block.store(&text), kind);
    }
    Ok(())
}

/// Without the position.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).to_owned()
}

fn unquoted(string: &str) -> serde_json::Result<Cow<'_, str>> {
    if string.contains('\\') {
        serde_json::from_str(string).map(Cow::Owned)
    } else {
        Ok(string[1..string.len() - 1].into())
    }
}

/// The keys that have appeared so far, each of which is a column.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    columns: HashMap<String, usize>,
    /// By column, the last line that had it.
    last_lines: Vec<u64>,
}

impl Keys {
    /// `None` if the line has had this key already.
    fn column(&mut self, key: &str, line: u64) -> Option<usize> {
        let column = self.columns.get(key).copied().unwrap_or_else(|| {
            self.columns.insert(key.to_owned(), self.names.len());
            self.names.push(if key.is_empty() { format!("column_{}", self.names.len() + 1) } else { key.to_owned() });
            self.last_lines.push(0);
            self.names.len() - 1
        });
        (std::mem::replace(&mut self.last_lines[column], line) != line).then_some(column)
    }
}

/// An object's keys and values as they are written, so that numbers keep every digit.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
