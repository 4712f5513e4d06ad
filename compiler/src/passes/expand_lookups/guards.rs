//! The guards on several matches and on none.

use downdraft_dialects::{Frame, Function, Type, WindowFunction};
use itertools::Itertools;

use super::{Form, sweep};
use crate::bind::guards::{about_key, key_text};
use crate::ir::{Column, Expr, JoinKind, Lookup, Op, Period, Program, Rel, SharedId, WindowCall};

/// The input's columns that the guards read.
pub(super) fn columns_sought(lookup: &Lookup) -> Vec<Column> {
    let times = lookup.period.iter().flat_map(|period| [&period.at, &period.at_end]);
    let keys = lookup.keys.iter().map(|(own, _)| own);
    keys.chain(times).chain(lookup.shown.iter().map(|(_, column)| column)).unique().cloned().collect()
}

/// Both trees have the lookup's own columns. Each guard gets a copy with new ones.
#[derive(Clone)]
pub(super) struct Sides<'a> {
    pub lookup: &'a Lookup,
    pub form: Form,
    pub input: Rel,
    pub table: Rel,
}

impl Sides<'_> {
    pub fn guard(self, program: &mut Program) {
        let (lookup, table) = (self.lookup, &self.lookup.table);
        let add = |program: &mut Program, ensures: String, rows: Rel, problem: &str, tail: Option<Expr>| {
            let key = key_text(lookup.shown.iter().map(|(name, column)| (name.as_str(), column)));
            program.guard(lookup.step, ensures, rows, about_key(&format!("{table} has {problem} for "), key, tail));
            let added = program.guards.last_mut().expect("a guard was added");
            added.rel = added.rel.duplicate(&program.ids);
        };
        if !self.form.is_unique {
            let rows = self.clone().with_several_matches(program);
            let tail = Some(Expr::text(", and a lookup takes one"));
            add(program, format!("no row has several matches in {table}"), rows, "several rows", tail);
        }
        if lookup.must_match {
            let rows = match self.form.sweeps {
                true => self.swept(program, Function::Eq, 0),
                false => self.input.join(JoinKind::Anti, self.table, lookup.on()),
            };
            add(program, format!("every row has a match in {table}"), rows, "no row", None);
        }
    }

    fn with_several_matches(mut self, program: &mut Program) -> Rel {
        let (lookup, sought) = (self.lookup, columns_sought(self.lookup));
        let mut gate = None;
        if self.form.starts_from_table {
            let suspects = self.share_suspects(program);
            if !self.form.is_local {
                self.only_if_any(program, suspects);
            }
            // A database may compute a whole side of a join before it sees that the other is empty.
            let mut has_join = lookup.period.is_some();
            self.input.walk(&mut |rel| has_join |= matches!(*rel.op, Op::Join(_)));
            gate = (self.form.is_local && has_join).then(|| self.read(program, suspects).0);
            let (rows, on) = self.read(program, suspects);
            if !on.is_empty() {
                self.input = self.input.join(JoinKind::Semi, rows, on);
            }
        }
        let gated = |rows: Rel| match gate {
            Some(suspects) => rows.join(JoinKind::Semi, suspects, Vec::new()),
            None => rows,
        };
        if self.form.starts_from_table && lookup.period.is_none() {
            return gated(self.input);
        }
        if self.form.sweeps {
            return gated(self.swept(program, Function::Gt, 1));
        }
        let matches = self.input.aggregate(sought.clone(), Vec::new()).join(JoinKind::Inner, self.table, lookup.on());
        program.repeated(gated(matches), sought)
    }

    /// The input rows whose number of matches compares so with `count`.
    fn swept(self, program: &Program, comparison: Function, count: i64) -> Rel {
        let (rows, matches) = sweep::counted(&program.ids, self.lookup, self.input, self.table);
        rows.filter(matches.expr().compare(comparison, Expr::integer(count)))
    }

    fn table_keys(&self) -> Vec<Column> {
        self.lookup.keys.iter().map(|(_, stored)| stored.clone()).unique().collect()
    }

    /// Shares the keys for which some input row could have several matches. Most tables have none.
    fn share_suspects(&self, program: &mut Program) -> SharedId {
        let (keys, table) = (self.table_keys(), self.table.clone());
        let (rows, suffix) = match &self.lookup.period {
            None => (program.repeated(table, keys.clone()), "repeats"),
            Some(period) => (self.overlapping(program, period), "overlaps"),
        };
        let others = rows.columns().into_iter().filter(|column| !keys.contains(column));
        let columns = keys.iter().cloned().chain(others).map(|column| column.kept()).collect();
        let name = format!("{}_{suffix}", program.steps[self.lookup.step.0].name);
        let rows = rows.project(columns).duplicate(&program.ids);
        program.share(name, rows)
    }

    /// If any two versions of a key overlap, so do two that start one after the other.
    fn overlapping(&self, program: &Program, period: &Period) -> Rel {
        let next = program.ids.column("next_start", period.start.ty.clone());
        let call = WindowCall {
            function: WindowFunction::Lead,
            args: vec![period.start.expr()],
            partition: self.table_keys(),
            order: vec![period.start.ascending()],
            frame: Frame::DEFAULT,
        };
        let overlaps = Expr::all([next.expr().is_null().negated(), period.lasts_until(&next)]);
        sweep::versions(self.lookup, self.table.clone()).window(vec![(next, call)]).filter(overlaps)
    }

    /// The suspects, and the conditions that an input row has the key of one.
    fn read(&self, program: &Program, suspects: SharedId) -> (Rel, Vec<Expr>) {
        let (rows, keys) = (program.get(suspects, self.lookup.step), self.table_keys());
        let columns = rows.columns();
        let equal = |(own, stored): &(Column, Column)| {
            let position = keys.iter().position(|key| key == stored)?;
            Some(columns[position].expr().compare(Function::Eq, own.expr()))
        };
        (rows, self.lookup.keys.iter().filter_map(equal).collect())
    }

    /// Tells the sites of both sides whether there is a suspect, so that without one no row leaves them.
    fn only_if_any(&mut self, program: &mut Program, suspects: SharedId) {
        let step = self.lookup.step;
        let found = vec![(program.ids.column("found", Type::Int), Expr::integer(1))];
        let first = program.get(suspects, step).project(found).sort(Vec::new(), Some(1));
        let name = format!("{}_found", program.shared[&suspects].name);
        let any = program.scalar(name, first).is_null().negated();
        for side in [&mut self.input, &mut self.table] {
            *side = Rel::new(Op::Filter { input: side.take(), condition: any.clone() }, step);
        }
    }
}
