use std::iter::repeat_n;

use downdraft_compiler::catalog::{TextLayout, is_filler};
use downdraft_dialects::Type;

use super::{Refusal, TextFormat};

pub struct Fixed<'a> {
    /// Each width, with its column unless it is filler.
    fields: Vec<(Option<usize>, usize)>,
    types: &'a [Type],
}

impl<'a> Fixed<'a> {
    pub fn new(layout: &TextLayout, names: &[String], types: &'a [Type]) -> Self {
        let fields = layout.widths.iter().map(|(name, width)| {
            (name.find(names.iter().map(String::as_str)).ok().filter(|_| !is_filler(name)), *width)
        });
        Self { fields: fields.collect(), types }
    }
}

impl TextFormat for Fixed<'_> {
    fn header(&self, out: &mut String, names: &[Option<&str>]) -> Result<(), Refusal> {
        self.row(out, names)
    }

    fn row(&self, out: &mut String, values: &[Option<&str>]) -> Result<(), Refusal> {
        for &(column, width) in &self.fields {
            let Some((column, text)) = column.and_then(|column| Some((column, values[column]?))) else {
                out.extend(repeat_n(' ', width));
                continue;
            };
            let length = text.chars().count();
            let cause = if length > width {
                format!("has {length} characters, and its width is {width}")
            } else if text.contains(['\n', '\r']) {
                "has a line break, which would end its row".into()
            } else if text.is_empty() || text.ends_with(' ') {
                "cannot be told from its padding; write `nullif(rtrim(column), '')` in a query".into()
            } else {
                let before = if self.types[column].is_number() { width - length } else { 0 };
                out.extend(repeat_n(' ', before));
                out.push_str(text);
                out.extend(repeat_n(' ', width - length - before));
                continue;
            };
            return Err(Refusal::Value(column, cause));
        }
        Ok(())
    }
}
