//! Databases whose settings and tables are as far from the defaults as their server allows.

mod mariadb;
mod postgres;
mod sqlite;

use super::{Database, Server};

impl Database {
    /// The test's own connection behaves as on any other database. Runs and the stock client meet the settings.
    pub fn awkward(server: Server) -> Self {
        match server {
            Server::Postgres => Self::new(server).made_awkward(),
            Server::Mariadb => Self::on_awkward_mariadb(),
            Server::Sqlite => Self::awkward_sqlite(),
            _ => panic!("{server:?} has no awkward set-up"),
        }
    }
}
