//! The files that users write, and where in them a mistake is.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use downdraft_compiler::diagnostic::{Code, Diagnostic, FileId, FileText, Span};
use itertools::{Either, Itertools};

use crate::failure::{Failure, Location, Mistake, Result, SourceLine};
use crate::secrets::cover_guesses;

/// Well above the limit of a flow, since a catalog may describe thousands of tables.
const MOST_BYTES: u64 = 64 << 20;

pub struct SourceFile {
    id: FileId,
    pub path: PathBuf,
    pub text: String,
    /// For a flow's file once it is parsed, each `use` in it and in the files that it uses. Their ids ascend.
    pub uses: Vec<UsedFile>,
}

/// One use of a file. The compiler's spans name the use, and not only the file.
pub struct UsedFile {
    pub id: FileId,
    pub file: Arc<SourceFile>,
    /// The path in the `use`.
    place: Span,
}

impl UsedFile {
    pub fn new(file: Arc<SourceFile>, place: Span) -> Self {
        Self { id: new_id(), file, place }
    }
}

fn new_id() -> FileId {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    FileId(NEXT.fetch_add(1, Ordering::Relaxed))
}

impl SourceFile {
    pub fn new(path: PathBuf, text: String) -> Self {
        Self { id: new_id(), path, text, uses: Vec::new() }
    }

    /// For the compiler, whose spans then name this file.
    pub fn contents(&self) -> FileText<'_> {
        FileText { file: self.id, text: &self.text }
    }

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
        Ok(Some(Self::new(path.to_owned(), text.into_owned())))
    }

    /// In the order of the file, and then those in the files that it uses. Any other is shown without a line.
    pub fn mistakes(&self, found: impl IntoIterator<Item = Diagnostic>) -> Failure {
        let (own, in_uses): (Vec<_>, Vec<_>) = found.into_iter().partition_map(|found| match self.used(found.span) {
            None => Either::Left(found),
            Some(used) => Either::Right((used, found)),
        });
        // A file that is used many times would repeat its mistakes.
        let in_uses = in_uses.into_iter().sorted_by_key(|(_, found)| found.span);
        let in_uses = in_uses.unique_by(|(used, found)| (used.file.id, found.span.start, found.message.clone()));
        let in_uses = in_uses.flat_map(|(used, mut found)| {
            let chain = std::iter::successors(Some(used), |used| self.used(used.place));
            found.help.extend(
                chain.map(|used| format!("{} is used at {}", used.file.path.display(), self.place(used.place))),
            );
            used.file.located(vec![Diagnostic { span: Span { file: used.file.id, ..found.span }, ..found }])
        });
        Failure::Mistakes(self.located(own).into_iter().chain(in_uses).collect())
    }

    /// The use whose file a span is in.
    fn used(&self, span: Span) -> Option<&UsedFile> {
        self.uses.binary_search_by_key(&span.file, |used| used.id).ok().map(|position| &self.uses[position])
    }

    /// As `path:line`.
    fn place(&self, span: Span) -> String {
        let file = self.used(span).map_or(self, |used| &used.file);
        let before = &file.text[..file.text.floor_char_boundary(span.start)];
        format!("{}:{}", file.path.display(), before.matches('\n').count() + 1)
    }

    fn located(&self, found: Vec<Diagnostic>) -> Vec<Mistake> {
        let (mut counted, mut number) = (0, 1);
        let locate = |Diagnostic { code, span, message, mut help }| {
            let start = self.text.floor_char_boundary(span.start);
            number += self.text[counted..start].matches('\n').count();
            counted = start;
            let line = (span.file == self.id && span.end > 0).then(|| self.line(number, start, span.end));
            help.extend(line.as_ref().and_then(invisible_character));
            Mistake { code, location: Some(Location { file: self.path.display().to_string(), line }), message, help }
        };
        found.into_iter().sorted_by_key(|found| found.span.start).map(locate).unique().collect()
    }

    /// Like `mistakes`, for a file that may contain passwords. A message that could quote one is replaced.
    pub fn mistakes_without_secrets(&self, found: impl IntoIterator<Item = Diagnostic>) -> Failure {
        let hidden = Self { id: self.id, path: self.path.clone(), text: cover_guesses(&self.text), uses: Vec::new() };
        let discreet = |found: Diagnostic| {
            let (plain, masked) = (self.text.as_bytes(), hidden.text.as_bytes());
            let mut marked = found.span.start..found.span.end.min(plain.len());
            let quotes_a_secret = |text: &String| {
                let quoted = text.split('`').skip(1).step_by(2).filter(|part| !part.is_empty());
                quoted.into_iter().any(|part| self.text.contains(part) && !hidden.text.contains(part))
            };
            if marked.any(|at| plain[at] != masked[at]) && quotes_a_secret(&found.message) {
                return Diagnostic::new(
                    Code::InvalidDatastore,
                    found.span,
                    "this cannot be read as a datastore's settings",
                )
                .help("write `url: \"...\"`, with the whole URL in double quotes");
            }
            let help = found.help.iter().map(|help| cover_guesses(help)).collect();
            Diagnostic { help, ..found }
        };
        hidden.mistakes(found.into_iter().map(discreet))
    }

    /// A span of several lines is marked in its first.
    fn line(&self, number: usize, start: usize, end: usize) -> SourceLine {
        let begins = self.text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = self.text[begins..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.ceil_char_boundary(offset.saturating_sub(begins));
        SourceLine { number, text: text.to_owned(), marked: within(start)..within(end.max(start)) }
    }
}

/// A hint about an invisible character, which is common in text pasted from a web page or chat.
fn invisible_character(line: &SourceLine) -> Option<String> {
    let is_invisible =
        |part: &char| (part.is_whitespace() && !part.is_ascii()) || matches!(part, '\u{200b}' | '\u{feff}');
    let (before, found) = line.text.chars().find_position(is_invisible)?;
    let code = u32::from(found);
    Some(format!("column {} of this line is U+{code:04X}, which is not a plain space; type it again", before + 1))
}
