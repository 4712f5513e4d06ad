//! Compiles a Downdraft flow to a plan, with no connection, so that a Rust test can hold on to its SQL and its push-down.
//!
//! Everything is given as the text of the files that the `downdraft` command reads, which `include_str!` can supply.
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

use std::fmt;

use downdraft_cli::library::{self, Request};

/// A project whose flows can be compiled. It reads neither the environment nor the clock, and connects to nothing.
#[derive(Clone)]
#[must_use]
pub struct Compiler(Request);

impl Compiler {
    /// Takes the text of `downdraft.yaml`. A variable in it has its default, or no value.
    pub fn new(project: &str) -> Self {
        Self(Request { project: project.to_owned(), ..Request::default() })
    }

    /// Describes a datastore's tables, with the text of `catalog/NAME.yaml`.
    pub fn catalog(mut self, datastore: &str, catalog: &str) -> Self {
        self.0.catalogs.push((datastore.to_owned(), catalog.to_owned()));
        self
    }

    /// Sets a parameter, as `--param` does.
    pub fn parameter(mut self, name: &str, value: &str) -> Self {
        self.0.parameters.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets the clock, as `--as-of` does. Otherwise the script reads the database's.
    pub fn as_of(mut self, moment: &str) -> Self {
        self.0.as_of = Some(moment.to_owned());
        self
    }

    /// Compiles the text of a flow file. A file source is looked for from the current folder; if it is not there, its
    /// declared `columns` serve.
    ///
    /// # Errors
    ///
    /// All mistakes in the texts, or that `for_each` makes several flows.
    pub fn compile(&self, name: &str, flow: &str) -> Result<Plan, Error> {
        let only = <[Plan; 1]>::try_from(self.compile_each(name, flow)?);
        only.map(|[plan]| plan)
            .map_err(|plans| Error(format!("`{name}` makes {} flows; use `compile_each`", plans.len())))
    }

    /// Gives a plan for each entry of the file's `for_each`, in the order in which they would run.
    ///
    /// # Errors
    ///
    /// All mistakes in the texts.
    pub fn compile_each(&self, name: &str, flow: &str) -> Result<Vec<Plan>, Error> {
        Ok(library::compile(&self.0, name, flow).map_err(Error)?.into_iter().map(Plan).collect())
    }
}

/// Shows none of the texts, since the project's may hold a password.
impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").finish_non_exhaustive()
    }
}

/// What a flow does, and where.
#[derive(Clone)]
pub struct Plan(library::Plan);

impl Plan {
    /// The flow's name.
    pub fn name(&self) -> &str {
        &self.0.flow
    }

    /// What `downdraft sql` prints.
    pub fn sql(&self) -> String {
        self.0.script.clone()
    }

    /// What `downdraft explain` prints.
    pub fn explain(&self) -> String {
        self.0.explanation.clone()
    }

    /// What `downdraft explain --format json` prints.
    pub fn explain_json(&self) -> String {
        self.0.explanation_json.clone()
    }

    /// Whether the database does all of it, so that no row enters the engine.
    pub fn is_pushed_down(&self) -> bool {
        self.0.is_pushed_down
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain())
    }
}

/// Mistakes as `downdraft check` shows them, each with its line.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, so that a failed `unwrap` can be read.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
