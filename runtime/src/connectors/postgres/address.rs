//! Where a PostgreSQL server is and how to sign in, read as libpq does: from the URL, then its service, then `PG*`
//! variables.

use std::net::IpAddr;
use std::path::Path;

use sqlx::postgres::{PgConnectOptions, PgConnection, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};
use url::Url;

use super::{fault, user_files};
use crate::connectors::url::{ConnectTimeout, OFF, ON, Options, Setting, Unsupported, parse};
use crate::connectors::{DriverResult, Fault, Variables};

/// Environment variables, and the options that they set. `PGTZ`, `PGDATESTYLE` and `PGCLIENTENCODING` are ignored,
/// since Downdraft sets the format of values for each session.
const VARIABLES: [(&str, &str); 36] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGPASSFILE", "passfile"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGGEQO", "geqo"),
    ("PGSSLMODE", "sslmode"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLCOMPRESSION", "sslcompression"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLSNI", "sslsni"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGKRBSRVNAME", "krbsrvname"),
    ("PGGSSLIB", "gsslib"),
    ("PGGSSDELEGATION", "gssdelegation"),
    ("PGMINPROTOCOLVERSION", "min_protocol_version"),
    ("PGMAXPROTOCOLVERSION", "max_protocol_version"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
    ("PGSERVICE", "service"),
];

const NO_GSSAPI: &str = "Downdraft has no GSSAPI";
const TLS_VERSIONS: &str = "Downdraft always offers TLS 1.2 and 1.3";
const PROTOCOL: &str = "Downdraft speaks version 3.0 of the protocol";
const UNSUPPORTED: &[Unsupported] = &[
    Unsupported(&["channel_binding"], &["disable", "prefer"], "Downdraft has no channel binding"),
    Unsupported(&["gssencmode"], &["disable", "prefer"], NO_GSSAPI),
    Unsupported(&["gssdelegation"], OFF, NO_GSSAPI),
    Unsupported(&["krbsrvname"], &["postgres"], NO_GSSAPI),
    Unsupported(&["gsslib"], &["gssapi", "sspi"], NO_GSSAPI),
    Unsupported(&["sslcrl", "sslcrldir"], &[], "Downdraft reads no lists of revoked certificates"),
    Unsupported(&["sslpassword"], &[], "Downdraft reads only keys that are not encrypted"),
    Unsupported(&["sslcompression"], OFF, "Downdraft does not compress connections"),
    Unsupported(&["sslsni"], ON, "Downdraft always names the host when it starts TLS"),
    Unsupported(&["sslnegotiation"], &["postgres"], "Downdraft asks the server before it starts TLS"),
    Unsupported(&["sslkeylogfile"], &[], "Downdraft logs no TLS keys"),
    Unsupported(&["ssl_min_protocol_version"], &["TLSv1", "TLSv1.1", "TLSv1.2"], TLS_VERSIONS),
    Unsupported(&["ssl_max_protocol_version"], &["TLSv1.3"], TLS_VERSIONS),
    Unsupported(&["min_protocol_version"], &["3.0"], PROTOCOL),
    Unsupported(&["max_protocol_version"], &["3.0", "3.2", "latest"], PROTOCOL),
    Unsupported(&["requirepeer"], &[], "Downdraft does not check who owns a socket"),
    Unsupported(&["client_encoding"], &["UTF8", "UTF-8", "unicode", "auto"], "Downdraft exchanges all text as UTF-8"),
    Unsupported(&["replication"], OFF, "a flow needs an ordinary connection"),
    Unsupported(&["load_balance_hosts"], &["disable"], "Downdraft connects to one host"),
    Unsupported(&["scram_client_key", "scram_server_key"], &[], "Downdraft signs in with a password"),
    Unsupported(
        &["oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"],
        &[],
        "Downdraft has no OAuth",
    ),
];

/// Options that are applied on the server, and the names of their settings.
const TCP_SETTINGS: [(&str, &str); 4] = [
    ("keepalives_idle", "tcp_keepalives_idle"),
    ("keepalives_interval", "tcp_keepalives_interval"),
    ("keepalives_count", "tcp_keepalives_count"),
    ("tcp_user_timeout", "tcp_user_timeout"),
];

/// The driver's authentication methods, as `require_auth` names them. It uses whichever the server asks for.
const SIGN_IN_METHODS: [&str; 4] = ["none", "password", "md5", "scram-sha-256"];
const OTHER_SIGN_IN_METHODS: [&str; 3] = ["gss", "sspi", "oauth"];

/// What `target_session_attrs` demands: a condition in SQL, and the same in words.
type Demand = (&'static str, &'static str);
const DEMANDS: [(&str, Option<Demand>); 6] = [
    ("any", None),
    ("read-write", Some(("current_setting('transaction_read_only') = 'off'", "a session that can write"))),
    ("read-only", Some(("current_setting('transaction_read_only') = 'on'", "a read-only session"))),
    ("primary", Some(("NOT pg_is_in_recovery()", "a primary server"))),
    ("standby", Some(("pg_is_in_recovery()", "a standby server"))),
    // With one host there is nothing to prefer.
    ("prefer-standby", None),
];

#[derive(Clone)]
pub struct Address {
    options: PgConnectOptions,
    pub connect_timeout: ConnectTimeout,
    hostaddr: Option<IpAddr>,
    /// TLS verifies the certificate, but a server without TLS is accepted too.
    may_be_plain: bool,
    demand: Option<Demand>,
    /// Calls of `set_config`.
    settings: Vec<String>,
    /// An error in a variable or service file. It is reported only on connecting.
    refusal: Option<String>,
}

impl Address {
    pub fn parse(text: &str, folder: &Path, variables: &Variables) -> Result<Self, String> {
        let from_url = || {
            let (url, mut options) = parse(text, folder)?;
            options.add_parts_of(&url);
            Ok::<_, String>(options)
        };
        let mut options = from_url()?;
        if let Some(service) = options.text("service").or_else(|| variables.get("PGSERVICE").cloned())
            && let Err(refusal) = user_files::add_service(&service, variables, &mut options)
        {
            return Ok(Self { refusal: Some(refusal), ..Self::new(from_url()?)? });
        }
        options.add_variables(&VARIABLES, variables);
        Self::new(options).or_else(|refusal| Ok(Self { refusal: Some(refusal), ..Self::new(from_url()?)? }))
    }

    fn new(mut given: Options) -> Result<Self, String> {
        given.take("service");
        let mut options = with_server_options(given.text("options"))?;
        if let Some(host) = given.take("host") {
            if host.value.contains(',') {
                return Err(format!("{} names several hosts, and Downdraft connects to one", host.origin));
            }
            options = options.host(&host.value);
        }
        let address = |given: Setting| given.value.parse().map_err(|_| format!("{} must be an address", given.origin));
        let hostaddr: Option<IpAddr> = given.take("hostaddr").map(address).transpose()?;
        if let Some(hostaddr) = hostaddr {
            // The driver would take a socket before the address.
            if options.get_host().starts_with('/') {
                options = options.host(&hostaddr.to_string());
            }
            options = options.hostaddr(hostaddr);
        }
        options = given.number("port")?.into_iter().fold(options, PgConnectOptions::port);
        options = given.text("user").iter().fold(options, |options, user| options.username(user));
        options = given.text("dbname").iter().fold(options, |options, name| options.database(name));
        let password = match (given.text("password"), given.take("passfile")) {
            (Some(password), _) => password,
            (None, file) => user_files::password(file.map(|file| file.value), &options).unwrap_or_default(),
        };
        let (name, fallback) = (given.text("application_name"), given.text("fallback_application_name"));
        options = options.password(&password).application_name(name.or(fallback).as_deref().unwrap_or("downdraft"));
        options = (given.number("statement_cache_capacity")?.into_iter())
            .fold(options, PgConnectOptions::statement_cache_capacity);
        let (options, may_be_plain) = with_tls(options, &mut given)?;
        given.take("require_auth").map(|methods| check_sign_in_methods(&methods)).transpose()?;

        // Accepted and ignored: it is about client-side keepalives, which are never sent.
        given.flag("keepalives")?;
        let mut settings = Vec::new();
        for (name, setting) in TCP_SETTINGS {
            settings
                .extend(given.number::<u32>(name)?.map(|value| format!("set_config('{setting}', '{value}', false)")));
        }
        settings.extend(given.flag("geqo")?.map(|is_on| format!("set_config('geqo', '{is_on}', false)")));
        let demand = given.choose("target_session_attrs", &DEMANDS)?.flatten();
        let connect_timeout = ConnectTimeout::take_from(&mut given)?;
        given.finish(UNSUPPORTED)?;
        let options = options.disable_statement_logging();
        Ok(Self { options, connect_timeout, hostaddr, may_be_plain, demand, settings, refusal: None })
    }

    /// The host and port.
    pub fn place(&self) -> String {
        let host = self.hostaddr.map_or_else(|| self.options.get_host().to_owned(), |address| address.to_string());
        format!("{host}:{}", self.options.get_port())
    }

    pub fn identity(&self) -> String {
        let options = &self.options;
        let database = options.get_database().unwrap_or(options.get_username());
        format!("postgres {} {database:?} {:?} {:?}", self.place(), options.get_username(), options.get_options())
    }

    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        if let Some(refusal) = &self.refusal {
            return Err(std::io::Error::other(refusal.clone()).into());
        }
        match self.options.connect().await {
            Err(sqlx::Error::Tls(cause)) if self.may_be_plain && cause.to_string() == "server does not support TLS" => {
                self.options.clone().ssl_mode(PgSslMode::Disable).connect().await
            }
            connected => connected,
        }
    }

    /// Carries out the options that need a session.
    pub async fn apply(&self, connection: &mut PgConnection) -> DriverResult<()> {
        if self.demand.is_none() && self.settings.is_empty() {
            return Ok(());
        }
        let (condition, wanted) = self.demand.unwrap_or(("true", ""));
        let items = std::iter::once(condition).chain(self.settings.iter().map(String::as_str)).collect::<Vec<_>>();
        let sql = AssertSqlSafe(format!("SELECT {}", items.join(", ")));
        let row = sqlx::Executor::fetch_one(connection, sql).await.map_err(fault)?;
        match row.try_get(0).map_err(fault)? {
            true => Ok(()),
            false => Err(Fault::Refused(format!("target_session_attrs asks for {wanted}, which this is not"))),
        }
    }
}

