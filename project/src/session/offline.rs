//! A session with no database or file access, for programs that only compile flows.

use std::collections::HashMap;
use std::path::Path;

use downdraft_compiler::catalog::{Catalog, DatabaseId, Datastore, FileSpec, Needs, Outline, OutlineQuestion};
use downdraft_compiler::project::DatastoreSettings;
use downdraft_dialects::DialectKind;
use itertools::Itertools;

use super::RefusedSql;
use crate::failure::{Cause, Failure, Result};
use crate::settings::Settings;

pub struct Session(Catalog);

impl Session {
    /// Datastores are one database where their URLs are the same text.
    pub fn new(
        datastores: Vec<DatastoreSettings>,
        _: &Path,
        _: &HashMap<String, String>,
        _: &Settings,
    ) -> Result<Self> {
        let urls = datastores.iter().filter_map(|own| own.url.clone()).sorted().dedup().collect_vec();
        let (mut catalog, mut without_url) = (Catalog::default(), urls.len()..);
        for settings in datastores {
            let Some(dialect) = dialect_of(&settings) else {
                let message = format!("datastore {}: its URL names no kind of database", settings.name);
                return Err(Failure::Failed { cause: Cause::Database(settings.name), message });
            };
            let known = urls.iter().position(|url| Some(url) == settings.url.as_ref());
            let database = DatabaseId(known.or_else(|| without_url.next()).unwrap_or_default());
            catalog.datastores.insert(settings.name.clone(), Datastore::without_tables(settings, database, dialect));
        }
        Ok(Self(catalog))
    }

    pub fn datastores(&self) -> Catalog {
        self.0.clone()
    }

    pub fn has_arrived(&self, _: &FileSpec) -> bool {
        false
    }

    pub fn outlines(&self, questions: &[OutlineQuestion]) -> Vec<Result<Outline>> {
        questions.iter().map(|_| Ok(Outline::default())).collect()
    }

    pub fn describe(&self, needs: &Needs, _whole_files: bool, _: RefusedSql) -> Result<Catalog> {
        match needs.files.first() {
            None => Ok(self.datastores()),
            Some((step, _)) => Err(Failure::usage_with_help(
                format!("the file of `{step}` cannot be read without the cargo feature `runtime`"),
                "declare its `columns`",
            )),
        }
    }
}

fn dialect_of(settings: &DatastoreSettings) -> Option<DialectKind> {
    let scheme = settings.url.as_ref().and_then(|url| url.split_once(':')).map(|(scheme, _)| scheme.to_lowercase());
    let by_scheme = scheme.and_then(|scheme| scheme.replace("postgresql", "postgres").parse().ok());
    if settings.driver.is_some() { settings.dialect.or(by_scheme) } else { by_scheme.or(settings.dialect) }
}
