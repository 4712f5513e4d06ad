//! Masks secrets in output. Each secret is registered when it is read, and all output is filtered through here.

mod forms;
mod guesses;
mod matcher;
mod passwords;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use downdraft_compiler::flow::Parameter;
use downdraft_dialects::{Type, Value};
pub use guesses::cover_guesses;
use serde_json::Value as Json;

use self::matcher::Matcher;
use self::passwords::Passwords;

pub const MASK: &str = "***";

/// A shorter secret would match inside too many unrelated words and numbers.
const SHORTEST_ANYWHERE: usize = 4;
const SHORTEST_PASSWORD_IN_RESULTS: usize = 6;

/// The known secrets, shared between clones.
///
/// Messages can quote anything that a database or driver says, so all secrets are masked there. Results (scripts, rows
/// and JSON) are read by programs, so a password such as `test` must not mask a table named `test`.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    in_messages: Matcher,
    in_results: Matcher,
}

impl Secrets {
    /// Registers a value that a flow computes with, and that may therefore appear in any output.
    pub fn add_value(&self, value: &str) {
        let mut known = self.write();
        if value.trim().chars().count() < SHORTEST_ANYWHERE {
            return known.in_messages.add_word(value);
        }
        for form in forms::of(value) {
            known.in_messages.add_with_parts(&form);
            known.in_results.add_with_parts(&form);
        }
    }

    /// Registers a password that is only used to connect.
    pub fn add_password(&self, password: &str) {
        let mut known = self.write();
        let is_word = password.chars().all(|part| part.is_alphabetic() || part == '_');
        let is_number = password.chars().all(|part| part.is_ascii_digit());
        let is_ordinary = is_word || is_number || password.len() < SHORTEST_PASSWORD_IN_RESULTS;
        for form in forms::of(password) {
            if is_ordinary {
                known.in_messages.add_word(&form);
            } else {
                known.in_messages.add_with_parts(&form);
                known.in_results.add(&form);
            }
        }
    }

