//! Text to a tree of nodes, with aliases and merge keys expanded.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StructureStyle, Tag};

use super::Origin;
use crate::diagnostic::{Code, Diagnostic, FileId, FileText, Span};

const MOST_NESTING: usize = 64;
/// The limit on the total [`Node::weight`] that anchors and aliases copy.
const MOST_COPIED: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Scalar(Scalar),
    List(Vec<Node>),
    /// The keys are scalars, and differ.
    Map(Vec<(Node, Node)>),
}

/// Always kept as text. The type that it is decoded to decides its meaning.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scalar {
    pub text: String,
    pub quoted: bool,
    pub origin: Origin,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(scalar) => Some(&scalar.text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(Scalar { text, quoted: false, .. })
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Empty unless it is a map.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(own, _)| own.text() == Some(key)).map(|(_, value)| value)
    }

    /// About the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.content {
                Content::Scalar(scalar) => scalar.text.len() + size_of_val(&scalar.origin.0[..]),
                Content::List(items) => items.iter().map(Self::weight).sum(),
                Content::Map(entries) => entries.iter().map(|(key, value)| key.weight() + value.weight()).sum(),
            }
    }

    fn nesting(&self) -> usize {
        match &self.content {
            Content::Scalar(_) => 0,
            Content::List(items) => 1 + items.iter().map(Self::nesting).max().unwrap_or(0),
            Content::Map(entries) => 1 + entries.iter().map(|(_, value)| value.nesting()).max().unwrap_or(0),
        }
    }
}

/// Reads the file's one document. An empty file is null.
pub(crate) fn parse(FileText { file, text: source }: FileText) -> Result<Node, Diagnostic> {
    let mut builder = Builder { source, open: Vec::new(), anchors: HashMap::new(), copied: 0, root: None };
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    for event in Parser::new_from_str_with_options(source, options) {
        let (event, span) = event.map_err(|error| syntax_mistake(file, source, &error))?;
        let bytes = span.byte_range().unwrap_or_default();
        builder.take(event, Span { file, start: bytes.start, end: bytes.end })?;
    }
    Ok(builder.root.unwrap_or(Node { span: Span::default(), content: Content::Scalar(Scalar::default()) }))
}

fn syntax_mistake(file: FileId, source: &str, error: &ScanError) -> Diagnostic {
    let start = error.marker().byte_offset().unwrap_or_default();
    let span = Span { file, start, end: source.ceil_char_boundary(start + 1).max(start) };
    if error.info().contains("recursion limit") {
        return too_deep(span);
    }
    let mistake = Diagnostic::new(Code::InvalidYaml, span, format!("this is not valid YAML: {}", error.info()));
    let line = source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    if line.trim_start_matches(' ').starts_with('\t') {
        mistake.help("indent with spaces, not tabs")
    } else if line.trim_start().starts_with("```") {
        mistake.help("remove the lines of backticks, which belong to Markdown")
    } else if line.contains("${") {
        mistake.help("inside { } or [ ], put a value that has ${...} in quotes")
    } else {
        mistake.help("check the indentation, and put a value that has `: ` or ` #`, or starts with a symbol, in quotes")
    }
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(Code::LimitExceeded, span, format!("YAML may nest at most {MOST_NESTING} levels deep"))
}

struct Builder<'a> {
    source: &'a str,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    root: Option<Node>,
}

/// A list or map whose end has not come yet. A map's keys and values alternate in `children`.
struct Collection {
    start: usize,
    anchor: usize,
    bracketed: bool,
    children: Vec<Node>,
}

