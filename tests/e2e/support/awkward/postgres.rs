use crate::support::Database;

impl Database {
    /// For PostgreSQL, which takes all of its awkward settings by database.
    pub fn made_awkward(self) -> Self {
        self.execute(include_str!("postgres.sql"));
        self
    }
}
