//! Maps offsets in a scalar's text back to the file, undoing YAML's quoting, indentation and folding.

use std::ops::Range;

use serde_saphyr::granit_parser::ScalarStyle;

use crate::diagnostic::Span;

/// Pairs of an offset in the text and one in the file, ascending. From each pair on, both advance together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin(pub Vec<(usize, usize)>);

impl Origin {
    /// YAML changes only blanks and escapes, so the other characters of `text` and `raw` pair off in order.
    pub fn align(text: &str, raw: &str, start: usize, style: ScalarStyle) -> Self {
        let mut anchors: Vec<(usize, usize)> = Vec::new();
        let visible = text.char_indices().filter(|(_, character)| !is_blank(*character));
        for ((in_text, _), in_raw) in visible.zip(visible_offsets(raw, style)) {
            if anchors.last().is_none_or(|(text, file)| file + (in_text - text) != start + in_raw) {
                anchors.push((in_text, start + in_raw));
            }
        }
        Self(anchors)
    }

    /// `whole` is the scalar's own span.
    pub fn locate(&self, bytes: Range<usize>, whole: Span) -> Span {
        let at = |offset: usize, anchors_before: usize| match anchors_before.checked_sub(1) {
            None => self.0.first().map_or(whole.start, |(_, file)| *file),
            Some(last) => {
                let (text, file) = self.0[last];
                let next = self.0.get(anchors_before).map_or(whole.end, |(_, file)| *file);
                file.saturating_add(offset - text).min(next)
            }
        };
        let start = at(bytes.start, self.0.partition_point(|(text, _)| *text <= bytes.start));
        let end = at(bytes.end, self.0.partition_point(|(text, _)| *text < bytes.end));
        Span { start, end: end.max(start), ..whole }
    }

    /// Records that `bytes` of the text described by `from` were copied to offset `to` of this text.
    pub fn copy(&mut self, from: &Origin, bytes: Range<usize>, whole: Span, to: usize) {
        self.0.push((to, from.locate(bytes.clone(), whole).start));
        let first = from.0.partition_point(|(text, _)| *text <= bytes.start);
        let inside = from.0[first..].iter().take_while(|(text, _)| *text < bytes.end);
        self.0.extend(inside.map(|(text, file)| (to + text - bytes.start, *file)));
    }
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

/// The offset in `raw` of each character or escape that gives something other than a blank.
fn visible_offsets(raw: &str, style: ScalarStyle) -> impl Iterator<Item = usize> {
    let mut offset = usize::from(matches!(style, ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. }));
    std::iter::from_fn(move || {
        loop {
            let rest = raw.get(offset..)?;
            let (length, visible) = match (style, rest.chars().next()?) {
                (ScalarStyle::SingleQuoted { .. }, '\'') => (2, true),
                (ScalarStyle::DoubleQuoted { .. }, '\\') => escape(rest),
                (_, character) => (character.len_utf8(), !is_blank(character)),
            };
            offset += length;
            if visible {
                return Some(offset - length);
            }
        }
    })
}

/// The length of the escape that `raw` starts with, and whether it gives a visible character.
fn escape(raw: &str) -> (usize, bool) {
    let length = match raw.chars().nth(1) {
        Some('x') => 4,
        Some('u') => 6,
        Some('U') => 10,
        other => return (2, !other.is_some_and(|letter| is_blank(letter) || matches!(letter, 'n' | 't' | 'r'))),
    };
    let code = raw.get(2..length).and_then(|hex| u32::from_str_radix(hex, 16).ok()).unwrap_or_default();
    let second_surrogate = (0xDC00..0xE000).contains(&code);
    (length, !second_surrogate && !char::from_u32(code).is_some_and(is_blank))
}
