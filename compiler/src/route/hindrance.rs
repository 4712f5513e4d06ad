//! Reasons why rows cannot be read through a cluster.

use std::collections::HashSet;
use std::fmt;

use downdraft_dialects::{Function, Type};

use crate::catalog::DatabaseId;
use crate::ir::{Column, Expr, ExprKind, Op, Program, Rel};

/// Why a cluster might read different rows than Downdraft's connection, given its different user and settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hindrance {
    SqlStep,
    NativeFunction(String),
    View(String),
    RowSecurity(String),
    /// The text of this column's values, or the name of its type, depends on the search path.
    SearchPath(String),
    /// A constant expression that the database evaluates before the query can apply its settings.
    Constant,
    /// This column is a number with no declared scale.
    Numeric(String),
}

/// PostgreSQL's object identifier types, whose text depends on the search path.
const NAMING_TYPES: &[&str] = &[
    "regclass",
    "regcollation",
    "regconfig",
    "regdictionary",
    "regoper",
    "regoperator",
    "regproc",
    "regprocedure",
    "regtype",
];

impl Hindrance {
    /// Checks the node alone, not its inputs.
    pub(super) fn of_node(rel: &Rel) -> Option<Self> {
        let names_things = |column: &&Column| matches!(&column.ty, Type::Other(name) if NAMING_TYPES.contains(&name.trim_end_matches("[]")));
        match &*rel.op {
            Op::Native(_) => Some(Self::SqlStep),
            Op::Scan(scan) if scan.table.is_view => Some(Self::View(scan.table.to_string())),
            Op::Scan(scan) if scan.table.features.row_security => Some(Self::RowSecurity(scan.table.to_string())),
            Op::Scan(_) => rel.columns().iter().find(names_things).map(|own| Self::SearchPath(own.name.to_string())),
            _ if let Some(callee) = rel.native_callee() => Some(Self::NativeFunction(callee.name.clone())),
            _ if let Some(store) = rel.stores().next() => Some(Self::SearchPath(store.column.label.clone())),
            _ => rel.expressions().into_iter().any(has_unsettled_constant).then_some(Self::Constant),
        }
    }

    /// The first hindrance among a tree's nodes in `database`, including the shared relations that they read.
    pub(super) fn of_tree(program: &Program, tree: &Rel, database: DatabaseId) -> Option<Self> {
        let (mut open, mut seen) = (vec![tree], HashSet::new());
        while let Some(rel) = open.pop() {
            if rel.site.database() != Some(database) {
                continue;
            }
            if let Some(found) = Self::of_node(rel) {
                return Some(found);
            }
            let shared = rel.own_reads().into_iter().filter(|(id, _)| seen.insert(*id));
            open.extend(shared.map(|(id, _)| &program.shared[&id].rel).chain(rel.inputs()));
        }
        None
    }

    pub(super) fn of_columns(rel: &Rel) -> Option<Self> {
        rel.columns().iter().find(|own| own.ty == Type::Numeric).map(|own| Self::Numeric(own.name.to_string()))
    }
}

/// Whether a call on constants depends on the time zone, or on the order in which dates are written.
fn has_unsettled_constant(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        let ExprKind::Call(function, operands) = &part.kind else { return };
        let has_instant = operands.iter().chain([part]).any(|own| matches!(own.ty, Type::TimestampTz(_)));
        let reads_date = *function == Function::Cast
            && operands[0].ty.is_text()
            && (part.ty == Type::Date || part.ty.is_timestamp());
        found |= (has_instant || reads_date) && *function != Function::Relabel && part.columns().is_empty();
    });
    found
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SqlStep => f.write_str("a sql step may depend on the user and the settings of its session"),
            Self::NativeFunction(name) => write!(f, "{name} may depend on the user and the settings of its session"),
            Self::View(view) => write!(f, "the view {view} may depend on the user and the settings of its session"),
            Self::RowSecurity(table) => write!(f, "{table} has row-level security, and Trino has its own user"),
            Self::SearchPath(column) => write!(f, "{column} depends on the search path, and Trino has its own"),
            Self::Constant => f.write_str("a constant date or instant would be worked out in Trino's own time zone"),
            Self::Numeric(column) => write!(f, "{column} is a numeric with no declared scale, which Trino lacks"),
        }
    }
}
