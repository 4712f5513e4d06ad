//! Plans and runs Downdraft flows from Rust.
//!
//! `Project` plans and runs a folder of flows, as the `downdraft` command does. It needs the cargo feature `runtime`,
//! which is on by default.
//!
//! [`Compiler`] compiles a flow with no connection, so that a test can hold on to its SQL and its push-down. Everything is
//! given as the text of the files that the command reads, which `include_str!` can supply.
//!
//! ```
//! let project = "datastores: { dwh: { dialect: postgres } }";
//! let catalog = "
//! tables:
//!   orders: { columns: { id: int not null, amount: int } }
//!   large_orders: { columns: { id: int not null } }
//! ";
//! let flow = "
//! params: { least: int }
//! steps:
//!   large: { query: SELECT id FROM dwh.orders WHERE amount >= :least }
//!   load: { target: { from: large, table: dwh.large_orders } }
//! ";
//!
//! let compiler = downdraft::Compiler::new(project).catalog("dwh", catalog).parameter("least", "500");
//! let plan = compiler.compile("large_orders", flow)?;
//!
//! assert!(plan.is_pushed_down());
//! assert!(plan.sql().contains("amount >= 500"));
//! // With insta: assert_snapshot!(plan.explain()) and assert_snapshot!(plan.sql()).
//! # Ok::<(), downdraft::Error>(())
//! ```

#![warn(missing_docs)]

mod compiler;
mod error;
#[cfg(feature = "runtime")]
mod event;
mod plan;
#[cfg(feature = "runtime")]
mod project;
#[cfg(feature = "runtime")]
mod run;

pub use compiler::Compiler;
pub use error::{Error, ErrorKind, Mistake};
#[cfg(feature = "runtime")]
pub use event::Event;
pub use plan::Plan;
#[cfg(feature = "runtime")]
pub use project::{Cancellation, Project};
#[cfg(feature = "runtime")]
pub use run::{FlowRun, Run, RunError, Status, Target};
