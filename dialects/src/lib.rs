//! Types, values, the SQL tree and its printer, and what each database can do. Knows no flows.

mod function;
mod kind;
mod types;
mod value;

pub use function::{AggregateFunction, DatePart, Frame, FrameBound, FrameUnit, Function, TrimSide, WindowFunction};
pub use kind::DialectKind;
pub use types::{MAX_PRECISION, Type};
pub use value::{Decimal, Value};
