//! Compiles a flow and a catalog to a plan. Pure: no connection, clock, environment or Arrow.

pub mod bind;
pub mod catalog;
pub mod diagnostic;
pub mod emit;
pub mod explain;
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
mod references;
mod route;
mod syntax;
pub mod yaml;

/// Gives a flow's plan, or all of its mistakes.
pub fn compile(
    flow: &flow::Flow,
    catalog: &catalog::Catalog,
    options: &options::Options,
) -> Result<plan::Plan, Vec<diagnostic::Diagnostic>> {
    compile_program(&flow.name, bind::bind(flow, catalog, options)?, catalog, options, &mut |_, _| {})
}

/// Gives the plan of a bound flow. `watch` is shown the program after each pass.
pub fn compile_program(
    name: &str,
    mut program: ir::Program,
    catalog: &catalog::Catalog,
    options: &options::Options,
    watch: passes::Watch,
) -> Result<plan::Plan, Vec<diagnostic::Diagnostic>> {
    let findings = passes::optimize(&mut program, catalog, options, watch);
    let routes = route::Routes::new(&program, catalog, options);
    let explanation = explain::Explanation::new(&program, catalog, &routes, findings);
    passes::lower(&mut program, catalog, &routes, watch);
    Ok(plan::Plan { explanation, ..emit::emit(name, &program, catalog, options)? })
}
