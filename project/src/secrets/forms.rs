//! The escaped and encoded forms that a value can take in SQL, JSON, URLs and messages.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The encodings of a shorter value would be found in other text by chance.
const SHORTEST_ENCODED: usize = 6;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// All non-empty forms of a value, including the value itself.
pub fn of(value: &str) -> Vec<String> {
    let inside_quotes = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let escaped = |part: char| if part.is_control() { part.escape_default().to_string() } else { part.to_string() };
    let in_url = utf8_percent_encode(value, RESERVED).to_string();
    let mut forms = vec![
        value.to_owned(),
        value.trim().to_owned(),
        value.to_uppercase(),
        value.to_lowercase(),
        value.replace('\'', "''"),
        value.replace('\\', r"\\").replace('\'', "''"),
        value.replace('\\', r"\\").replace('\'', r"\'"),
        value.replace('"', "\"\""),
        value.chars().map(escaped).collect(),
        inside_quotes(format!("{value:?}")),
        inside_quotes(serde_json::json!(value).to_string()),
        utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
        in_url.replace("%20", "+"),
        in_url,
    ];
    if value.len() >= SHORTEST_ENCODED {
        forms.push(value.bytes().map(|byte| format!("{byte:02x}")).join(""));
        forms.extend((0..3).flat_map(|before| in_base64(value, before)));
    }
    forms.into_iter().filter(|form| !form.is_empty()).unique().collect()
}

/// The Base64 characters that depend only on the value, when `before` other bytes precede it.
fn in_base64(value: &str, before: usize) -> [String; 2] {
    let bytes = [&[0; 2][..before], value.as_bytes()].concat();
    let own = (before * 8).div_ceil(6)..bytes.len() * 8 / 6;
    [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].map(|alphabet| alphabet.encode(&bytes)[own.clone()].to_owned())
}
