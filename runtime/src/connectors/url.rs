//! What the URLs of all databases have in common.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::{Activity, Attempt, Fault};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Some drivers sign in through a browser.
const DRIVER_TIMEOUT: Duration = Duration::from_secs(120);
const PATH_OPTIONS: &[&str] =
    &["sslrootcert", "ssl-root-cert", "sslca", "ssl-ca", "sslcert", "ssl-cert", "sslkey", "ssl-key"];
const TLS_OPTIONS: &[&str] = &["sslmode", "ssl-mode", "tls-sni-servername"];

/// How long a server may take to let a connection in.
#[derive(Clone, Copy)]
pub struct Patience(Duration);

/// No error repeats any of the text, since a malformed URL may have its password anywhere.
pub fn parse(text: &str, folder: &Path) -> Result<(Url, Patience), String> {
    let malformed = |cause: &dyn std::fmt::Display| {
        format!(
            "its URL is malformed ({cause}); the form is scheme://user:password@host:port/database, \
             with / ? # @ and % in a password written as %2F %3F %23 %40 and %25"
        )
    };
    let mut url = Url::parse(text).map_err(|error| malformed(&error))?;
    let options: Vec<_> = url.query_pairs().into_owned().collect();
    if url.cannot_be_a_base() {
        return Err(malformed(&"no // after the scheme"));
    }
    if url.fragment().is_some() || url.path().contains('@') || options.iter().any(|(key, _)| key.contains('@')) {
        return Err(malformed(&"a # or @ after the host"));
    }
    let mut patience = Patience(DEFAULT_TIMEOUT);
    url.set_query(None);
    for (key, value) in options {
        if key == "connect_timeout" {
            let seconds = value.parse::<u32>().ok().filter(|seconds| *seconds > 0);
            let seconds = seconds.ok_or("connect_timeout in its URL must be a whole number of seconds, 1 or more")?;
            patience = Patience(Duration::from_secs(seconds.into()));
        } else if PATH_OPTIONS.contains(&key.as_str()) {
            let key = if key.contains("root") || key.ends_with("ca") { "ssl-ca" } else { &key };
            url.query_pairs_mut().append_pair(key, &folder.join(value).to_string_lossy());
        } else if ["ssl", "tls"].iter().any(|word| key.to_lowercase().contains(word)) && !TLS_OPTIONS.contains(&&*key) {
            // The driver would ignore it, and connect with less protection than was asked for.
            return Err("its URL has an unknown TLS option; those known are sslmode, ssl-ca, sslcert and sslkey".into());
        } else {
            url.query_pairs_mut().append_pair(&key, &value);
        }
    }
    Ok((url, patience))
}

/// The same for every spelling of one file, whether it exists or not.
pub fn file_path(url: &str, scheme: &str, folder: &Path) -> Option<PathBuf> {
    let (_, path) = url.split_once(':').filter(|(own, _)| own.eq_ignore_ascii_case(scheme))?;
    let path = path.strip_prefix("//").unwrap_or(path);
    let path = std::path::absolute(folder.join(Some(path).filter(|path| !path.is_empty())?)).ok()?;
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Some(path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path))
}

impl Patience {
    /// For a URL of any form.
    pub fn within(url: &str) -> Self {
        let given =
            url.split(['?', '&', ';', ' ']).find_map(|option| option.strip_prefix("connect_timeout=")?.parse().ok());
        Self(given.map_or(DRIVER_TIMEOUT, Duration::from_secs))
    }

    pub fn duration(self) -> Duration {
        self.0
    }

    /// `place` is the host and port.
    pub async fn connect<T>(self, place: &str, connecting: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        match tokio::time::timeout(self.0, connecting).await {
            Ok(Err(Fault::Refused(cause) | Fault::Lost(cause))) => {
                Err(Fault::Refused(format!("cannot connect to {place}: {cause}")))
            }
            Ok(result) => result,
            Err(_) => Err(Fault::Refused(self.silence(place))),
        }
    }

    /// A refusal is an answer too: the server may merely be out of connections.
    pub async fn probe(self, place: &str, blocker: impl Future<Output = Attempt<Option<String>>>) -> Activity {
        match tokio::time::timeout(self.0, blocker).await {
            Ok(Ok(Some(blocker))) => Activity::Blocked(blocker),
            Ok(Err(Fault::Lost(cause))) => Activity::Silent(cause),
            Ok(_) => Activity::Working,
            Err(_) => Activity::Silent(self.silence(place)),
        }
    }

    fn silence(self, place: &str) -> String {
        format!(
            "timed out: the server at {place} gave no answer in {} s; connect_timeout in the URL sets that time",
            self.0.as_secs()
        )
    }
}
