use crate::support::database::server_url;
use crate::support::{Database, Server};

/// Undoes what `mariadb.sql` would do to a test's own statements.
const USUAL: &str = "SET autocommit = 1, completion_type = 'NO_CHAIN', default_storage_engine = 'InnoDB',
    foreign_key_checks = 1, unique_checks = 1, explicit_defaults_for_timestamp = 1,
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sort_buffer_size = 262144,
    system_versioning_asof = DEFAULT, tx_isolation = 'REPEATABLE-READ'";

impl Database {
    /// MariaDB has few settings by database, so this is on a server of its own.
    pub fn on_awkward_mariadb() -> Self {
        let options = "CHARACTER SET utf16 COLLATE utf16_turkish_ci";
        let database = Self::at(Server::Mariadb, server_url("AWKWARD_MARIADB"), options);
        database.execute(USUAL);
        database
    }
}
