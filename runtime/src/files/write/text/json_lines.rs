use downdraft_dialects::Type;
use downdraft_dialects::values::parse;

use super::{Refusal, TextFormat};

pub struct JsonLines<'a> {
    /// For each column, the text before its value, such as `,"name":`.
    prefixes: Vec<String>,
    types: &'a [Type],
}

impl<'a> JsonLines<'a> {
    pub fn new(names: &[String], types: &'a [Type]) -> Self {
        let prefix =
            |(column, name): (usize, &String)| format!("{}{}:", if column == 0 { "" } else { "," }, quoted(name));
        Self { prefixes: names.iter().enumerate().map(prefix).collect(), types }
    }
}

impl TextFormat for JsonLines<'_> {
    fn header(&self, _: &mut String, _: &[Option<&str>]) -> Result<(), Refusal> {
        Err(Refusal::Row("has no place in JSON Lines"))
    }

    fn row(&self, out: &mut String, values: &[Option<&str>]) -> Result<(), Refusal> {
        let is_finite = |text: &str| text.ends_with(|last: char| last.is_ascii_digit());
        out.push('{');
        for ((prefix, ty), value) in self.prefixes.iter().zip(self.types).zip(values) {
            out.push_str(prefix);
            match *value {
                None => out.push_str("null"),
                Some(text) if *ty == Type::Boolean || (ty.is_number() && is_finite(text)) => out.push_str(text),
                // SQLite lets any text into a column that is declared as JSON.
                Some(text) if *ty == Type::Json && parse::is_json(text) => {
                    out.push_str(&text.replace(['\n', '\r'], " "));
                }
                Some(text) => out.push_str(&quoted(text)),
            }
        }
        out.push('}');
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
