//! The files that users write, and mistakes shown at their very characters.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use downdraft_compiler::diagnostic::{Diagnostic, Span};
use itertools::Itertools;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::output::{self, BOLD};
use crate::secrets::{Secrets, cover_guesses};

/// Well above the limit of a flow, since a catalog may describe thousands of tables.
const MOST_BYTES: u64 = 64 << 20;

pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mistake {
    place: Option<Place>,
    message: String,
    help: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    file: String,
    /// `None` if the mistake is in no one line.
    line: Option<Line>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Line {
    number: usize,
    text: String,
    marked: std::ops::Range<usize>,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_if_present(path)?.ok_or_else(|| Failure::usage(format!("there is no file {}", path.display())))
    }

    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        let refuse = |cause: &dyn std::fmt::Display| Failure::usage(format!("cannot read {}: {cause}", path.display()));
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(refuse(&error)),
            Ok(length) if length as u64 > MOST_BYTES => {
                return Err(refuse(&format_args!("it has more than {} MB", MOST_BYTES >> 20)));
            }
            Ok(_) => {}
        }
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().matches('\n').count() + 1;
            return Err(refuse(&format_args!("line {line} is not {} text; save the file as UTF-8", encoding.name())));
        }
        Ok(Some(Self { path: path.to_owned(), text: text.into_owned() }))
    }

    /// In the order of the file.
    pub fn mistakes(&self, found: impl IntoIterator<Item = Diagnostic>) -> Failure {
        let (mut counted, mut number) = (0, 1);
        let locate = |Diagnostic { span, message, mut help }| {
            let start = self.text.floor_char_boundary(span.start);
            number += self.text[counted..start].matches('\n').count();
            counted = start;
            let line = (span != Span::default()).then(|| self.line(number, start, span.end));
            help.extend(line.as_ref().and_then(Line::invisible_character));
            Mistake { place: Some(Place { file: self.path.display().to_string(), line }), message, help }
        };
        Failure::Mistakes(found.into_iter().sorted_by_key(|found| found.span.start).map(locate).unique().collect())
    }

    /// For a file that may hold passwords. A message about the characters of one could repeat them, and is replaced.
    pub fn mistakes_without_secrets(&self, found: impl IntoIterator<Item = Diagnostic>) -> Failure {
        let hidden = Self { path: self.path.clone(), text: cover_guesses(&self.text) };
        let discreet = |found: Diagnostic| {
            let (plain, masked) = (self.text.as_bytes(), hidden.text.as_bytes());
            let mut marked = found.span.start..found.span.end.min(plain.len());
            let quotes_a_secret = |text: &String| {
                let quoted = text.split('`').skip(1).step_by(2).filter(|part| !part.is_empty());
                quoted.into_iter().any(|part| self.text.contains(part) && !hidden.text.contains(part))
            };
            if marked.any(|at| plain[at] != masked[at]) && quotes_a_secret(&found.message) {
                return Diagnostic::new(found.span, "this cannot be read as a datastore's settings")
                    .help("write `url: \"...\"`, with the whole URL in double quotes");
            }
            let help = found.help.iter().map(|help| cover_guesses(help)).collect();
            Diagnostic { help, ..found }
        };
        hidden.mistakes(found.into_iter().map(discreet))
    }

    /// A span of several lines is marked in its first.
    fn line(&self, number: usize, start: usize, end: usize) -> Line {
        let begins = self.text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = self.text[begins..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.ceil_char_boundary(offset.saturating_sub(begins));
        Line { number, text: text.to_owned(), marked: within(start)..within(end.max(start)) }
    }
}

impl Line {
    /// Text that was pasted from a web page or a chat often has one, and then looks right.
    fn invisible_character(&self) -> Option<String> {
        let is_invisible =
            |part: &char| (part.is_whitespace() && !part.is_ascii()) || matches!(part, '\u{200b}' | '\u{feff}');
        let (before, found) = self.text.chars().find_position(is_invisible)?;
        let code = u32::from(found);
        Some(format!("column {} of this line is U+{code:04X}, which is not a plain space; type it again", before + 1))
    }
}

impl Mistake {
    /// One that is in no file.
    pub fn new(message: impl Into<String>, help: Vec<String>) -> Self {
        Self { place: None, message: message.into(), help }
    }

    pub fn without(mut self, secrets: &Secrets) -> Self {
        for text in self.help.iter_mut().chain([&mut self.message]) {
            *text = secrets.hide_in_message(text).into_owned();
        }
        if let Some(Place { line: Some(line), .. }) = &mut self.place {
            line.text = secrets.cover(&line.text).into_owned();
        }
        self
    }

    /// With colours, which the output stream removes where they are not wanted.
    pub fn render(&self) -> String {
        let help = self.help.iter().map(|help| output::printable_lines(help));
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        group = match &self.place {
            Some(Place { file, line: Some(Line { number, text, marked }) }) => {
                let snippet = Snippet::source(text).path(file).line_start(*number);
                group.element(snippet.annotation(AnnotationKind::Primary.span(marked.clone())))
            }
            Some(Place { file, line: None }) => group.element(Origin::path(file)),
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
        let line = self.place.as_ref().and_then(|place| place.line.as_ref());
        let column = |offset: usize, line: &Line| line.text[..offset].chars().count() + 1;
        json!({
            "file": self.place.as_ref().map(|place| &place.file),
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
        match &self.place {
            Some(Place { file, line: Some(line) }) => write!(f, "{file}:{}: {}", line.number, self.message),
            Some(Place { file, line: None }) => write!(f, "{file}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
