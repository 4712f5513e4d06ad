//! Merges a stream's parts into one relation, for steps that need all rows together, and splits them again.

use downdraft_dialects::{Function, Type};
use itertools::Itertools;

use super::Binder;
use super::query::coerce::common_type;
use super::stream::{Additions, Cell, Kept, Layout, Part};
use crate::ir::{Column, Expr, Ids, Op, Rel, SortKey};

pub struct Merged {
    /// The union of the parts, with the first member's operation code.
    pub all: Part,
    /// The parts' original layouts. Only their flags are still valid.
    pub members: Vec<Layout>,
    /// Each row's position in `members`, if there are several.
    pub member: Option<Column>,
}

impl Merged {
    /// Takes at least one part.
    pub fn new(mut parts: Vec<Part>, ids: &Ids) -> Self {
        let members: Vec<_> = parts.iter().map(|part| part.layout.clone()).collect();
        if parts.len() == 1 {
            return Self { all: parts.remove(0), members, member: None };
        }
        let mut union = UnionColumns::new(&members, ids);
        let cells = (0..members[0].cells.len()).map(|position| union.cell(position)).collect();
        let order = members[0].order.iter().enumerate().map(|(position, key)| SortKey {
            column: union.column(|_, layout| Some(layout.order[position].column.expr()), &key.column.name),
            ..key.clone()
        });
        let layout = Layout { cells, order: order.collect(), ..members[0].clone() };
        let member = union.column(|position, _| Some(Expr::integer(position as i64 + 1)), "part");

        let step = parts[0].rel.step;
        let inputs =
            parts.into_iter().zip(union.inputs).map(|(part, (added, columns))| (added.onto(part.rel), columns));
        let rel = Rel::new(Op::Union { columns: union.columns, inputs: inputs.collect() }, step);
        Self { all: Part { rel, layout }, members, member: Some(member) }
    }

    /// True of the rows that came from a member for which `wanted` holds.
    pub fn rows_of(&self, wanted: impl Fn(usize, &Layout) -> bool) -> Expr {
        let chosen: Vec<_> =
            (0..self.members.len()).filter(|position| wanted(*position, &self.members[*position])).collect();
        match &self.member {
            Some(member) if chosen.len() < self.members.len() => Expr::any(
                chosen
                    .into_iter()
                    .map(|position| member.expr().compare(Function::Eq, Expr::integer(position as i64 + 1))),
            ),
            _ => Expr::boolean(!chosen.is_empty()),
        }
    }

    /// Splits `all` into its parts again. Parts with identical flags stay merged.
    pub fn split(self, binder: &mut Binder) -> Vec<Part> {
        let flags = |layout: &Layout| {
            let cells: Vec<_> =
                layout.cells.iter().map(|cell| (cell.unset, cell.before.is_some(), cell.is_unchanged())).collect();
            (layout.op, layout.basis, layout.role, cells)
        };
        if self.members.iter().map(flags).all_equal() {
            return vec![self.all];
        }
        let shared = binder.program.share(&binder.current_step().name, self.all.rel.clone());
        self.split_shared(binder, &Kept { shared, layout: self.all.layout.clone() })
    }

    /// The parts again, read from `kept`, which holds the columns of `all`.
    pub fn split_shared(&self, binder: &Binder, kept: &Kept) -> Vec<Part> {
        let part = |(position, member): (usize, &Layout)| {
            let cells = member.cells.iter().zip(&kept.layout.cells).map(|(own, merged)| Cell {
                value: merged.value.clone(),
                before: own
                    .before
                    .as_ref()
                    .map(|_| if own.is_unchanged() { &merged.value } else { merged.found_by() }.clone()),
                unset: own.unset,
            });
            let layout = Layout { cells: cells.collect(), order: kept.layout.order.clone(), ..member.clone() };
            kept.select(binder, self.rows_of(|other, _| other == position), Additions::new(&binder.program.ids), layout)
        };
        self.members.iter().enumerate().map(part).collect()
    }
}

struct UnionColumns<'a> {
    members: &'a [Layout],
    ids: &'a Ids,
    columns: Vec<Column>,
    inputs: Vec<(Additions, Vec<Column>)>,
    /// Reuses a column that has the same sources, such as a key that is also a sort key.
    by_sources: std::collections::HashMap<Vec<Column>, Column>,
}

impl<'a> UnionColumns<'a> {
    fn new(members: &'a [Layout], ids: &'a Ids) -> Self {
        let inputs = members.iter().map(|_| (Additions::new(ids), Vec::new())).collect();
        Self { members, ids, columns: Vec::new(), inputs, by_sources: Default::default() }
    }

    fn cell(&mut self, position: usize) -> Cell {
        let cells: Vec<_> = self.members.iter().map(|layout| &layout.cells[position]).collect();
        let name = &cells[0].value.name;
        let value = self.column(|member, _| Some(cells[member].value.expr()), name);
        let before = if cells.iter().any(|cell| cell.before.is_some() && !cell.is_unchanged()) {
            Some(self.column(|member, _| cells[member].before.as_ref().map(Column::expr), &format!("old_{name}")))
        } else {
            cells.iter().any(|cell| cell.before.is_some()).then(|| value.clone())
        };
        Cell { value, before, unset: cells.iter().all(|cell| cell.unset) }
    }

    /// A column of the union. It is NULL for the members that give no value.
    fn column(&mut self, value: impl Fn(usize, &Layout) -> Option<Expr>, name: &str) -> Column {
        let values: Vec<_> =
            self.members.iter().enumerate().map(|(position, layout)| value(position, layout)).collect();
        let types = values.iter().flatten().map(|value| value.ty.clone());
        let ty = types
            .reduce(|a, b| common_type(&a, &b).filter(|wider| wider.is_like(&a)).unwrap_or(a))
            .unwrap_or(Type::Text);
        let sources = values.into_iter().zip(&mut self.inputs);
        let sources: Vec<_> =
            sources.map(|(value, (added, _))| added.add(name, value.unwrap_or(Expr::null(ty.clone())))).collect();
        let column = self.by_sources.entry(sources).or_insert_with_key(|sources| {
            self.inputs.iter_mut().zip(sources).for_each(|((_, columns), source)| columns.push(source.clone()));
            let column = self.ids.column(name, ty);
            self.columns.push(column.clone());
            column
        });
        column.clone()
    }
}
