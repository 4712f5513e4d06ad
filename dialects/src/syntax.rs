//! The differences between dialects that are plain data.

use std::collections::HashSet;
use std::sync::LazyLock;

/// What the SQL around the expressions may use, and which forms are fast.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub full_join: FullJoin,
    /// If not, a join is fast only with an index on one side.
    pub hash_joins: bool,
    pub semi_join: SemiJoin,
    pub anti_join: AntiJoin,
    /// If not, one statement may name a temporary table only once.
    pub rereads_work_tables: bool,
    /// If not, creating a table that stays commits the transaction.
    pub transactional_ddl: bool,
    pub most_joined_tables: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FullJoin {
    Any,
    /// Only with an equality between the sides among its conditions.
    OnEquality,
    /// There is none, or none that is faster than a nested scan.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SemiJoin {
    Exists,
    /// An uncorrelated IN. A correlated EXISTS scans its table for each row, unless that has an index.
    In,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AntiJoin {
    NotExists,
    /// A LEFT JOIN, keeping the rows that found no match.
    LeftJoin,
}

/// What a stock client needs around a script's statements, so that a failed one changes nothing.
#[derive(Clone, Copy, Debug)]
pub struct ScriptFrame {
    /// Whole lines, each with its line break. So is `epilogue`.
    pub prelude: &'static str,
    pub terminator: &'static str,
    pub epilogue: &'static str,
}

pub(crate) type Words = LazyLock<HashSet<&'static str>>;

#[derive(Clone, Copy)]
pub(crate) struct Syntax {
    pub quotes: (char, char),
    pub bare_names: BareNames,
    /// In lower case.
    pub reserved: &'static Words,
    pub longest_name_bytes: usize,
    /// The place of NULL in an ascending order that does not name one.
    pub nulls_sort_first: bool,
    pub has_nulls_first: bool,
    pub has_groups_frames: bool,
    pub cross_join: &'static str,
    /// CREATE INDEX names the schema with the index, and not with the table.
    pub schema_on_index_name: bool,
    pub paging: Paging,
    pub values: ValuesForm,
    pub fence: Fence,
    pub changes: ChangeForm,
    /// What a SELECT with no table but a WHERE reads.
    pub dual: Option<&'static str>,
    pub script: ScriptFrame,
}

/// The letters that a name may have and go without quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BareNames {
    LowerCase,
    AnyCase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Paging {
    /// `LIMIT n OFFSET m`, with the limit that stands for none where OFFSET cannot stand alone.
    Limit { unlimited: Option<&'static str> },
    /// `OFFSET m LIMIT n`.
    OffsetThenLimit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValuesForm {
    /// `(VALUES ...) AS v (a, b)`.
    Named,
    /// `(SELECT column1 AS a FROM (VALUES ...)) AS v`.
    Numbered,
    /// `(SELECT 1 AS a UNION ALL SELECT 2) AS v`.
    Union,
}

/// How to keep a WITH query from being merged into its readers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fence {
    Materialized,
    /// A LIMIT that no table reaches.
    Limit,
}

/// How UPDATE and DELETE name the rows that drive them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChangeForm {
    /// `UPDATE ... FROM` and `DELETE ... USING`.
    FromAndUsing,
    /// `UPDATE ... FROM`, and a DELETE with a subquery.
    FromAndSubquery,
    /// `UPDATE t JOIN ... SET` and `DELETE t FROM t JOIN ...`.
    Join,
}
