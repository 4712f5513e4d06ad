//! Orders joins: the tables of one database first, then by rank where ranks differ, else the smallest result first.
//!
//! ```text
//! (erp.a JOIN crm.b ON a.x = b.x) JOIN erp.c ON b.x = c.x  =>  (erp.a JOIN erp.c ON a.x = c.x) JOIN crm.b ON a.x = b.x
//! ```
//!
//! Joins within one database keep their written order, except to avoid cross joins, since the database reorders them.
//! Nothing moves across a full join, or a join whose conditions can fail.

use std::collections::BTreeMap;

use downdraft_dialects::Function;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::place::sites::Sites;
use super::trees::{restore_columns, rewrite_in_order};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, Op, Program, Rel, StepId};
use crate::properties::{Domain, Facts, Known, Origin, can_fail, join_rows};

/// The search is cubic, so a join of more inputs stays as it is written.
const MOST_INPUTS: usize = 64;
/// A join inside one database comes first, unless it gives this many times the rows of its inputs.
const MOST_GROWTH: f64 = 2.0;

pub fn order_joins(program: &mut Program, sites: &Sites) {
    rewrite_in_order(program, |tree, _, known| {
        let columns = tree.columns();
        let facts = Orderer { known, sites }.node(tree);
        restore_columns(tree, &columns);
        facts
    });
}

struct Orderer<'a> {
    known: &'a Known,
    sites: &'a Sites<'a>,
}

/// Inputs that have been joined so far.
struct Group {
    rel: Rel,
    facts: Facts,
    /// Set for the right side of a non-inner join, which is attached once the columns that it reads are available.
    attachment: Option<Attachment>,
}

struct Attachment {
    kind: JoinKind,
    on: Vec<Expr>,
    at_most_one: bool,
    step: StepId,
}

struct Graph {
    /// In the order in which they are written.
    groups: Vec<Group>,
    /// The inner join predicates that are not yet assigned to a join.
    conditions: Vec<(Expr, StepId)>,
    /// Equivalence classes of columns that the predicates equate.
    classes: Vec<Vec<Column>>,
    step: StepId,
}

fn as_movable(rel: &Rel) -> Option<&Join> {
    let Op::Join(join) = &*rel.op else { return None };
    (join.kind != JoinKind::Full && join.driving.is_none() && !join.on.iter().any(can_fail)).then_some(join)
}

/// The joins that can be ordered together with this one.
fn movable_joins<'a>(rel: &'a Rel, found: &mut Vec<&'a Join>) {
    let Some(join) = as_movable(rel) else { return };
    found.push(join);
    movable_joins(&join.left, found);
    if join.kind == JoinKind::Inner {
        movable_joins(&join.right, found);
    }
}

