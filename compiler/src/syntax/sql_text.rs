use std::borrow::Cow;
use std::ops::Range;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::diagnostic::Span;
use crate::yaml::{self, Origin};

/// SQL inside a YAML scalar.
#[derive(Clone, Debug)]
pub struct SqlText {
    pub text: String,
    /// The whole scalar.
    pub span: Span,
    origin: Origin,
}

impl SqlText {
    /// Where a range of the text's bytes stands in the file.
    pub fn locate(&self, bytes: Range<usize>) -> Span {
        self.origin.locate(bytes, self.span)
    }
}

impl<'de> Deserialize<'de> for SqlText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (text, origin) = yaml::located_text(deserializer)?;
        let span = text.span;
        Ok(Self { text: if text.value == "~" { "NULL".into() } else { text.value }, span, origin })
    }
}

impl JsonSchema for SqlText {
    fn schema_name() -> Cow<'static, str> {
        "Sql".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean", "null"] })
    }
}
