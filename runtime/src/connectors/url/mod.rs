//! URL parsing and connect timeouts, shared by all connectors.

mod options;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use options::{OFF, ON, Options, Setting, Unsupported};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Activity, DriverResult, Fault};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Some drivers sign in through a browser.
const DRIVER_TIMEOUT: Duration = Duration::from_secs(120);

/// The time limit for connecting to a server.
#[derive(Clone, Copy)]
pub struct ConnectTimeout(Duration);

/// Gives the URL without its query, and the options that were in it. No error repeats a value, since a malformed URL
/// may have its password anywhere.
pub fn parse(text: &str, folder: &Path) -> Result<(Url, Options), String> {
    let malformed = |cause: &dyn std::fmt::Display| {
        format!(
            "its URL is malformed ({cause}); the form is scheme://user:password@host:port/database?option=value&..., \
             with one host, and with / ? # @ & ; and % in a password written as %2F %3F %23 %40 %26 %3B and %25"
        )
    };
    let mut url = Url::parse(text).map_err(|error| malformed(&error))?;
    let pairs: Vec<_> = url.query_pairs().into_owned().collect();
    if url.cannot_be_a_base() {
        return Err(malformed(&"no // after the scheme"));
    }
    if url.fragment().is_some() || url.path().contains('@') || pairs.iter().any(|(key, _)| key.contains('@')) {
        return Err(malformed(&"a # or @ after the host"));
    }
    if url.path().contains('=') || url.host_str().is_some_and(|host| host.contains('=')) {
        return Err(malformed(&"an option before the ?"));
    }
    // The option would pass for a part of the value before it, and so be ignored.
    let hides_an_option = |pair: &str| pair.split([';', '?']).skip(1).any(|rest| rest.contains('='));
    if url.query().is_some_and(|query| query.split('&').any(hides_an_option)) {
        return Err(malformed(&"a ; or ? between options"));
    }
    url.set_query(None);
    Ok((url, Options::from_query(pairs, folder)?))
}

pub fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

/// For the URL of a file, where an option would pass for a part of the file's name.
pub fn without_options(url: &str) -> Result<&str, String> {
    match url.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
        true => Err("its URL has options after a ?, and that of a file takes none; give the path alone".into()),
        false => Ok(url),
    }
}

/// The same for every spelling of one file, whether it exists or not.
pub fn file_path(url: &str, scheme: &str, folder: &Path) -> Option<PathBuf> {
    let (_, path) = url.split_once(':').filter(|(own, _)| own.eq_ignore_ascii_case(scheme))?;
    let path = path.strip_prefix("//").unwrap_or(path);
    let path = std::path::absolute(folder.join(Some(path).filter(|path| !path.is_empty())?)).ok()?;
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Some(path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path))
}

impl ConnectTimeout {
    pub fn take_from(options: &mut Options) -> Result<Self, String> {
        Ok(options.number("connect_timeout")?.map_or(Self(DEFAULT_TIMEOUT), Self::of_seconds))
    }

    /// Finds `connect_timeout` in a driver's URL of any syntax.
    pub fn within(url: &str) -> Self {
        let given =
            url.split(['?', '&', ';', ' ']).find_map(|option| option.strip_prefix("connect_timeout=")?.parse().ok());
        given.map_or(Self(DRIVER_TIMEOUT), Self::of_seconds)
    }

    /// As in libpq, 0 is no limit.
    fn of_seconds(seconds: u32) -> Self {
        Self(Duration::from_secs(if seconds == 0 { u32::MAX } else { seconds }.into()))
    }

    pub fn duration(self) -> Duration {
        self.0
    }

    /// `place` is the host and port.
    pub async fn connect<T>(self, place: &str, connecting: impl Future<Output = DriverResult<T>>) -> DriverResult<T> {
        match tokio::time::timeout(self.0, connecting).await {
            Ok(Err(Fault::Refused(cause) | Fault::Lost(cause))) => {
                Err(Fault::Refused(format!("cannot connect to {place}: {cause}")))
            }
            Ok(result) => result,
            Err(_) => Err(Fault::Refused(self.silence(place))),
        }
    }

    /// Asks what blocks a connection. A refused probe counts as working: the server may just be out of connections.
    pub async fn probe(self, place: &str, blocker: impl Future<Output = DriverResult<Option<String>>>) -> Activity {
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
