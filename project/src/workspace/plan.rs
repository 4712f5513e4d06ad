//! Compiles all flows of a workspace, and finds all of their mistakes at once.

use std::borrow::Cow;

use downdraft_compiler::bind::bind;
use downdraft_compiler::catalog::Catalog;
use downdraft_compiler::diagnostic::Diagnostic;
use downdraft_compiler::flow::{Flow, OnDrift, StepKind};
use downdraft_compiler::ir::Program;
use downdraft_compiler::options::{Goal, Options};
use downdraft_compiler::plan::Plan;

use super::describe::{Described, Forthcoming};
use super::{LoadedFlow, Workspace, masking};
use crate::failure::{Failure, Result};
use crate::secrets::Secrets;

pub struct Compiled<'a, T> {
    pub loaded: &'a LoadedFlow,
    pub catalog: Catalog,
    pub result: T,
    pub(super) is_masked: bool,
    pub(super) secrets: &'a Secrets,
}

/// What stands for the secret parameters in a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecretValues {
    Real,
    /// For a plan that is shown.
    Masked,
}

impl Workspace {
    pub fn plan_all(&self) -> Result<Vec<Compiled<'_, Plan>>> {
        self.compile_all(SecretValues::Masked, downdraft_compiler::compile)
    }

    /// Stops before optimizing, so that every step and column is still there.
    pub fn bind_all(&self) -> Result<Vec<Compiled<'_, Program>>> {
        self.compile_all(SecretValues::Real, bind)
    }

    pub fn compile_all<T>(
        &self,
        values: SecretValues,
        compile: impl FnMut(&Flow, &Catalog, &Options) -> std::result::Result<T, Vec<Diagnostic>>,
    ) -> Result<Vec<Compiled<'_, T>>> {
        Failure::gather(self.compile_each(values, compile))
    }

    /// A result for each flow, which sees the tables and files that the flows before it would make. A flow that is
    /// passed over, because of an earlier failure, may have an empty list of mistakes.
    pub fn compile_each<T>(
        &self,
        values: SecretValues,
        mut compile: impl FnMut(&Flow, &Catalog, &Options) -> std::result::Result<T, Vec<Diagnostic>>,
    ) -> Vec<Result<Compiled<'_, T>>> {
        let options = self.options(Goal::Run);
        let (mut forthcoming, mut results) = (Forthcoming::default(), Vec::new());
        // Flows whose new tables are unknown. Their readers are skipped, as they would only report missing tables.
        let mut unforeseen = vec![false; self.flows.len()];
        // Wait for an unreachable server only once.
        let mut is_unreachable = false;
        for (position, loaded) in self.flows.iter().enumerate() {
            let LoadedFlow { flow, source, needs, .. } = loaded;
            if is_unreachable || needs.iter().any(|needed| unforeseen[*needed]) {
                unforeseen[position] = makes_objects(flow);
                results.push(Err(source.mistakes(flow.mistakes.clone())));
                continue;
            }
            let result = self.describe(loaded, Described::FromSamples, &forthcoming).and_then(|catalog| {
                let is_masked = values == SecretValues::Masked && masking::has_secrets(flow);
                let shown = if is_masked { masking::mask(flow, &catalog, &options) } else { Cow::Borrowed(flow) };
                let result = compile(&shown, &catalog, &options).map_err(|found| source.mistakes(found))?;
                if position + 1 < self.flows.len() && makes_objects(flow) {
                    bind(flow, &catalog, &options).iter().for_each(|program| forthcoming.add(program));
                }
                Ok(Compiled { loaded, catalog, result, is_masked, secrets: &self.project.secrets })
            });
            unforeseen[position] = result.is_err() && makes_objects(flow);
            is_unreachable = matches!(result, Err(Failure::Failed { .. })) && flow.files_read().next().is_none();
            results.push(result);
        }
        results
    }
}

fn makes_objects(flow: &Flow) -> bool {
    flow.steps.iter().any(|step| match &step.kind {
        StepKind::TableTarget(target) => target.create || target.options.on_drift == OnDrift::Alter,
        StepKind::FileTarget(_) => true,
        _ => false,
    })
}
