//! Finds known texts, without regard to the case of ASCII letters.

use std::collections::HashSet;
use std::ops::Range;

use itertools::Itertools;

/// Messages truncate long values, and SQL splits some, so any run of this many bytes of a secret is masked.
const PART_BYTES: usize = 12;

/// All in lower case.
#[derive(Default)]
pub struct Matcher {
    anywhere: HashSet<String>,
    /// Matched only as whole words.
    words: HashSet<String>,
    parts: HashSet<Vec<u8>>,
}

impl Matcher {
    pub fn add(&mut self, text: &str) {
        self.anywhere.insert(text.to_ascii_lowercase());
    }

    pub fn add_word(&mut self, text: &str) {
        if text.chars().any(char::is_alphanumeric) {
            self.words.insert(text.to_ascii_lowercase());
        }
    }

    pub fn add_with_parts(&mut self, text: &str) {
        self.add(text);
        // Skip repetitive parts, such as spaces or zeros, which reveal nothing and occur everywhere.
        let is_telling = |part: &&[u8]| part.iter().unique().count() > 3;
        self.parts.extend(text.to_ascii_lowercase().as_bytes().windows(PART_BYTES).filter(is_telling).map(Vec::from));
    }

    /// The byte ranges of all matches, sorted and merged.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.anywhere.is_empty() && self.words.is_empty() {
            return Vec::new();
        }
        let text = text.to_ascii_lowercase();
        let places =
            |wanted: &String| text.match_indices(wanted.as_str()).map(|(at, _)| at..at + wanted.len()).collect_vec();
        let stands_alone = |bytes: &Range<usize>| {
            !text[..bytes.start].ends_with(char::is_alphanumeric)
                && !text[bytes.end..].starts_with(char::is_alphanumeric)
        };
        let parts = text.as_bytes().windows(PART_BYTES).positions(|part| self.parts.contains(part));
        let found = (self.anywhere.iter().flat_map(places))
            .chain(self.words.iter().flat_map(places).filter(stands_alone))
            .chain(parts.map(|at| text.floor_char_boundary(at)..text.ceil_char_boundary(at + PART_BYTES)));
        let join = |a: Range<usize>, b: Range<usize>| {
            if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }
        };
        found.sorted_by_key(|bytes| bytes.start).coalesce(join).collect()
    }
}
