//! An error in the user's input, with its source location.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use downdraft_compiler::diagnostic::Code;
use itertools::Itertools;
use serde_json::json;

use crate::secrets::Secrets;
use crate::text::{BOLD, printable_lines};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mistake {
    pub code: Code,
    pub location: Option<Location>,
    pub message: String,
    pub help: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: String,
    /// `None` if the mistake is in no one line.
    pub line: Option<SourceLine>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub number: usize,
    pub text: String,
    pub marked: std::ops::Range<usize>,
}

impl Mistake {
    /// A mistake with no file location.
    pub fn new(message: impl Into<String>, help: Vec<String>) -> Self {
        Self { code: Code::Usage, location: None, message: message.into(), help }
    }

    pub fn without(mut self, secrets: &Secrets) -> Self {
        for text in self.help.iter_mut().chain([&mut self.message]) {
            *text = secrets.hide_in_message(text).into_owned();
        }
        if let Some(Location { line: Some(line), .. }) = &mut self.location {
            line.text = secrets.cover(&line.text).into_owned();
        }
        self
    }

    /// With colours, which the output stream removes where they are not wanted.
    pub fn render(&self) -> String {
        let help = self.help.iter().map(|help| printable_lines(help));
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        group = match &self.location {
            Some(Location { file, line: Some(SourceLine { number, text, marked }) }) => {
                let snippet = Snippet::source(text).path(file).line_start(*number);
                group.element(snippet.annotation(AnnotationKind::Primary.span(marked.clone())))
            }
            Some(Location { file, line: None }) => group.element(Origin::path(file)),
            None => {
                let title = Renderer::styled().render(&[group]);
                return std::iter::once(title)
                    .chain(help.map(|help| format!("  = {BOLD}help{BOLD:#}: {help}")))
                    .join("\n");
            }
        };
        Renderer::styled().render(&[group.elements(help.map(|help| Level::HELP.message(help)))])
    }

    pub fn json(&self) -> serde_json::Value {
        let line = self.location.as_ref().and_then(|location| location.line.as_ref());
        let column = |offset: usize, line: &SourceLine| line.text[..offset].chars().count() + 1;
        json!({
            "code": self.code,
            "file": self.location.as_ref().map(|location| &location.file),
            "line": line.map(|line| line.number),
            "column": line.map(|line| column(line.marked.start, line)),
            "end_column": line.map(|line| column(line.marked.end, line)),
            "message": self.message,
            "help": self.help,
        })
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.location {
            Some(Location { file, line: Some(line) }) => write!(f, "{file}:{}: {}", line.number, self.message),
            Some(Location { file, line: None }) => write!(f, "{file}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
