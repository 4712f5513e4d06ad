//! Recursive queries.

use super::{Column, Op, Rel};

/// `WITH RECURSIVE`: the rows of `first`, and then those that `next` makes of the round before, until it makes none.
///
/// A node of `next` that [recurs](Rel::recurs) runs once for each round. So it is at this node's site, and is never
/// moved into a shared relation.
#[derive(Clone, Debug, PartialEq)]
pub struct Recursive {
    /// A hint for the SQL.
    pub name: String,
    pub columns: Vec<Column>,
    /// Each of these two lists the columns that fill `columns`, in order.
    pub first: (Rel, Vec<Column>),
    pub next: (Rel, Vec<Column>),
    /// UNION without ALL: a row that has been given before is dropped.
    pub distinct: bool,
    /// How often `next` may give rows.
    pub most_rounds: u64,
    /// The message that fails the run after that.
    pub too_deep: String,
}

impl Rel {
    /// Whether its rows depend on the round of a recursive query around it.
    pub fn recurs(&self) -> bool {
        match &*self.op {
            Op::Previous { .. } => true,
            Op::Recursive(_) => false,
            _ => self.inputs().into_iter().any(Rel::recurs),
        }
    }

    /// Visits the nodes that recur, each after its inputs. Tells whether this one does.
    pub fn rewrite_recurring(&mut self, visit: &mut impl FnMut(&mut Rel)) -> bool {
        let mut recurs = matches!(*self.op, Op::Previous { .. });
        if !matches!(*self.op, Op::Recursive(_)) {
            self.inputs_mut().into_iter().for_each(|input| recurs |= input.rewrite_recurring(visit));
        }
        if recurs {
            visit(self);
        }
        recurs
    }
}
