//! The values of `${VAR}`: from the environment, then `.env.NAME`, then `.env`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use downdraft_compiler::flow::is_secret_name;
use downdraft_compiler::project::variables_in;

use crate::failure::{Failure, Result};
use crate::source::SourceFile;

/// The databases' own clients take passwords from these.
const PASSWORDS: [&str; 2] = ["PGPASSWORD", "MYSQL_PWD"];

const S3_SECRETS: [&str; 3] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SSE_CUSTOMER_KEY_BASE64"];

#[derive(Default)]
pub struct Variables(pub HashMap<String, String>);

impl Variables {
    pub fn read(folder: &Path, env: Option<&str>) -> Result<Self> {
        let mut variables = Self::default();
        if let Some(file) = SourceFile::read_if_present(&folder.join(".env"))? {
            variables.add(&file)?;
        }
        if let Some(name) = env {
            let path = folder.join(format!(".env.{name}"));
            // Falling back to .env would run against other databases than the ones that were asked for.
            let missing = || Failure::usage(format!("--env {name}: there is no file {}", path.display()));
            variables.add(&SourceFile::read_if_present(&path)?.ok_or_else(missing)?)?;
        }
        let unicode = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
        variables.0.extend(std::env::vars_os().filter_map(unicode));
        Ok(variables)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    /// The values of the secret variables that a connection to this URL may use.
    pub fn secrets_of<'a>(&'a self, url: &'a str) -> impl Iterator<Item = &'a str> {
        let names = variables_in(url).filter(|name| is_secret_name(name)).chain(PASSWORDS);
        names.filter_map(|name| self.0.get(name)).map(String::as_str)
    }

    pub fn secrets_of_s3(&self) -> impl Iterator<Item = &str> {
        S3_SECRETS.iter().filter_map(|name| self.0.get(*name)).map(String::as_str)
    }

    fn add(&mut self, file: &SourceFile) -> Result<()> {
        for entry in dotenvy::from_read_iter(file.text.as_bytes()) {
            let (name, value) = entry.map_err(|error| unreadable(file, &error))?;
            self.0.insert(name, value);
        }
        Ok(())
    }
}

/// Replaces dotenvy's error, which quotes the line and so could reveal a password.
fn unreadable(file: &SourceFile, error: &dotenvy::Error) -> Failure {
    let offset = match error {
        dotenvy::Error::LineParse(text, _) => file.text.find(text.lines().next().unwrap_or_default()),
        _ => None,
    };
    let line = offset.map(|offset| format!(":{}", file.text[..offset].matches('\n').count() + 1));
    Failure::usage_with_help(
        format!("{}{}: this line is not NAME=VALUE", file.path.display(), line.unwrap_or_default()),
        "put a value that has spaces, quotes or `$` in single quotes",
    )
}
