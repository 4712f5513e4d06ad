//! The `AWS_*` variables.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, HeaderMap, RetryConfig};
use url::Url;

const USUAL_ATTEMPTS: usize = 6;

/// For one request, which moves a few megabytes.
const TIMEOUT: Duration = Duration::from_secs(120);

/// These go into the headers of requests.
const IN_HEADERS: [&str; 4] = ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"];

/// Each of these leads to a role, whose keys the machine itself is then not asked for.
const ROLES: [&str; 3] =
    ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

pub struct Settings {
    pub bucket: String,
    /// `None` is Amazon's own.
    pub endpoint: Option<Url>,
    variables: HashMap<String, String>,
    attempts: usize,
}

impl Settings {
    /// A message names a variable and never its value.
    pub fn read(bucket: &str, variables: &HashMap<String, String>) -> Result<Self, String> {
        if bucket.is_empty() || !bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_".contains(letter)) {
            return Err("a bucket's name has only letters, digits, `.` and `-`, as in s3://my-bucket/in/a.csv".into());
        }
        let is_garbled = |name: &&&str| {
            variables.get(**name).is_some_and(|value| !value.bytes().all(|byte| byte.is_ascii_graphic()))
        };
        if let Some(name) = IN_HEADERS.iter().find(is_garbled) {
            return Err(format!("{name} has a space, or a character that is not ASCII"));
        }
        let names = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        let endpoint = names.iter().find_map(|name| Some((name, variables.get(*name)?))).map(|(name, text)| {
            let is_plain = |url: &Url| ["http", "https"].contains(&url.scheme()) && url.username().is_empty();
            let url = Url::parse(text).ok().filter(is_plain);
            url.ok_or_else(|| format!("{name} must be a URL such as https://storage.example.com:9000"))
        });
        let attempts = variables.get("AWS_MAX_ATTEMPTS").map_or(Ok(USUAL_ATTEMPTS), |text| text.parse());
        let settings = Self {
            bucket: bucket.to_owned(),
            endpoint: endpoint.transpose()?,
            variables: variables.clone(),
            attempts: attempts.map_err(|_| "AWS_MAX_ATTEMPTS must be a whole number".to_owned())?,
        };
        settings.check_keys().map(|()| settings)
    }

    fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    fn is_on(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether requests are signed with keys that must first be fetched.
    pub fn uses_role(&self) -> bool {
        !self.has("AWS_ACCESS_KEY_ID") && !self.is_on("AWS_SKIP_SIGNATURE")
    }

    fn check_keys(&self) -> Result<(), String> {
        let advice = if self.has("AWS_ACCESS_KEY_ID") != self.has("AWS_SECRET_ACCESS_KEY") {
            "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        } else if !self.uses_role() {
            return Ok(());
        } else if self.has("AWS_PROFILE") {
            // The machine's role would be another identity than the one that was asked for.
            "AWS_PROFILE is not read; `aws configure export-credentials --format env` prints its keys as variables"
        } else if self.is_on("AWS_EC2_METADATA_DISABLED") && !ROLES.iter().any(|name| self.has(name)) {
            "there are no keys for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        } else {
            return Ok(());
        };
        Err(advice.into())
    }

    /// A client that adds these headers to each request.
    pub fn client(&self, headers: HeaderMap) -> io::Result<AmazonS3> {
        // This fails if the process has chosen its provider already, which serves as well.
        #[expect(deprecated, reason = "the database drivers use this provider too, and a second one is a long build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut options = ClientOptions::new().with_timeout(TIMEOUT).with_default_headers(headers);
        let is_http = self.endpoint.as_ref().is_some_and(|url| url.scheme() == "http");
        if is_http && !self.uses_role() {
            // Certificates are slow to load, and a small container has none.
            options = options.with_no_system_certificates(true);
        } else if let Some(path) = self.variables.get("AWS_CA_BUNDLE") {
            let unreadable = |cause: String| io::Error::other(format!("AWS_CA_BUNDLE cannot be read: {cause}"));
            let pem = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(error.to_string()))?;
            options = certificates.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        let retry = RetryConfig { max_retries: self.attempts.saturating_sub(1), ..RetryConfig::default() };
        let mut builder =
            AmazonS3Builder::new().with_client_options(options.with_allow_http(is_http)).with_retry(retry);
        for (name, value) in &self.variables {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint.as_str().trim_end_matches('/'));
        }
        let unusable = |error| io::Error::other(format!("the AWS_* variables cannot be used: {error}"));
        builder.with_bucket_name(&self.bucket).build().map_err(unusable)
    }
}
