//! Correlation: the columns that a tree defines, and those that it references from outer queries.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{Column, Expr, ExprKind, Ids, JoinKind, Op, Recursive, Rel, Subquery};

impl Subquery {
    pub fn rel(&self) -> &Rel {
        let (Self::Scalar(rel) | Self::Exists(rel) | Self::In(_, rel)) = self;
        rel
    }

    pub fn rel_mut(&mut self) -> &mut Rel {
        let (Self::Scalar(rel) | Self::Exists(rel) | Self::In(_, rel)) = self;
        rel
    }
}

impl Expr {
    /// The subqueries in it, but not those inside their relations.
    pub fn subqueries(&self) -> Vec<&Subquery> {
        let mut found = Vec::new();
        self.walk(&mut |expr| {
            if let ExprKind::Subquery(subquery) = &expr.kind {
                found.push(&**subquery);
            }
        });
        found
    }

    /// The columns that it reads, itself or in its subqueries, once each.
    pub fn outer_columns(&self) -> Vec<Column> {
        let nested = self.subqueries().into_iter().flat_map(|subquery| subquery.rel().outer_columns());
        self.columns().into_iter().cloned().chain(nested).unique().collect()
    }

    /// A copy whose subqueries have fresh column ids.
    pub fn duplicate(&self, ids: &Ids) -> Expr {
        let mut copy = self.clone();
        copy.rewrite(&mut |expr| {
            if let ExprKind::Subquery(subquery) = &mut expr.kind {
                subquery.rel_mut().renumber(ids, &mut HashMap::new());
            }
        });
        copy
    }

    /// Like [`Expr::substitute`], inside subqueries too.
    pub fn substitute_outer(&mut self, replacement: &dyn Fn(&Column) -> Option<Expr>) {
        self.rewrite(&mut |expr| match &mut expr.kind {
            ExprKind::Column(column) => {
                if let Some(new) = replacement(column) {
                    *expr = new;
                }
            }
            ExprKind::Subquery(subquery) => subquery.rel_mut().substitute_outer(replacement),
            _ => {}
        });
    }
}

impl Rel {
    /// The columns that it references but does not define, without duplicates. They occur only in expressions.
    pub fn outer_columns(&self) -> Vec<Column> {
        let mut read = Vec::new();
        self.walk(&mut |rel| read.extend(rel.expressions().into_iter().flat_map(Expr::outer_columns)));
        if read.is_empty() {
            return read;
        }
        // A lateral join's right side references its left side, which is still inside the tree.
        let mut own = HashSet::new();
        self.walk(&mut |rel| own.extend(rel.columns()));
        read.into_iter().filter(|column| !own.contains(column)).unique().collect()
    }

    /// Replaces columns that it reads from the queries around it.
    pub fn substitute_outer(&mut self, replacement: &dyn Fn(&Column) -> Option<Expr>) {
        self.rewrite(&mut |rel| rel.expressions_mut().into_iter().for_each(|expr| expr.substitute_outer(replacement)));
    }

    /// A copy with fresh column ids, in the same order.
    pub fn duplicate(&self, ids: &Ids) -> Rel {
        let mut copy = self.clone();
        copy.renumber(ids, &mut HashMap::new());
        copy
    }

    fn renumber(&mut self, ids: &Ids, new: &mut HashMap<Column, Column>) {
        self.rewrite(&mut |rel| {
            for column in rel.columns_mut() {
                *column = new.entry(column.clone()).or_insert_with(|| ids.like(column)).clone();
            }
            for expr in rel.expressions_mut() {
                expr.rewrite(&mut |expr| match &mut expr.kind {
                    ExprKind::Column(column) => *column = new.get(column).unwrap_or(column).clone(),
                    ExprKind::Subquery(subquery) => subquery.rel_mut().renumber(ids, new),
                    _ => {}
                });
            }
        });
    }

    /// The columns of this tree that the node makes or names outside of its expressions.
    pub fn columns_mut(&mut self) -> Vec<&mut Column> {
        fn made<T>(items: &mut [(Column, T)]) -> Vec<&mut Column> {
            items.iter_mut().map(|(column, _)| column).collect()
        }
        fn sorted(keys: &mut [super::SortKey]) -> impl Iterator<Item = &mut Column> {
            keys.iter_mut().map(|key| &mut key.column)
        }
        match &mut *self.op {
            Op::Scan(scan) => made(&mut scan.columns),
            Op::File(file) => made(&mut file.columns),
            Op::Native(native) => {
                let read = native.inputs.iter_mut().flat_map(|input| &mut input.fields);
                made(&mut native.columns).into_iter().chain(read.map(|field| &mut field.column)).collect()
            }
            Op::Get { columns, .. } => made(columns),
            Op::Project { columns, .. } => made(columns),
            Op::Values { columns, .. } => columns.iter_mut().collect(),
            Op::Fetch(fetch) => fetch.columns.iter_mut().collect(),
            Op::Narrow(narrow) => narrow.columns.iter_mut().collect(),
            Op::Filter { .. } => Vec::new(),
            Op::Sort { keys, .. } => sorted(keys).collect(),
            Op::Join(join) => match &mut join.kind {
                JoinKind::Mark(mark) => vec![mark],
                _ => Vec::new(),
            },
            Op::Aggregate { groups, calls, .. } => {
                let calls = calls.iter_mut().flat_map(|(column, call)| sorted(&mut call.order).chain([column]));
                groups.iter_mut().chain(calls).collect()
            }
            Op::Window { calls, .. } => calls
                .iter_mut()
                .flat_map(|(column, call)| sorted(&mut call.order).chain(&mut call.partition).chain([column]))
                .collect(),
            Op::Union { columns, inputs } => {
                columns.iter_mut().chain(inputs.iter_mut().flat_map(|(_, filling)| filling)).collect()
            }
            Op::Recursive(Recursive { columns, first, next, .. }) => {
                columns.iter_mut().chain(&mut first.1).chain(&mut next.1).collect()
            }
            Op::Previous { columns } => made(columns),
            Op::Unnest(unnest) => unnest.values.iter_mut().chain(&mut unnest.position).collect(),
            Op::Compare(compare) => {
                let pairs = compare.keys.iter_mut().chain(compare.differing.iter_mut().flatten());
                let markers = [&mut compare.in_input, &mut compare.in_table];
                pairs.flat_map(|(input, table)| [input, table]).chain(&mut compare.latest_by).chain(markers).collect()
            }
        }
    }
}
