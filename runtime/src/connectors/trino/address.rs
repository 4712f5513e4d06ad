//! What a `trino://` URL says: where the coordinator is, who asks, and how the connection is secured.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::connectors::url::{self, ConnectTimeout, decoded};

const FORM: &str = "trino://user@host:port/catalog/schema";

pub struct Address {
    pub agent: Agent,
    /// `http` or `https`.
    pub scheme: &'static str,
    /// The host and port.
    pub place: String,
    pub user: String,
    pub catalog: String,
    pub schema: String,
    /// The value of the `Authorization` header.
    pub credentials: Option<String>,
}

impl Address {
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let (url, mut options) = url::parse(text, folder)?;
        let path: Vec<_> = url.path().split('/').filter(|part| !part.is_empty()).map(decoded).collect();
        let (Some(host), [catalog, schema], false) = (url.host_str(), &path[..], url.username().is_empty()) else {
            return Err(format!("its URL needs a user, a catalog and a schema: {FORM}"));
        };
        let user = decoded(url.username());
        let basic = |password| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", decoded(password))));
        let credentials = match (url.password(), options.take("token")) {
            (Some(_), Some(_)) => return Err("its URL has both a password and a token; leave one out".into()),
            (password, token) => token.map(|token| format!("Bearer {}", token.value)).or(password.map(basic)),
        };
        let encrypts = options.choose("sslmode", &[("disable", false), ("require", true), ("verify-full", true)])?;
        let roots = options.take("sslrootcert").map(|path| certificates(&path.value)).transpose()?;
        let connect_timeout = ConnectTimeout::take_from(&mut options)?;
        options.finish(&[])?;
        let encrypts = encrypts.unwrap_or(credentials.is_some() || roots.is_some() || url.port() == Some(443));
        #[expect(deprecated, reason = "the database drivers use this provider too, and a second one is a long build")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(roots.unwrap_or(RootCerts::WebPki));
        // The coordinator answers a poll within a second, however long the query takes.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(connect_timeout.duration()))
            .timeout_recv_response(Some(connect_timeout.duration()));
        Ok(Self {
            agent: config.build().into(),
            scheme: if encrypts { "https" } else { "http" },
            place: format!("{host}:{}", url.port().unwrap_or(if encrypts { 443 } else { 8080 })),
            catalog: catalog.to_lowercase(),
            schema: schema.to_lowercase(),
            user,
            credentials,
        })
    }
}

fn certificates(path: &str) -> Result<RootCerts, String> {
    let pem = std::fs::read(path).map_err(|error| format!("cannot read its sslrootcert {path}: {error}"))?;
    let found: Vec<_> = parse_pem(&pem)
        .filter_map(|item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None })
        .collect();
    if found.is_empty() {
        Err(format!("its sslrootcert {path} has no certificate in PEM form"))
    } else {
        Ok(found.into())
    }
}