impl Builder<'_> {
    fn take(&mut self, event: Event, span: Span) -> Result<(), Diagnostic> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                refuse_tag(tag.as_deref(), span)?;
                let raw = self.source.get(span.start..span.end).unwrap_or_default();
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let quoted = !plain || tag.is_some_and(|tag| tag.to_string().ends_with("str"));
                // The parser spells a value that was left out as `~`.
                let text = if plain && !raw.starts_with(|first| value.starts_with(first)) {
                    String::new()
                } else {
                    value.into_owned()
                };
                self.refuse_cut_call(&text, quoted, span)?;
                let origin = Origin::align(&text, raw, span.start, style);
                self.add(Node { span, content: Content::Scalar(Scalar { text, quoted, origin }) }, anchor_id)
            }
            Event::SequenceStart { style, anchor_id, tag, .. } | Event::MappingStart { style, anchor_id, tag, .. } => {
                refuse_tag(tag.as_deref(), span)?;
                self.check_nesting(1, span)?;
                let bracketed = style == StructureStyle::Flow;
                self.open.push(Collection { start: span.start, anchor: anchor_id, bracketed, children: Vec::new() });
                Ok(())
            }
            Event::SequenceEnd { .. } => self.close(span, |items| Ok(Content::List(items))),
            Event::MappingEnd { .. } => self.close(span, pair_up),
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| {
                    Diagnostic::new(Code::InvalidYaml, span, "an alias cannot stand inside its own anchor")
                })?;
                self.check_nesting(node.nesting(), span)?;
                self.count_copy(&node, span)?;
                self.add(node, 0)
            }
            _ => Ok(()),
        }
    }

    fn close(&mut self, end: Span, content: fn(Vec<Node>) -> Result<Content, Diagnostic>) -> Result<(), Diagnostic> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        let last = collection.children.last().filter(|_| !collection.bracketed).map_or(end.end, |last| last.span.end);
        let span = Span { start: collection.start, end: last.max(collection.start), ..end };
        self.add(Node { span, content: content(collection.children)? }, collection.anchor)
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.count_copy(&node, node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                let mistake = Diagnostic::new(Code::InvalidYaml, node.span, "a second YAML document begins here");
                return Err(mistake.help("remove the `---`, or move the rest to a file of its own"));
            }
        }
        Ok(())
    }

    fn check_nesting(&self, more: usize, span: Span) -> Result<(), Diagnostic> {
        if self.open.len() + more > MOST_NESTING {
            return Err(too_deep(span));
        }
        Ok(())
    }

    fn count_copy(&mut self, node: &Node, span: Span) -> Result<(), Diagnostic> {
        self.copied += node.weight();
        if self.copied > MOST_COPIED {
            return Err(Diagnostic::new(
                Code::LimitExceeded,
                span,
                format!("aliases may expand to at most {} MB", MOST_COPIED >> 20),
            ));
        }
        Ok(())
    }

    /// `{ price: decimal(8,2) }` is valid YAML with two keys, and never what was meant.
    fn refuse_cut_call(&self, text: &str, quoted: bool, span: Span) -> Result<(), Diagnostic> {
        let in_brackets = self.open.last().is_some_and(|parent| parent.bracketed);
        let before_comma = self.source.get(span.end..).is_some_and(|rest| rest.starts_with(','));
        let count = |mark| text.split('\'').step_by(2).map(|code| code.matches(mark).count()).sum::<usize>();
        if !quoted && in_brackets && before_comma && count('(') > count(')') {
            let mistake = Diagnostic::new(
                Code::InvalidYaml,
                span,
                format!("inside {{ }} or [ ], the comma ends the value at `{text}`"),
            );
            return Err(mistake.help("put the whole value in double quotes"));
        }
        Ok(())
    }
}

fn refuse_tag(tag: Option<&Tag>, span: Span) -> Result<(), Diagnostic> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => {
            Err(Diagnostic::new(Code::InvalidYaml, span, format!("YAML reads `{tag}` as a tag"))
                .help("put the value in quotes"))
        }
        _ => Ok(()),
    }
}

fn pair_up(children: Vec<Node>) -> Result<Content, Diagnostic> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match (key.text(), value.content) {
            (None, _) => {
                return Err(Diagnostic::new(Code::InvalidYaml, key.span, "a key must be text").help("put it in quotes"));
            }
            (Some("<<"), Content::Map(inherited)) => merged.extend(inherited),
            (Some("<<"), Content::List(maps)) => merged.extend(maps.iter().flat_map(Node::entries).cloned()),
            (Some(text), _) if !seen.insert(text.to_owned()) => {
                return Err(Diagnostic::new(Code::DuplicateName, key.span, format!("`{text}` is given twice"))
                    .help("remove or rename one"));
            }
            // A value that was left out has no characters of its own to point at.
            (Some(_), content) => {
                let left_out = matches!(&content, Content::Scalar(scalar) if scalar.text.is_empty() && !scalar.quoted);
                let span = if left_out { key.span } else { value.span };
                entries.push((key, Node { span, content }));
            }
        }
    }
    merged.retain(|(key, _)| seen.insert(key.text().unwrap_or_default().to_owned()));
    entries.extend(merged);
    Ok(Content::Map(entries))
}
