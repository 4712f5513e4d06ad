//! Access to a project's databases and files: the runtime, or a stub in builds without it.

#[cfg(feature = "runtime")]
mod live;
#[cfg(any(test, not(feature = "runtime")))]
mod offline;

#[cfg(feature = "runtime")]
pub use live::Session;
#[cfg(not(feature = "runtime"))]
pub use offline::Session;

use crate::failure::Failure;

/// Turns a database's error for a `sql` step into a mistake. Takes the step, the datastore and the message.
pub type RefusedSql<'a> = &'a dyn Fn(&str, &str, &str) -> Option<Failure>;

#[cfg(all(test, feature = "runtime"))]
mod tests {
    use std::collections::HashMap;
    use std::path::Path;

    use downdraft_compiler::catalog::{Catalog, Needs};
    use downdraft_compiler::flow::{self, Context};
    use downdraft_compiler::project::DatastoreSettings;
    use downdraft_dialects::DialectKind;

    use super::{live, offline};
    use crate::settings::Settings;

    #[test]
    fn both_sessions_see_the_same_dialects_and_databases() {
        let datastores: Vec<_> = [
            (Some("postgresql://ann@db.invalid/erp"), None, None),
            (Some("postgresql://ann@db.invalid/erp"), None, None),
            (Some("mariadb://ann@db.invalid/crm"), None, None),
            (Some("SQLite:dwh.db"), None, Some(DialectKind::Postgres)),
            (Some("ann@account/mart"), Some("snowflake"), Some(DialectKind::Snowflake)),
            (None, None, Some(DialectKind::Oracle)),
            (None, None, Some(DialectKind::Oracle)),
        ]
        .into_iter()
        .zip('a'..)
        .map(|((url, driver, dialect), name)| DatastoreSettings {
            name: name.into(),
            url: url.map(str::to_owned),
            driver: driver.map(str::to_owned),
            dialect,
            ..DatastoreSettings::default()
        })
        .collect();
        let outline = |catalog: Catalog| {
            let first = |id| catalog.datastores.values().position(|own| own.database == id);
            catalog.datastores.values().map(|own| (own.dialect, first(own.database))).collect::<Vec<_>>()
        };
        let (folder, variables, settings) = (Path::new("/"), HashMap::new(), Settings::default());
        let live = live::Session::new(datastores.clone(), folder, &variables, &settings).unwrap();
        let offline = offline::Session::new(datastores, folder, &variables, &settings).unwrap();
        let described = offline.describe(&Needs::default(), false, &|_, _, _| None).unwrap();
        assert_eq!(outline(described), outline(live.datastores()));

        assert!(offline.outlines(&[]).is_empty() && live.outlines(&[]).is_empty());

        let flows = flow::parse("steps: { a: { source: { file: a.csv } } }", &Context::default()).unwrap();
        let refusal = offline.describe(&flows[0].needs(), false, &|_, _, _| None).err().unwrap();
        assert!(refusal.text().contains("declare its `columns`"), "{refusal}");
        assert!(!flows[0].files_read().any(|spec| offline.has_arrived(spec)));
    }
}
