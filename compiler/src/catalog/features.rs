/// What makes a table more than its rows. PostgreSQL's catalog tells these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// Policies decide which rows a role sees and changes.
    pub row_security: bool,
    /// Rules rewrite the statements that change it.
    pub rules: bool,
    /// It has triggers, or one of its partitions has.
    pub triggers: bool,
    /// The names of the tables that show its rows too: those that it is a partition of, or inherits from.
    pub part_of: Vec<String>,
}

impl Features {
    /// A bulk load would skip its rules, and is refused under its policies.
    pub fn takes_bulk_loads(&self) -> bool {
        !self.row_security && !self.rules
    }

    /// Whether a write to it may change any other table.
    pub fn writes_elsewhere(&self) -> bool {
        self.rules || self.triggers
    }

    /// Whether the rows of a write are read again afterwards, by a rule or by the check on its policies.
    pub fn rereads_changes(&self) -> bool {
        self.rules || self.row_security
    }
}
