//! Compiles a flow and a catalog to a plan. Pure: no connection, clock, environment or Arrow.

pub mod bind;
pub mod catalog;
pub mod diagnostic;
pub mod emit;
mod first_placement;
pub mod flow;
pub mod ir;
pub mod lineage;
pub mod name;
pub mod options;
pub mod passes;
mod placeholder;
pub mod plan;
pub mod project;
pub mod properties;
pub mod yaml;

/// Gives a flow's plan, or all of its mistakes.
pub fn compile(
    flow: &flow::Flow,
    catalog: &catalog::Catalog,
    options: &options::Options,
) -> Result<plan::Plan, Vec<diagnostic::Diagnostic>> {
    let mut program = bind::bind(flow, catalog, options)?;
    first_placement::place_all(&mut program, catalog, options);
    emit::emit(&flow.name, &program, catalog, options)
}
