//! `for_each`: one copy of the file for each entry, with `${key}` replaced.

use std::collections::HashSet;

use super::parameters::CLOCK;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::placeholder::placeholders;
use crate::yaml::{Content, Node, Origin, Scalar};

const MOST_ENTRIES: usize = 10_000;
/// The limit on the total [`Node::weight`] of all copies.
const MOST_EXPANDED: usize = 256 << 20;

/// The file, expanded for one entry.
pub(super) struct Copy {
    pub name: String,
    pub root: Node,
    pub mistakes: Vec<Diagnostic>,
}

pub(super) fn expand(root: &Node, list: &Node) -> Result<Vec<Copy>, Diagnostic> {
    let entries = match &list.content {
        Content::List(entries) if !entries.is_empty() => entries,
        _ => {
            return Err(Diagnostic::new(
                Code::InvalidValue,
                list.span,
                "`for_each` is a list of entries such as { name: orders }",
            ));
        }
    };
    if entries.len() > MOST_ENTRIES {
        return Err(Diagnostic::new(
            Code::LimitExceeded,
            list.span,
            format!("`for_each` may have at most {MOST_ENTRIES} entries"),
        ));
    }
    let templates: Vec<_> = root.entries().iter().filter(|(key, _)| key.text() != Some("for_each")).cloned().collect();
    let template = Node { span: root.span, content: Content::Map(templates) };
    let (mut copies, mut names, mut room) = (Vec::new(), HashSet::new(), MOST_EXPANDED);
    for entry in entries {
        let Some((name, span)) = entry.get("name").and_then(|name| Some((name.text()?, name.span))) else {
            return Err(Diagnostic::new(Code::MissingKey, entry.span, "each entry of `for_each` needs a `name`"));
        };
        if name.is_empty() || name.contains(['/', '\\']) || name.contains(char::is_control) {
            return Err(Diagnostic::new(
                Code::InvalidValue,
                span,
                "an entry's name is part of file names: it needs text, and no slash",
            ));
        }
        if !names.insert(name.to_lowercase()) {
            return Err(Diagnostic::new(
                Code::DuplicateName,
                span,
                format!("two entries of `for_each` are named `{name}`"),
            ));
        }
        let mut filler =
            Filler { entry, params: root.get("params"), room: &mut room, is_in_default: false, mistakes: Vec::new() };
        filler.spend(&template, span)?;
        let mut root = template.clone();
        filler.fill(&mut root)?;
        copies.push(Copy { name: name.to_owned(), root, mistakes: filler.mistakes });
    }
    Ok(copies)
}

struct Filler<'a> {
    entry: &'a Node,
    params: Option<&'a Node>,
    room: &'a mut usize,
    /// In the default of a parameter, an unknown key is a variable.
    is_in_default: bool,
    mistakes: Vec<Diagnostic>,
}

impl<'a> Filler<'a> {
    fn spend(&mut self, node: &Node, span: Span) -> Result<(), Diagnostic> {
        let too_much = || {
            Diagnostic::new(
                Code::LimitExceeded,
                span,
                format!("`for_each` may expand to at most {} MB", MOST_EXPANDED >> 20),
            )
        };
        *self.room = self.room.checked_sub(node.weight()).ok_or_else(too_much)?;
        Ok(())
    }

    /// The entry's value, if the node is `${key}` and nothing else.
    fn whole_value(&self, node: &Node) -> Option<&'a Node> {
        self.entry.get(node.text()?.trim().strip_prefix("${")?.strip_suffix('}')?)
    }

    fn fill(&mut self, node: &mut Node) -> Result<(), Diagnostic> {
        if let Some(value) = self.whole_value(node) {
            self.spend(value, node.span)?;
            *node = value.clone();
            return Ok(());
        }
        match &mut node.content {
            Content::Scalar(scalar) => self.fill_text(scalar, node.span)?,
            Content::List(items) => {
                for mut item in std::mem::take(items) {
                    let is_placeholder = self.whole_value(&item).is_some();
                    self.fill(&mut item)?;
                    match item.content {
                        Content::List(spliced) if is_placeholder => items.extend(spliced),
                        _ => items.push(item),
                    }
                }
            }
            Content::Map(entries) => {
                let mut seen = HashSet::new();
                for (key, value) in entries {
                    if let Content::Scalar(scalar) = &mut key.content {
                        self.fill_text(scalar, key.span)?;
                        if !seen.insert(scalar.text.clone()) {
                            return Err(Diagnostic::new(
                                Code::DuplicateName,
                                key.span,
                                format!("`{}` is given twice", scalar.text),
                            ));
                        }
                    }
                    let mut declarations = self.params.into_iter().flat_map(Node::entries);
                    self.is_in_default = key.text() == Some("default")
                        && declarations.any(|(_, own)| own.get("default").is_some_and(|own| own.span == value.span));
                    self.fill(value)?;
                    self.is_in_default = false;
                }
            }
        }
        Ok(())
    }

    fn fill_text(&mut self, scalar: &mut Scalar, whole: Span) -> Result<(), Diagnostic> {
        let (mut text, mut origin, mut copied) = (String::new(), Origin::default(), 0);
        for (bytes, key) in placeholders(&scalar.text) {
            let span = scalar.origin.locate(bytes.clone(), whole);
            let Some((node, value)) = self.text_of(key, span) else { continue };
            self.spend(node, span)?;
            origin.copy(&scalar.origin, copied..bytes.start, whole, text.len());
            text += &scalar.text[copied..bytes.start];
            origin.0.push((text.len(), span.start));
            text += value;
            copied = bytes.end;
        }
        if copied > 0 {
            origin.copy(&scalar.origin, copied..scalar.text.len(), whole, text.len());
            *scalar = Scalar { text: text + &scalar.text[copied..], quoted: true, origin };
        }
        Ok(())
    }

    /// `None` leaves the placeholder as it is: a path's parameter or clock, a variable, or a mistake.
    fn text_of(&mut self, key: &str, span: Span) -> Option<(&'a Node, &'a str)> {
        let entry = self.entry.get("name").and_then(Node::text).unwrap_or_default();
        let is_parameter = key == CLOCK || self.params.is_some_and(|params| params.get(key).is_some());
        match self.entry.get(key).map(|node| (node, node.text())) {
            Some((node, Some(text))) => return Some((node, text)),
            Some(_) => {
                let message = format!("in the entry `{entry}`, `{key}` is not text, so it must stand alone in a field");
                self.mistakes.push(Diagnostic::new(Code::InvalidValue, span, message));
            }
            None if is_parameter || self.is_in_default || key.contains(':') => {}
            None => {
                let mistake = Diagnostic::new(
                    Code::MissingValue,
                    span,
                    format!("the entry `{entry}` of `for_each` has no `{key}`"),
                );
                self.mistakes.push(mistake.suggest(key, self.entry.entries().iter().filter_map(|(key, _)| key.text())));
            }
        }
        None
    }
}
