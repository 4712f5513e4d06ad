//! Recursive queries, a round at a time. Each round's rows are held, and spill like any others.

use std::sync::{Arc, Mutex};

use downdraft_compiler::ir::{Column, JoinKind, Op, Recursive, Rel, SharedId, Side};
use downdraft_dialects::Function;
use futures::StreamExt;

use super::fragment::Fragment;
use super::rows::{Rows, scratch};
use super::tasks::{self, Output};
use super::{Engine, Sources, operators};
use crate::error::{Error, Result};

/// The relations that only the recursion knows. Their ids count down, while a program's count up.
const PREVIOUS: SharedId = SharedId(usize::MAX);
const GIVEN: SharedId = SharedId(usize::MAX - 1);
const FIRST_FIXED: usize = usize::MAX - 2;

pub fn rows(engine: &Engine, sources: &Arc<dyn Sources>, recursive: &Recursive) -> Rows {
    let own = Engine { workspace: engine.workspace.clone(), held: Arc::new(Mutex::new(engine.relations().clone())) };
    let recursion = Recursion { engine: own, sources: sources.clone(), recursive: recursive.clone() };
    Rows { columns: recursive.columns.clone(), batches: tasks::produce(move |output| recursion.run(output)) }
}

struct Recursion {
    /// Holds what the run does, and the recursion's own relations too.
    engine: Engine,
    sources: Arc<dyn Sources>,
    recursive: Recursive,
}

impl Recursion {
    async fn run(mut self, output: Output) -> Result<()> {
        let mut fixed = Vec::new();
        detach(&mut self.recursive.next.0, &self.recursive.columns, &mut fixed);
        let Recursive { first, next, most_rounds, too_deep, .. } = &self.recursive;
        let mut round = 0;
        while self.advance(if round == 0 { first } else { next }, round).await? > 0 {
            if round > *most_rounds {
                return Err(Error::Data(too_deep.clone()));
            }
            for (id, rel) in std::mem::take(&mut fixed) {
                self.engine.hold(id, rel.columns(), self.engine.stream(&rel, self.sources.clone()), None).await?;
            }
            output.send_all(self.engine.read(PREVIOUS)?.batches).await?;
            round += 1;
        }
        Ok(())
    }

    /// Holds a round's rows in the place of those before, and counts them.
    async fn advance(&self, (rel, filling): &(Rel, Vec<Column>), round: u64) -> Result<u64> {
        let (engine, columns) = (&self.engine, &self.recursive.columns);
        let rows = Fragment { engine, sources: &self.sources }.rows(rel)?.select(filling)?.renamed(columns.clone());
        if !self.recursive.distinct {
            return engine.hold(PREVIOUS, columns.clone(), rows.batches, None).await;
        }
        let mut rows = operators::aggregate(&engine.workspace, rows, columns, &[])?.select(columns)?;
        if round > 0 {
            let given: Vec<_> = columns.iter().map(|column| scratch(column.ty.clone())).collect();
            let same =
                columns.iter().zip(&given).map(|(new, old)| new.expr().compare(Function::NotDistinct, old.expr()));
            let (same, given) = (same.collect(), engine.read(GIVEN)?.renamed(given));
            rows = operators::join(&engine.workspace, &JoinKind::Anti, rows, given, same, Some(Side::Right), columns)?;
        }
        let count = engine.hold(PREVIOUS, columns.clone(), rows.batches, None).await?;
        // One buffer for all rounds, since each buffer may keep its own share of the memory.
        let mut all = engine.read(PREVIOUS)?.batches;
        if round > 0 {
            all = engine.read(GIVEN)?.batches.chain(all).boxed();
        }
        engine.hold(GIVEN, columns.clone(), all, None).await?;
        Ok(count)
    }
}

/// Makes a tree read only held relations: the round before, and its parts that are the same in every round.
fn detach(rel: &mut Rel, own: &[Column], fixed: &mut Vec<(SharedId, Rel)>) {
    if let Op::Previous { columns } = &*rel.op {
        let columns = columns.iter().map(|(column, position)| (column.clone(), own[*position].clone())).collect();
        *rel.op = Op::Get { shared: PREVIOUS, columns };
    } else if rel.recurs() {
        rel.inputs_mut().into_iter().for_each(|input| detach(input, own, fixed));
    } else if !matches!(*rel.op, Op::Get { .. }) {
        let shared = SharedId(FIRST_FIXED - fixed.len());
        let columns = rel.columns().into_iter().map(|column| (column.clone(), column)).collect();
        let held = Rel::new(Op::Get { shared, columns }, rel.step);
        fixed.push((shared, std::mem::replace(rel, held)));
    }
}
