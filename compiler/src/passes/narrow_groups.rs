//! Computes only the groups that a join can use, as a correlated subquery would.
//!
//! ```text
//! Join(Filter(rare, part), Aggregate(by partkey, lineitem))
//!   =>  Join(Filter(rare, part), Aggregate(by partkey, SemiJoin(lineitem, Filter(rare, part))))
//! ```
//!
//! The filtered table is read a second time, so it must be small. The pass must not move an aggregate out of its
//! database, nor expose a predicate that can fail to a row whose match was removed.

use downdraft_dialects::Function;

use super::place::sites::Sites;
use crate::ir::{Column, Expr, ExprKind, Ids, JoinKind, Op, Program, Rel};
use crate::properties::{Known, Origin, can_fail};

/// The filter keeps at most this share of its table.
const LARGEST_SHARE: f64 = 0.2;
/// The aggregate reads at least this many rows, and this many times those that the filter keeps.
const FEWEST_ROWS: f64 = 20_000.0;
const LEAST_RATIO: f64 = 20.0;

pub fn narrow_groups(program: &mut Program, sites: &Sites) {
    let narrower = Narrower { known: Known::of(program), ids: program.ids.clone(), pushes_down: sites.pushes_down() };
    program.trees_mut().for_each(|tree| narrower.node(tree, Vec::new()));
}

/// A semi join filter: only rows whose `column` equals some `key` of `rows` matter.
#[derive(Clone)]
struct Sieve {
    column: Column,
    rows: std::rc::Rc<Rel>,
    key: Column,
}

struct Narrower {
    known: Known,
    ids: Ids,
    pushes_down: bool,
}

impl Narrower {
    fn node(&self, rel: &mut Rel, mut sieves: Vec<Sieve>) {
        if rel.expressions().into_iter().any(can_fail) && !matches!(*rel.op, Op::Aggregate { .. } | Op::Project { .. })
        {
            sieves.clear();
        }
        let is_useful = has_groups(rel);
        match &mut *rel.op {
            _ if !is_useful => {}
            Op::Filter { input, .. } => self.node(input, sieves),
            Op::Project { input, columns }
                if !columns.iter().any(|(_, value)| can_fail(value)) || matches!(*input.op, Op::Aggregate { .. }) =>
            {
                self.node(input, sieves);
            }
            Op::Join(join) if join.kind != JoinKind::Full => {
                let from_left = [sieves.clone(), self.offered(&join.left)].concat();
                let mut to_left = sieves.clone();
                if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
                    to_left.extend(across(&join.on, &[sieves.clone(), self.offered(&join.right)].concat()));
                }
                sieves.retain(|_| join.kind == JoinKind::Inner);
                sieves.extend(across(&join.on, &from_left));
                self.node(&mut join.left, to_left);
                self.node(&mut join.right, sieves);
            }
            Op::Aggregate { input, groups, .. } => {
                self.node(input, Vec::new());
                if let Some(sieve) =
                    sieves.iter().find(|sieve| groups.contains(&sieve.column) && self.pays(sieve, input))
                {
                    let rows = (*sieve.rows).clone().project(vec![sieve.key.kept()]).duplicate(&self.ids);
                    let on = vec![sieve.column.expr().compare(Function::Eq, rows.columns()[0].expr())];
                    *input = Rel { step: rel.step, ..input.take().join(JoinKind::Semi, rows, on) };
                }
            }
            _ => rel.inputs_mut().into_iter().for_each(|input| self.node(input, Vec::new())),
        }
    }

    /// The sieves that all rows of a tree have passed.
    fn offered(&self, rel: &Rel) -> Vec<Sieve> {
        match &*rel.op {
            Op::Filter { input, condition }
                if matches!(*input.op, Op::Scan(_) | Op::File(_)) && !can_fail(condition) =>
            {
                if self.known.facts(rel).rows > LARGEST_SHARE * self.known.facts(input).rows {
                    return Vec::new();
                }
                let rows = std::rc::Rc::new(rel.clone());
                rel.columns().into_iter().map(|key| Sieve { column: key.clone(), rows: rows.clone(), key }).collect()
            }
            Op::Filter { input, .. } | Op::Project { input, .. } => self.offered(input),
            Op::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) => {
                let own = [self.offered(&join.left), self.offered(&join.right)].concat();
                [across(&join.on, &own), own].concat()
            }
            Op::Join(join) if join.kind != JoinKind::Full => self.offered(&join.left),
            _ => Vec::new(),
        }
    }

    fn pays(&self, sieve: &Sieve, grouped: &Rel) -> bool {
        let (small, large) = (self.known.facts(&sieve.rows), self.known.facts(grouped));
        let stays_put = !self.pushes_down || large.origin == Origin::Scattered || large.origin == small.origin;
        stays_put && large.rows >= FEWEST_ROWS.max(LEAST_RATIO * small.rows)
    }
}

fn has_groups(rel: &Rel) -> bool {
    matches!(&*rel.op, Op::Aggregate { groups, .. } if !groups.is_empty()) || rel.inputs().into_iter().any(has_groups)
}

/// The sieves that hold for the columns which a join equates with sieved ones.
fn across(on: &[Expr], sieves: &[Sieve]) -> Vec<Sieve> {
    let pairs = on.iter().filter_map(|condition| match &condition.kind {
        ExprKind::Call(Function::Eq, args) => args[0].as_column().zip(args[1].as_column()),
        _ => None,
    });
    let crossed = pairs.flat_map(|(a, b)| [(a, b), (b, a)]).flat_map(|(from, to)| {
        sieves
            .iter()
            .filter(move |sieve| sieve.column == *from)
            .take(1)
            .map(|sieve| Sieve { column: to.clone(), ..sieve.clone() })
    });
    crossed.collect()
}
