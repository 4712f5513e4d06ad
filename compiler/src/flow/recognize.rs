//! Tells a flow from the other YAML files of a folder. A slip must not hide a flow from its folder's run.

use super::MOST_BYTES;
use crate::yaml::{self, Node};

/// Whether a YAML file is a flow, or was meant to be one. A file for `use` is none.
pub fn is_flow(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}');
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    match (text.len() <= MOST_BYTES).then(|| yaml::parse(text.into())) {
        Some(Ok(root)) => (root.get("steps").is_some() && root.get("output").is_none()) || has_target(&root),
        Some(Err(_)) if has_line("output:") => names_target(text),
        Some(Err(_)) => {
            has_key(text, "steps")
                || names_target(text)
                || ["steps", "description:", "params:", "for_each:", "after:"].into_iter().any(has_line)
        }
        None => has_line("steps:"),
    }
}

/// Wrong indentation can put the steps under another key, or into a text.
fn has_target(node: &Node) -> bool {
    let is_target = |own: &Node| own.get("from").is_some() && own.get("table").or(own.get("file")).is_some();
    node.get("target").is_some_and(is_target)
        || node.text().is_some_and(|text| has_key(text, "steps") && names_target(text))
        || node.entries().iter().any(|(_, value)| has_target(value))
}

fn names_target(text: &str) -> bool {
    has_key(text, "target") && has_key(text, "from")
}

fn has_key(text: &str, key: &str) -> bool {
    text.match_indices(key).any(|(at, _)| {
        !text[..at].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
            && text[at + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
    })
}
