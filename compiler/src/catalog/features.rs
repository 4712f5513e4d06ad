/// What makes a table more than its rows. PostgreSQL and SQLite tell these.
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
    /// Its definition has the database skip or replace the rows that break a constraint.
    pub resolves_conflicts: bool,
    /// The positions of the columns that hold values of another type, or in another spelling than Downdraft's.
    pub irregular: Vec<usize>,
}

impl Features {
    /// A bulk load would skip its rules, is refused under its policies, and would let it drop rows.
    pub fn takes_bulk_loads(&self) -> bool {
        !self.row_security && !self.rules && !self.resolves_conflicts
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
