use std::ops::Range;

use crate::diagnostic::Span;

/// SQL inside a YAML scalar.
#[derive(Clone, Debug)]
pub struct SqlText {
    pub text: String,
    /// The whole scalar.
    pub span: Span,
}

impl SqlText {
    /// Where a range of the text's bytes stands in the file.
    pub fn locate(&self, bytes: Range<usize>) -> Span {
        Span { start: self.span.start + bytes.start, end: self.span.start + bytes.end }
    }
}
