//! Types, values, the SQL tree and its printer, and what each database can do. Knows no flows.

mod call;
mod changes;
mod date_format;
mod dialect;
mod duckdb;
mod function;
mod function_name;
mod hana;
mod kind;
mod mysql;
mod names;
mod operand;
mod oracle;
mod postgres;
mod print;
mod rules;
mod snowflake;
pub mod sql;
mod sqlite;
mod sqlserver;
mod standard;
mod statements;
mod storage;
mod syntax;
mod trino;
mod types;
mod value;

pub use dialect::{Dialect, FAILURE_PREFIX};
pub use function::{AggregateFunction, DatePart, Frame, FrameBound, FrameUnit, Function, TrimSide, WindowFunction};
pub use kind::DialectKind;
pub use operand::{Arg, Over, SortKey, Unsupported};
pub use storage::{NativeColumn, Storage};
pub use syntax::{AntiJoin, Capabilities, FullJoin, ScriptFrame, SemiJoin};
pub use trino::{Merge, MergeAction};
pub use types::{MAX_PRECISION, Type};
pub use value::{Decimal, Value};