/// A variable that protects the connection and is only in `.env`, where a driver built on libpq would not find it.
pub fn unseen_by_libpq(url: &str, variables: &Variables) -> Option<&'static str> {
    let protects =
        |name: &str| ["ssl", "require", "channel", "gssenc", "target"].iter().any(|start| name.starts_with(start));
    let is_unseen = |variable: &str| variables.contains_key(variable) && std::env::var_os(variable).is_none();
    let mut unseen = VARIABLES.into_iter().filter(|(variable, name)| protects(name) && is_unseen(variable));
    unseen.find(|(_, name)| !url.contains(&format!("{name}="))).map(|(variable, _)| variable)
}

/// The driver accepts raw server options only through a URL.
fn with_server_options(text: Option<String>) -> Result<PgConnectOptions, String> {
    let url = Url::parse_with_params("postgres://", text.map(|text| ("options", text)));
    PgConnectOptions::from_url(&url.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

/// Also returns whether to retry without TLS if the server lacks it.
fn with_tls(mut options: PgConnectOptions, given: &mut Options) -> Result<(PgConnectOptions, bool), String> {
    use PgSslMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
    let modes = [
        ("disable", Disable),
        // The driver would never start TLS for `allow`, not even where the server insists on it.
        ("allow", Prefer),
        ("prefer", Prefer),
        ("require", Require),
        ("verify-ca", VerifyCa),
        ("verify-full", VerifyFull),
    ];
    let is_required = [given.flag("ssl")?, given.flag("requiressl")?].contains(&Some(true));
    let mode = match given.choose("sslmode", &modes)? {
        None | Some(Prefer | Disable) if is_required => Some(Require),
        mode => mode,
    };
    let is_inline = |text: &str| text.trim_start().starts_with("-----BEGIN");
    let roots = given.text("sslrootcert");
    options = match roots.as_deref() {
        None => options,
        Some("system") => options.ssl_root_cert_from_pem(Vec::new()),
        Some(pem) if is_inline(pem) => options.ssl_root_cert_from_pem(pem.into()),
        Some(path) => options.ssl_root_cert(path),
    };
    let certificate = given.text("sslcert");
    options = match &certificate {
        None => options,
        Some(pem) if is_inline(pem) => options.ssl_client_cert_from_pem(pem),
        Some(path) => options.ssl_client_cert(path),
    };
    options = match given.text("sslkey") {
        None => options,
        Some(pem) if is_inline(&pem) => options.ssl_client_key_from_pem(pem),
        Some(path) => options.ssl_client_key(path),
    };
    let harmless: &[_] = if certificate.is_some() { &["allow"] } else { &["allow", "disable"] };
    if let Some(setting) = given.take("sslcertmode").filter(|setting| !setting.is_any_of(harmless)) {
        return Err(setting.refuse("Downdraft sends its certificate just when the server asks for one"));
    }
    // libpq verifies the certificate whenever it has root certificates; the driver only in the `verify` modes.
    let (mode, may_be_plain) = match (mode, roots.as_deref()) {
        (Some(Disable), _) => (Disable, false),
        (_, Some("system")) => (VerifyFull, false),
        (None | Some(Prefer), Some(_)) => (VerifyCa, true),
        (Some(Require), Some(_)) => (VerifyCa, false),
        (mode, _) => (mode.unwrap_or(Prefer), false),
    };
    Ok((options.ssl_mode(mode), may_be_plain))
}

/// `require_auth` lists either the methods that are allowed, or with `!` those that are not.
fn check_sign_in_methods(setting: &Setting) -> Result<(), String> {
    let listed: Vec<_> = setting.value.split(',').collect();
    let forbids_only_others =
        listed.iter().all(|method| method.strip_prefix('!').is_some_and(|name| OTHER_SIGN_IN_METHODS.contains(&name)));
    match forbids_only_others || SIGN_IN_METHODS.iter().all(|method| listed.contains(method)) {
        true => Ok(()),
        false => Err(setting.refuse("Downdraft signs in by the method that the server asks for")),
    }
}
