//! What is known of expressions and relations: failures, NULLs, keys, order and sizes. It is all derived here.

mod distribution;
mod equality;
mod estimate;
mod facts;
mod failure;
mod indexed;
mod nulls;
mod order;
mod parallel;
mod seekable;

pub use equality::{Equality, equality, widens};
pub use estimate::{join_rows, matching_share};
pub use facts::{Domain, Facts, Known, Origin, equated_columns};
pub use failure::{can_fail, may_refuse_a_value, shift_in_years};
pub use indexed::{Indexed, indexed};
pub use nulls::null_rejected;
pub use order::{is_in_file_order, passed_on, stored_order};
pub use parallel::gains_from_workers;
pub use seekable::{can_seek, indexing, stored_column};
