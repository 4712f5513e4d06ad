//! Diagnostics: mistakes in the user's files, with their source spans.

mod code;
mod span;

pub use code::Code;
pub use span::{FileId, FileText, Span};

const MOST_TYPOS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub span: Span,
    pub message: String,
    /// What to do about it.
    pub help: Vec<String>,
}

impl Diagnostic {
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self { code, span, message: message.into(), help: Vec::new() }
    }

    /// A diagnostic without a span. The caller may set one later.
    pub fn unlocated(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Span::default(), message)
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// Adds "did you mean" if a candidate is close to what was written, and else lists the candidates if they are few.
    pub fn suggest<'a>(self, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 12;
        let candidates: Vec<_> = candidates.into_iter().collect();
        match closest(written, candidates.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if (1..=MOST_LISTED).contains(&candidates.len()) => {
                self.help(format!("choose from: {}", candidates.join(", ")))
            }
            None => self,
        }
    }
}

/// The candidate that `written` is most likely a misspelling of.
pub fn closest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = written.to_lowercase();
    let most = lower.chars().count().div_ceil(3).min(MOST_TYPOS);
    let alike = candidates.into_iter().filter(|name| name.len().abs_diff(written.len()) <= 4 * most);
    let distances = alike.map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name));
    distances.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance <= most).map(|(_, name)| name)
}
