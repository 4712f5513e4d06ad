//! Finds joins that are worth running with several workers, even if their rows must then pass through a work table.

use super::Facts;
use crate::ir::{JoinKind, Op, Rel};

/// With this many rows a hash table outgrows the processor's caches, and a probe takes about a microsecond.
const MANY_ROWS: u64 = 100_000;
/// Writing a wider row twice takes longer than the workers save.
const WIDEST_ROW: f64 = 160.0;

/// Whether the tree only joins and filters tables, two of them large, and gives narrow rows.
pub fn gains_from_workers(tree: &Rel) -> bool {
    let (mut is_plain, mut large) = (true, 0);
    tree.walk(&mut |rel| {
        is_plain &= rel.site == tree.site
            && match &*rel.op {
                Op::Scan(scan) if scan.table.rows.is_some_and(|rows| rows >= MANY_ROWS) => {
                    large += 1;
                    scan.table.parallel && Some(scan.table.database) == tree.site.database()
                }
                Op::Scan(scan) => !scan.table.is_view,
                Op::Join(join) => matches!(join.kind, JoinKind::Inner | JoinKind::Left),
                op => matches!(op, Op::Project { .. } | Op::Filter { .. }),
            };
    });
    is_plain && large >= 2 && Facts::default().row_bytes(&tree.columns()) <= WIDEST_ROW
}
