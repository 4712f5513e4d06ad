//! The invariants that every pass keeps.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Column, ExprKind, Op, Program, Rel, Sink, Write};

impl Program {
    /// Says what is wrong with a program that has no subqueries.
    pub fn validate(&self) -> Result<(), String> {
        let mut missing = self.trees().flat_map(Rel::reads).filter(|(shared, _)| !self.shared.contains_key(shared));
        if let Some((shared, _)) = missing.next() {
            return Err(format!("{shared:?} is read, but does not exist"));
        }
        self.trees().try_for_each(|tree| self.validate_tree(tree))?;
        let loads = self.sinks.iter().filter_map(|sink| if let Sink::Load(load) = sink { Some(load) } else { None });
        for write in loads.flat_map(|load| &load.writes) {
            let (keys, values) = match write {
                Write::Clear { .. } => continue,
                Write::Delete { keys, .. } => (&keys[..], &[][..]),
                Write::Update { keys, set, .. } => (&keys[..], &set[..]),
                Write::Insert { values, .. } => (&[][..], &values[..]),
            };
            let written = keys.iter().map(|key| &key.value).chain(values.iter().map(|(_, value)| value));
            require(written, write.rows().into_iter().flat_map(Rel::columns), "a write")?;
        }
        Ok(())
    }

    fn validate_tree(&self, rel: &Rel) -> Result<(), String> {
        let inputs = rel.inputs();
        inputs.iter().try_for_each(|input| self.validate_tree(input))?;
        let place = &self.steps[rel.step.0].name;
        if let Some(column) = rel.columns().into_iter().duplicates().next() {
            return Err(format!("a node of `{place}` has {column:?} twice"));
        }
        let mut has_subquery = false;
        for expr in rel.expressions() {
            expr.walk(&mut |expr| has_subquery |= matches!(expr.kind, ExprKind::Subquery(_)));
        }
        if has_subquery {
            return Err(format!("`{place}` has a subquery left"));
        }
        match &*rel.op {
            Op::Get { shared, columns } => {
                require(columns.iter().map(|(_, own)| own), self.shared[shared].rel.columns(), place)
            }
            Op::Union { columns, inputs } if inputs.iter().any(|(_, filling)| filling.len() != columns.len()) => {
                Err(format!("the inputs of a union in `{place}` differ in width"))
            }
            _ if inputs.is_empty() => require(rel.used_columns(), rel.columns(), place),
            _ => require(rel.used_columns(), inputs.into_iter().flat_map(Rel::columns), place),
        }
    }
}

fn require<'a>(
    used: impl IntoIterator<Item = &'a Column>,
    available: impl IntoIterator<Item = Column>,
    place: &str,
) -> Result<(), String> {
    let available: FxHashSet<_> = available.into_iter().collect();
    match used.into_iter().find(|column| !available.contains(column)) {
        Some(column) => Err(format!("`{place}` reads {column:?}, which its input lacks")),
        None => Ok(()),
    }
}
