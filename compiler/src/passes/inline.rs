//! Inlines shared relations into their readers, and drops those that nothing reads.
//!
//! ```text
//! shared a = Filter(Scan t);  Join(Get a, Get a)  =>  Join(Filter(Scan t), Filter(Scan t))
//! ```
//!
//! A relation with several readers is copied only if it is cheap: filters and projections over one table or one shared
//! relation. A checkpoint is never copied. Transfers, and relations that already have a site, are never inlined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::trees::drop_unread;
use crate::catalog::FileFormat;
use crate::ir::{Ids, Op, Program, Read, Rel, SharedId, Site};

/// A taller tree stays shared, which bounds the recursion and the work of each later pass on one tree.
const TALLEST: usize = 96;
/// The most expression nodes that a copy may have.
const MOST_COPIED: usize = 300;
const MOST_COPIED_ROWS: usize = 50;

pub fn inline(program: &mut Program) {
    probe_files(program);
    let order = drop_unread(program);

    let (mut reads_left, mut read_as_values) = (FxHashMap::<_, usize>::default(), FxHashSet::default());
    for (id, read) in program.shared.values().flat_map(|shared| shared.rel.reads()).chain(program.result_reads()) {
        *reads_left.entry(id).or_default() += 1;
        if read != Read::Rows {
            read_as_values.insert(id);
        }
    }
    let mut inliner = Inliner { ids: program.ids.clone(), trees: FxHashMap::default(), reads_left };
    for id in order {
        let shared = program.shared_mut(id);
        inliner.expand(&mut shared.rel);
        let is_free = shared.transfer.is_none()
            && !shared.needs_table
            && shared.site == Site::Unplaced
            && !read_as_values.contains(&id);
        let is_copied = || !shared.is_checkpoint && is_cheap(&shared.rel);
        if is_free && (inliner.reads_left[&id] == 1 || is_copied()) && height(&shared.rel) <= TALLEST {
            inliner.trees.insert(id, shared.rel.take());
            program.shared.remove(&id);
        }
    }
    program.results_mut().for_each(|tree| inliner.expand(tree));
}

/// A guard that only asks whether a file has a row opens the file itself, so that the rows need not be kept for it.
/// Rows that are staged are kept anyway.
fn probe_files(program: &mut Program) {
    for guard in &mut program.guards {
        guard.rel.rewrite(&mut |rel| {
            if let Op::Sort { input, offset: 0, limit: Some(1), .. } = &mut *rel.op
                && input.columns().is_empty()
                && let Op::Get { shared, .. } = &*input.under_projections().op
                && program.shared[shared].transfer.is_none()
                && program.shared[shared].site == Site::Unplaced
                && let source = program.shared[shared].rel.under_projections()
                && matches!(*source.op, Op::File(_))
            {
                *input = source.duplicate(&program.ids).project(Vec::new());
            }
        });
    }
}

struct Inliner {
    ids: Ids,
    trees: FxHashMap<SharedId, Rel>,
    reads_left: FxHashMap<SharedId, usize>,
}

impl Inliner {
    fn expand(&mut self, tree: &mut Rel) {
        tree.rewrite(&mut |rel| {
            let Op::Get { shared, columns } = &*rel.op else { return };
            let (Some(original), Some(left)) = (self.trees.get_mut(shared), self.reads_left.get_mut(shared)) else {
                return;
            };
            *left -= 1;
            let own = original.columns();
            let copy = if *left == 0 { original.take() } else { original.duplicate(&self.ids) };
            let copied: FxHashMap<_, _> = own.into_iter().zip(copy.columns()).collect();
            let columns = columns.iter().map(|(column, own)| (column.clone(), copied[own].expr())).collect();
            *rel = Rel::new(Op::Project { input: copy, columns }, rel.step);
        });
    }
}

fn height(rel: &Rel) -> usize {
    1 + rel.inputs().into_iter().map(height).max().unwrap_or(0)
}

fn is_cheap(mut rel: &Rel) -> bool {
    let mut size = 0;
    loop {
        size += rel.expressions().into_iter().map(|expr| expr.size() - 1).sum::<usize>();
        match &*rel.op {
            _ if size > MOST_COPIED || rel.native_callee().is_some() => return false,
            Op::Project { input, .. } | Op::Filter { input, .. } => rel = input,
            Op::Scan(scan) => return !scan.table.is_view,
            // Each reader of a Parquet file gets just its own columns and row groups.
            Op::File(file) => {
                return file.spec.format.map_or(file.spec.path.ends_with(".parquet"), |own| own == FileFormat::Parquet);
            }
            Op::Values { rows, .. } => return rows.len() <= MOST_COPIED_ROWS,
            Op::Get { .. } => return true,
            _ => return false,
        }
    }
}