impl Orderer<'_> {
    fn node(&self, rel: &mut Rel) -> Facts {
        let mut joins = Vec::new();
        movable_joins(rel, &mut joins);
        let has_cross_join = joins.iter().any(|join| join.kind == JoinKind::Inner && join.on.is_empty());
        if !(2..MOST_INPUTS).contains(&joins.len()) {
            return self.keep_order(rel);
        }
        let is_pushed_whole = self.is_local(self.known.facts(rel).origin);
        if is_pushed_whole && !has_cross_join {
            return self.keep_order(rel);
        }
        let mut graph = Graph { groups: Vec::new(), conditions: Vec::new(), classes: Vec::new(), step: rel.step };
        self.take_apart(rel.take(), &mut graph);
        graph.find_classes();
        while graph.groups.len() > 1 {
            let (left, right) = self.next_pair(&graph, is_pushed_whole);
            graph.join(left, right, self.known);
        }
        let Group { rel: joined, facts, .. } = graph.groups.remove(0);
        *rel = joined;
        facts
    }

    fn keep_order(&self, rel: &mut Rel) -> Facts {
        let inner = as_movable(rel).map(|join| join.kind == JoinKind::Inner);
        let inputs = rel.inputs_mut().into_iter().enumerate().map(|(position, input)| match inner {
            Some(inner) if inner || position == 0 => self.keep_order(input),
            _ => self.node(input),
        });
        let inputs = inputs.collect();
        self.known.derive(rel, inputs)
    }

    fn is_local(&self, origin: Origin) -> bool {
        self.sites.pushes_down() && origin != Origin::Scattered
    }

    fn take_apart(&self, mut rel: Rel, graph: &mut Graph) {
        if as_movable(&rel).is_none() {
            let facts = self.node(&mut rel);
            return graph.groups.push(Group { rel, facts, attachment: None });
        }
        let step = rel.step;
        let Op::Join(Join { kind, left, mut right, on, at_most_one, .. }) = *rel.op else { return };
        self.take_apart(left, graph);
        if kind == JoinKind::Inner {
            self.take_apart(right, graph);
            graph.conditions.extend(on.into_iter().map(|condition| (condition, step)));
        } else {
            let facts = self.node(&mut right);
            graph.groups.push(Group {
                rel: right,
                facts,
                attachment: Some(Attachment { kind, on, at_most_one, step }),
            });
        }
    }

    fn next_pair(&self, graph: &Graph, as_written: bool) -> (usize, usize) {
        let groups = &graph.groups;
        let free = || groups.iter().positions(|group| group.attachment.is_none());
        let top_rank = free().map(|group| groups[group].facts.rank).max();
        let has_ranks = !free().map(|group| groups[group].facts.rank).all_equal();
        let score = |((left, right), on): &((usize, usize), Vec<Expr>)| {
            let (a, b) = (&groups[*left].facts, &groups[*right].facts);
            let rows = match &groups[*right].attachment {
                Some(attachment) if attachment.at_most_one => a.rows,
                Some(attachment) => join_rows(&attachment.kind, a, b, on),
                None => join_rows(&JoinKind::Inner, a, b, on),
            };
            let stays_local = self.is_local(a.origin.and(b.origin)) && rows <= MOST_GROWTH * (a.rows + b.rows);
            let by_rank =
                has_ranks.then(|| (Some(a.rank.max(b.rank)) != top_rank, std::cmp::Reverse(a.rank.min(b.rank))));
            (!stays_local, by_rank, rows as u64)
        };
        let mut candidates = graph.candidates().into_iter();
        let best = if as_written { candidates.next() } else { candidates.min_by_key(score) };
        best.map(|(pair, _)| pair).unwrap_or_else(|| {
            // Nothing connects any two, so a cross join it is.
            let smallest = free().sorted_by_key(|group| if as_written { 0 } else { groups[*group].facts.rows as u64 });
            smallest.take(2).sorted().collect_tuple().expect("an attachment fits once all else is joined")
        })
    }
}

fn equated(condition: &Expr) -> Option<(&Column, &Column)> {
    match &condition.kind {
        ExprKind::Call(Function::Eq, args) => args[0].as_column().zip(args[1].as_column()),
        _ => None,
    }
}

impl Graph {
    fn find_classes(&mut self) {
        let pairs = self.conditions.iter().filter_map(|(condition, _)| equated(condition)).collect_vec();
        let columns: indexmap::IndexSet<_> = pairs.iter().flat_map(|(a, b)| [*a, *b]).collect();
        let mut sets = UnionFind::new(columns.len());
        for (a, b) in pairs.iter().filter_map(|(a, b)| columns.get_index_of(a).zip(columns.get_index_of(b))) {
            sets.union(a, b);
        }
        let mut classes = BTreeMap::<_, Vec<Column>>::new();
        columns
            .iter()
            .enumerate()
            .for_each(|(at, column)| classes.entry(sets.find(at)).or_default().push((*column).clone()));
        self.classes = classes.into_values().collect();

        // A column that equals a key has no more values than that key.
        for class in &self.classes {
            let sizes = self
                .groups
                .iter()
                .cartesian_product(class)
                .filter_map(|(group, column)| group.facts.domain_within(&[column]));
            let sources = self
                .groups
                .iter()
                .cartesian_product(class)
                .filter_map(|(group, column)| group.facts.source_rows.get(column));
            let Some(size) = sizes.reduce(f64::max) else {
                let fewest = sources.copied().reduce(f64::min);
                for (column, rows) in self.groups.iter_mut().flat_map(|group| &mut group.facts.source_rows) {
                    *rows = fewest.filter(|_| class.contains(column)).unwrap_or(*rows);
                }
                continue;
            };
            for facts in self.groups.iter_mut().map(|group| &mut group.facts) {
                let unknown = class
                    .iter()
                    .filter(|column| facts.columns.contains(column) && facts.domain_within(&[column]).is_none());
                let domains = unknown.map(|column| Domain { columns: vec![column.clone()], size }).collect_vec();
                facts.domains.extend(domains);
            }
        }
    }