    /// Learns the passwords in a URL or a connection string, however malformed. `variables` are the values of the secret
    /// variables that went into it.
    pub fn add_url<'a>(&self, url: &str, variables: impl IntoIterator<Item = &'a str>) {
        let Passwords { mut found, names } = Passwords::in_url(url);
        found.extend(variables.into_iter().map(str::to_owned));
        // In postgres://etl:etl@db, masking the user name would reveal the password.
        found.iter().filter(|password| !names.contains(password)).for_each(|password| self.add_password(password));
    }

    /// A parameter whose value is a URL with a password becomes a secret too.
    pub fn add_parameter(&self, parameter: &mut Parameter) {
        // Hiding `true` would only garble other text.
        if parameter.ty != Type::Boolean {
            parameter.secret_texts.iter().for_each(|text| self.add_value(text));
        }
        if let Value::Text(text) = &parameter.value {
            let passwords = Passwords::in_text(text);
            passwords.iter().for_each(|password| self.add_value(password));
            parameter.is_secret |= !passwords.is_empty();
        }
    }

    /// Registers secrets in a command-line argument, which a usage error may quote.
    pub fn add_argument(&self, argument: &str) {
        let setting = argument.trim_start_matches("--param=").split_once(['=', ':']);
        let value = setting.filter(|(name, _)| passwords::is_secret_option(name)).map(|(_, value)| value.to_owned());
        value.into_iter().chain(Passwords::in_text(argument)).for_each(|secret| self.add_password(&secret));
    }

    /// Stops masking results, for `--show-secrets`. Messages are still masked.
    pub fn show_in_results(&self) {
        self.write().in_results = Matcher::default();
    }

    pub fn hide_in_message<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.find(text, |known| &known.in_messages), |_| MASK.into())
    }

    /// The same, with a `*` for each byte, so that offsets into the text stay true.
    pub fn cover<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.find(text, |known| &known.in_messages), |length| "*".repeat(length))
    }

    pub fn hide_in_result<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.find(text, |known| &known.in_results), |_| MASK.into())
    }

    /// Masks inside strings, so that the JSON stays valid. Keys that are plain names are kept for programs to use.
    pub fn hide_in_json(&self, json: &Json) -> Json {
        let entry = |(key, value): (&String, &Json)| {
            let is_name = key.chars().all(|part| part.is_alphanumeric() || part == '_');
            (if is_name { key.clone() } else { self.hide_in_result(key).into_owned() }, self.hide_in_json(value))
        };
        match json {
            Json::String(text) => Json::String(self.hide_in_result(text).into_owned()),
            Json::Array(items) => items.iter().map(|item| self.hide_in_json(item)).collect(),
            Json::Object(entries) => Json::Object(entries.iter().map(entry).collect()),
            other => other.clone(),
        }
    }

    fn find(&self, text: &str, matcher: fn(&Known) -> &Matcher) -> Vec<Range<usize>> {
        matcher(&self.0.read().unwrap_or_else(PoisonError::into_inner)).find(text)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Known> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `mask` is given the length of what it replaces.
fn replace<'a>(text: &'a str, found: &[Range<usize>], mask: fn(usize) -> String) -> Cow<'a, str> {
    if found.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut hidden, mut copied) = (String::new(), 0);
    for bytes in found {
        hidden += &text[copied..bytes.start];
        hidden += &mask(bytes.len());
        copied = bytes.end;
    }
    Cow::Owned(hidden + &text[copied..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn knowing(value: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add_value(value);
        secrets
    }

    #[test]
    fn hides_a_value_however_it_is_quoted_or_encoded() {
        let secrets = knowing("o'k \"é\\\n/");
        for form in [
            "o'k \"é\\\n/",
            "O'K \"É\\\n/",
            "o''k \"é\\\n/",
            "o''k \"é\\\\\n/",
            "o'k \"\"é\\\n/",
            r#"o'k \"é\\\n/"#,
            r#"o'k "é\\n/"#,
            "o%27k%20%22%C3%A9%5C%0A%2F",
            "o%27k+%22%c3%a9%5c%0a%2f",
            "6f276b2022c3a95c0a2f",
        ] {
            assert_eq!(secrets.hide_in_result(&format!("<{form}>")), "<***>", "{form}");
        }
    }

    #[test]
    fn hides_a_value_at_any_place_in_base64() {
        use base64::Engine;
        for user in ["a:", "ab:", "abc:"] {
            let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{user}heron-42-marsh"));
            let hidden = knowing("heron-42-marsh").hide_in_message(&encoded).into_owned();
            assert!(hidden.contains(MASK) && hidden.len() <= 13, "{hidden}");
        }
    }

    #[test]
    fn hides_what_is_left_of_a_value_that_was_cut() {
        let secrets = knowing("eyJhbGciOiJIUzI1NiJ9.ééééabcdefgh.c2lnbmF0dXJl");
        assert_eq!(secrets.hide_in_message("not 'eyJhbGciOiJIUzI1NiJ9.éé...'"), "not '***...'");
        assert_eq!(secrets.cover("a ééabcdefgh.c2l b"), "a **************** b");
    }

    #[test]
    fn an_ordinary_word_stays_in_results_and_inside_other_words() {
        let secrets = knowing("7");
        secrets.add_url("postgres://ann:test@db/dwh", []);
        assert_eq!(secrets.hide_in_message("test 7, latest 77"), "*** ***, latest 77");
        assert_eq!(secrets.hide_in_result("SELECT 7 FROM test"), "SELECT 7 FROM test");
    }

    #[test]
    fn a_password_that_is_the_name_of_its_user_is_not_given_away() {
        let secrets = Secrets::default();
        secrets.add_url("postgres://etl:etl@db/dwh", ["etl", ""]);
        assert_eq!(secrets.hide_in_message("no role etl"), "no role etl");
    }

    #[test]
    fn json_keeps_its_shape() {
        let json = json!({ "rows": ["a \"rows\"", 1], "out/rows.csv": null });
        assert_eq!(knowing("rows").hide_in_json(&json), json!({ "rows": ["a \"***\"", 1], "out/***.csv": null }));
    }
}
