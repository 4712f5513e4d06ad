/// Table features that affect reads and writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// Policies decide which rows a role sees and changes.
    pub row_security: bool,
    /// Rules rewrite the statements that change it.
    pub rules: bool,
    /// It has triggers, or one of its partitions has.
    pub triggers: bool,
    /// The tables that also show its rows: its partition or inheritance parents.
    pub part_of: Vec<String>,
    /// The schemas and names of the tables behind a view, where the view's lock does not cover them.
    pub behind: Vec<(String, String)>,
    /// An ON CONFLICT clause in its definition skips or replaces rows that violate a constraint.
    pub resolves_conflicts: bool,
    /// The positions of columns that hold values of another type, or in a format other than Downdraft's.
    pub irregular: Vec<usize>,
    /// The collation of the text columns that name none. It is left out where none of them may have an index.
    pub collation: Option<String>,
    /// Its CREATE TABLE, if a flow may alter it and its database needs that text to do so. It is never saved.
    pub definition: Option<String>,
}

impl Features {
    /// False if a bulk load would bypass rules, be refused under row security, or silently drop rows.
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