    /// The pairs of groups that conditions connect, with those conditions, in the order in which they are written.
    fn candidates(&self) -> BTreeMap<(usize, usize), Vec<Expr>> {
        let owners: FxHashMap<_, _> = self
            .groups
            .iter()
            .enumerate()
            .flat_map(|(at, group)| group.facts.columns.iter().map(move |column| (column, at)))
            .collect();
        // A mark join's result column belongs to no group until that join is built.
        let owners_of = |exprs: &[Expr]| -> Option<Vec<usize>> {
            let found: Option<Vec<_>> =
                exprs.iter().flat_map(Expr::columns).map(|column| owners.get(column).copied()).collect();
            Some(found?.into_iter().sorted().dedup().collect())
        };
        let is_free = |group: &usize| self.groups[*group].attachment.is_none();
        let mut candidates = BTreeMap::<_, Vec<Expr>>::new();
        for (condition, _) in &self.conditions {
            if let Some(&[left, right]) = owners_of(std::slice::from_ref(condition)).as_deref()
                && is_free(&left)
                && is_free(&right)
            {
                candidates.entry((left, right)).or_default().push(condition.clone());
            }
        }
        for class in &self.classes {
            let members = class
                .iter()
                .filter_map(|column| Some((*owners.get(column)?, column)))
                .filter(|(group, _)| is_free(group));
            for [(left, a), (right, b)] in
                members.unique_by(|(group, _)| *group).sorted_by_key(|(group, _)| *group).array_combinations()
            {
                let on = candidates.entry((left, right)).or_default();
                if !on.iter().filter_map(equated).any(|(own, _)| class.contains(own)) {
                    on.push(a.expr().compare(Function::Eq, b.expr()));
                }
            }
        }
        for (at, group) in self.groups.iter().enumerate() {
            let Some(Attachment { on, .. }) = &group.attachment else { continue };
            let Some(mut read) = owners_of(on) else { continue };
            read.retain(|owner| *owner != at);
            let host = match read[..] {
                [] => (0..self.groups.len()).find(is_free),
                [host] => Some(host).filter(is_free),
                _ => None,
            };
            candidates.extend(host.map(|host| ((host, at), on.clone())));
        }
        candidates
    }

    fn join(&mut self, left: usize, right: usize, known: &Known) {
        let derived = self.candidates().remove(&(left, right)).unwrap_or_default();
        let other = self.groups.remove(right);
        let position = left - usize::from(right < left);
        let own = self.groups.remove(position);
        let mut has = own.facts.columns.clone();
        has.extend(other.facts.columns.iter().cloned());
        if let Some(Attachment { kind: JoinKind::Mark(mark), .. }) = &other.attachment {
            has.insert(mark.clone());
        }
        let covered = self
            .conditions
            .extract_if(.., |(condition, _)| condition.columns().iter().all(|column| has.contains(column)));
        let (mut covered, steps): (Vec<_>, Vec<_>) = covered.unzip();
        let step = steps.into_iter().max().unwrap_or(self.step);
        let Attachment { kind, on, at_most_one, step: join_step } = other.attachment.unwrap_or_else(|| {
            let added = derived.into_iter().filter(|condition| !covered.contains(condition)).collect_vec();
            Attachment { kind: JoinKind::Inner, on: covered.drain(..).chain(added).collect(), at_most_one: false, step }
        });
        let join = Join { kind, left: own.rel, right: other.rel, on, driving: None, at_most_one };
        let mut rel = Rel::new(Op::Join(join), join_step);
        let mut facts = known.derive(&rel, vec![own.facts, other.facts]);
        if !covered.is_empty() {
            rel = Rel::new(Op::Filter { input: rel, condition: Expr::all(covered) }, step);
            facts = known.derive(&rel, vec![facts]);
        }
        self.groups.insert(position, Group { rel, facts, attachment: None });
    }
}
