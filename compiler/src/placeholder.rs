//! `${name}` inside text.

use std::ops::Range;

/// Each `${...}` of a text: its bytes, and what stands between the braces.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut searched = 0;
    std::iter::from_fn(move || {
        let start = searched + text[searched..].find("${")?;
        searched = start + text[start..].find('}')? + 1;
        Some((start..searched, &text[start + 2..searched - 1]))
    })
}

/// Replaces each `${...}`. What replaces one is not searched again.
pub(crate) fn fill<E>(text: &str, mut value: impl FnMut(&str) -> Result<String, E>) -> Result<String, E> {
    let (mut filled, mut copied) = (String::new(), 0);
    for (bytes, inside) in placeholders(text) {
        filled += &text[copied..bytes.start];
        filled += &value(inside)?;
        copied = bytes.end;
    }
    Ok(filled + &text[copied..])
}
