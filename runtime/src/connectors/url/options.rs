//! Connection options. Any that the connector does not use is an error, since ignoring it could weaken security or
//! reach the wrong server.

use std::path::Path;
use std::str::FromStr;

use downdraft_compiler::diagnostic::closest;
use indexmap::IndexMap;
use itertools::Itertools;
use url::Url;

use super::decoded;
use crate::connectors::Variables;

pub const ON: &[&str] = &["1", "true", "on", "yes"];
pub const OFF: &[&str] = &["0", "false", "off", "no"];

/// Other clients' names for an option, and ours. `-` and `_` are alike in all names.
const ALIASES: [(&str, &str); 8] = [
    ("ssl_mode", "sslmode"),
    ("ssl_ca", "sslrootcert"),
    ("sslca", "sslrootcert"),
    ("ssl_root_cert", "sslrootcert"),
    ("ssl_cert", "sslcert"),
    ("ssl_key", "sslkey"),
    ("database", "dbname"),
    ("unix_socket", "socket"),
];
const PATHS: [&str; 4] = ["sslrootcert", "sslcert", "sslkey", "passfile"];

/// Options for an unsupported feature: their names, their harmless values, and the reason to show.
pub struct Unsupported(pub &'static [&'static str], pub &'static [&'static str], pub &'static str);

pub struct Setting {
    pub value: String,
    /// Such as `sslmode in its URL` or `the variable PGSSLMODE`.
    pub origin: String,
}

#[derive(Default)]
pub struct Options {
    given: IndexMap<String, Setting>,
    /// Those that the connector has asked for.
    known: Vec<&'static str>,
}

impl Setting {
    pub fn number<T: FromStr>(&self) -> Result<T, String> {
        self.value.trim().parse().map_err(|_| format!("{} must be a whole number", self.origin))
    }

    pub fn is_any_of(&self, values: &[&str]) -> bool {
        values.iter().any(|value| value.eq_ignore_ascii_case(self.value.trim()))
    }

    pub fn refuse(&self, cause: &str) -> String {
        format!("{} cannot be honoured, since {cause}; leave it out to connect without it", self.origin)
    }
}

impl Options {
    /// Paths are relative to `folder`.
    pub(super) fn from_query(pairs: Vec<(String, String)>, folder: &Path) -> Result<Self, String> {
        let (mut options, mut follows_secret) = (Self::default(), false);
        for (written, mut value) in pairs {
            let mut name = written.replace('-', "_");
            if let Some((_, own)) = ALIASES.iter().find(|(alias, _)| *alias == name) {
                name = (*own).into();
            }
            if let Some(setting) = written.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']')) {
                let escaped = format!("{setting}={value}").replace('\\', r"\\").replace(' ', r"\ ");
                (name, value) = ("options".into(), format!("-c {escaped}"));
            }
            if PATHS.contains(&name.as_str()) && !["", "system"].contains(&value.as_str()) {
                value = folder.join(value).to_string_lossy().into_owned();
            }
            // What looks like a name may be the rest of a password that has a `&`.
            let is_word = written.chars().all(|part| part.is_ascii_alphabetic() || "_-".contains(part));
            let may_be_named = is_word && !follows_secret;
            let origin = format!("{} in its URL", if may_be_named { &written } else { "an option" });
            follows_secret |= ["password", "token"].contains(&name.as_str());
            match options.given.get_mut(&name) {
                Some(earlier) if name == "options" => earlier.value += &format!(" {value}"),
                Some(earlier) if earlier.value != value => return Err(format!("{origin} is given twice")),
                _ => _ = options.given.insert(name, Setting { value, origin }),
            }
        }
        Ok(options)
    }

    /// Adds an option unless an earlier source has set it.
    pub fn add(&mut self, name: &str, value: &str, origin: String) {
        if !value.is_empty() && self.get(name).is_none_or(str::is_empty) {
            self.given.insert(name.into(), Setting { value: value.into(), origin });
        }
    }

    /// `names` are the variables, each with the option that it sets.
    pub fn add_variables(&mut self, names: &[(&str, &str)], variables: &Variables) {
        for (variable, name) in names {
            self.add(name, variables.get(*variable).map_or("", String::as_str), format!("the variable {variable}"));
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.given.get(name).map(|setting| setting.value.as_str())
    }

    /// Adds what stands before the query, under libpq's names.
    pub fn add_parts_of(&mut self, url: &Url) {
        let port = url.port().map(|port| port.to_string()).unwrap_or_default();
        let parts = [
            ("host", url.host_str().unwrap_or_default()),
            ("port", &port),
            ("user", url.username()),
            ("password", url.password().unwrap_or_default()),
            ("dbname", url.path().trim_start_matches('/')),
        ];
        for (name, value) in parts {
            self.add(name, &decoded(value), format!("the {name} in its URL"));
        }
    }

    /// An empty value asks for nothing.
    pub fn take(&mut self, name: &'static str) -> Option<Setting> {
        self.known.push(name);
        self.given.shift_remove(name).filter(|setting| !setting.value.is_empty())
    }

    pub fn text(&mut self, name: &'static str) -> Option<String> {
        self.take(name).map(|setting| setting.value)
    }

    pub fn number<T: FromStr>(&mut self, name: &'static str) -> Result<Option<T>, String> {
        self.take(name).map(|setting| setting.number()).transpose()
    }

    pub fn choose<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(setting) = self.take(name) else { return Ok(None) };
        match choices.iter().find(|(value, _)| setting.is_any_of(&[value])) {
            Some((_, chosen)) => Ok(Some(*chosen)),
            None => {
                Err(format!("{} must be one of: {}", setting.origin, choices.iter().map(|(value, _)| value).join(", ")))
            }
        }
    }

    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>, String> {
        let choices = ON.iter().map(|value| (*value, true)).chain(OFF.iter().map(|value| (*value, false)));
        self.choose(name, &choices.collect_vec())
    }

    /// Rejects any option that was not taken, except unsupported ones with harmless values.
    pub fn finish(mut self, unsupported: &[Unsupported]) -> Result<(), String> {
        let honoured = self.known.iter().sorted().dedup().join(", ");
        for Unsupported(names, harmless, cause) in unsupported {
            let mut settings = names.iter().filter_map(|name| self.take(name));
            if let Some(setting) = settings.find(|setting| !setting.is_any_of(harmless)) {
                return Err(setting.refuse(cause));
            }
        }
        let Some((name, Setting { origin, .. })) = self.given.first() else { return Ok(()) };
        Err(match closest(name, self.known.iter().copied()) {
            Some(meant) => format!("{origin} is unknown; did you mean {meant}?"),
            None => format!("{origin} is unknown; the options are {honoured}"),
        })
    }
}
