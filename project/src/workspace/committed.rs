//! The rest of a flow of which an earlier attempt has committed some targets.

use downdraft_compiler::ir::{Program, Sink};
use downdraft_compiler::passes::decorrelate::decorrelate;

use super::{LoadedFlow, Workspace};
use crate::failure::{Failure, Result};

impl Workspace {
    /// Takes committed targets out of a program, if the others would still get the rows of a clean run.
    pub(super) fn leave_out(&self, committed: &[String], program: &mut Program, loaded: &LoadedFlow) -> Result<()> {
        if committed.is_empty() {
            return Ok(());
        }
        // What a subquery reads shows only once it is a join.
        decorrelate(program);
        let name = |sink: &Sink| {
            let name = match sink {
                Sink::Load(load) => program.target_of(&load.table).to_string(),
                Sink::Export(export) => export.file.path.clone(),
                _ => return None,
            };
            Some(self.project.secrets.hide_in_result(&name).into_owned())
        };
        let is_committed = |sink: &Sink| name(sink).is_some_and(|own| committed.contains(&own));
        // The input may have new keys by now, whose facts need their stubs.
        let has_stubs = |sink: &Sink| matches!(sink, Sink::Load(load) if program.infers_members(load));
        let sinks = program.sinks.clone();
        let (done, rest): (Vec<_>, Vec<_>) = sinks.into_iter().partition(|sink| is_committed(sink) && !has_stubs(sink));
        let refuse = |why: String| {
            let flow = &loaded.flow.name;
            Err(Failure::failed(format!(
                "{} committed in an earlier attempt, and {why}\n\
                 resume with `--redo {flow}` to load all of its targets again, or with `--done {flow}` to load none",
                committed.join(", ")
            )))
        };
        if let Some(lost) =
            committed.iter().find(|own| !program.sinks.iter().any(|sink| name(sink).as_ref() == Some(*own)))
        {
            return refuse(format!("the flow has no target {lost} any more"));
        }
        let tables = done.iter().filter_map(|sink| if let Sink::Load(load) = sink { Some(&load.table) } else { None });
        let is_affected = |sink: &&Sink| tables.clone().any(|table| program.may_depend_on(sink, table));
        if let Some(affected) =
            rest.iter().filter(is_affected).find_map(name).filter(|_| loaded.footprint.reads_own_target)
        {
            return refuse(format!("the rows for {affected} depend on what was there before"));
        }
        program.guards.retain(|guard| !done.iter().any(|sink| sink.step() == guard.step));
        program.effects.statements.retain(|own| !tables.clone().any(|table| table.database == own.database));
        program.effects.alterations.retain(|own| !tables.clone().any(|table| table.is(&own.table)));
        program.sinks = rest;
        Ok(())
    }
}
