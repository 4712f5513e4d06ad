//! Typed relational IR. A program is a list of trees that read one another through [`Op::Get`].

mod column;
mod compare;
mod correlation;
mod display;
mod effects;
mod expr;
mod fetch;
mod function;
mod lookup;
mod program;
mod reads;
mod recursion;
mod rel;
mod site;
mod source;
mod store;
mod unnest;
mod validate;

pub use column::{Column, Field, Ids, SortKey};
pub use compare::{Compare, CompareGuards, Limit, Method, Unmatched};
pub use effects::{Alteration, Atomicity, Effects, NewSchema, Statements, Timing};
pub use expr::{AggregateCall, Expr, ExprKind, Subquery, WindowCall};
pub use fetch::{Fetch, NarrowedFetch, Piece, Sql};
pub use function::{Let, NativeCallee, NativeFunction, Variable};
pub use lookup::{Lookup, Period};
pub use program::{
    Count, EventsTable, Export, Guard, KeyMatch, Load, Program, Severity, Shared, SharedId, Show, Shown, Sink, Step,
    StepId, Transfer, Write,
};
pub use reads::Read;
pub use recursion::Recursive;
pub use rel::{Join, JoinKind, Narrow, Op, Rel, Side};
pub use site::{Reason, Site};
pub use source::{FileField, FilePart, FileScan, Native, NativeInput, Scan};
pub use store::Store;
pub use unnest::Unnest;
pub use validate::Stage;
