//! The invariants that every pass keeps: columns exist, types agree, and sites are possible.

use downdraft_dialects::{Function, Type, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Column, Expr, ExprKind, Load, Op, Program, Rel, Site, Write};

type Valid = Result<(), String>;

/// How far the passes have come. Each stage keeps the invariants of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// No subquery is left.
    Logical,
    /// Every node has a site.
    Placed,
    /// A node in a database has no input in the engine.
    Staged,
}

impl Program {
    /// Says what is wrong with the program.
    pub fn validate(&self, stage: Stage) -> Valid {
        let mut missing = self.trees().flat_map(Rel::reads).filter(|(shared, _)| !self.shared.contains_key(shared));
        if let Some((shared, _)) = missing.next() {
            return Err(format!("{shared:?} is read, but does not exist"));
        }
        if self.trees().any(Rel::recurs) {
            return Err("the round before is read outside its recursive query".into());
        }
        let mut nodes = Vec::new();
        self.trees().for_each(|tree| tree.walk(&mut |rel| nodes.push(rel)));
        for rel in nodes {
            let valid = self.check_columns(rel).and_then(|()| check_types(rel)).and_then(|()| check_site(rel, stage));
            valid.map_err(|fault| format!("in `{}`, {fault}", self.steps[rel.step.0].name))?;
        }
        self.loads()
            .try_for_each(|load| check_writes(load).map_err(|fault| format!("in a write to {}, {fault}", load.table)))
    }

    fn check_columns(&self, rel: &Rel) -> Valid {
        if let Some(column) = rel.columns().into_iter().duplicates().next() {
            return Err(format!("a node has {column:?} twice"));
        }
        let inputs = rel.inputs();
        match &*rel.op {
            Op::Get { shared, columns } => {
                require(columns.iter().map(|(_, own)| own), self.shared[shared].rel.columns())
            }
            Op::Union { columns, inputs } if inputs.iter().any(|(_, filling)| filling.len() != columns.len()) => {
                Err("the inputs of a union differ in width".into())
            }
            _ if inputs.is_empty() => require(rel.used_columns(), rel.columns()),
            _ => require(rel.used_columns(), inputs.into_iter().flat_map(Rel::columns)),
        }
    }
}

fn require<'a>(used: impl IntoIterator<Item = &'a Column>, available: impl IntoIterator<Item = Column>) -> Valid {
    let available: FxHashSet<_> = available.into_iter().collect();
    match used.into_iter().find(|column| !available.contains(column)) {
        Some(column) => Err(format!("{column:?} is read, but the input lacks it")),
        None => Ok(()),
    }
}

fn check_writes(load: &Load) -> Valid {
    load.writes.iter().try_for_each(|write| {
        let (keys, values) = match write {
            Write::Clear { condition, .. } => return has_type(condition, &Type::Boolean),
            Write::Delete { keys, .. } => (&keys[..], &[][..]),
            Write::Update { keys, set, .. } => (&keys[..], &set[..]),
            Write::Insert { values, .. } => (&[][..], &values[..]),
        };
        let written = keys.iter().map(|key| &key.value).chain(values.iter().map(|(_, value)| value));
        require(written, write.rows().into_iter().flat_map(Rel::columns))?;
        values.iter().try_for_each(|(position, value)| alike(&value.ty, &load.table.columns[*position].ty))
    })
}

fn check_types(rel: &Rel) -> Valid {
    let mut exprs = Vec::new();
    rel.expressions().into_iter().for_each(|expr| expr.walk(&mut |part| exprs.push(part)));
    exprs.into_iter().try_for_each(check_expression)?;
    let pairs = |pairs: &[(Column, Column)]| pairs.iter().try_for_each(|(a, b)| alike(&a.ty, &b.ty));
    match &*rel.op {
        Op::Project { columns, .. } => columns.iter().try_for_each(|(column, expr)| has_type(expr, &column.ty)),
        Op::Filter { condition, .. } => has_type(condition, &Type::Boolean),
        Op::Join(join) => join.on.iter().try_for_each(|condition| has_type(condition, &Type::Boolean)),
        Op::Get { columns, .. } => pairs(columns),
        Op::Compare(compare) => pairs(&compare.keys),
        Op::Recursive(recursive) => {
            let filling = recursive.first.1.iter().chain(&recursive.next.1);
            filling.zip(recursive.columns.iter().cycle()).try_for_each(|(own, column)| alike(&own.ty, &column.ty))
        }
        Op::Union { columns, inputs } => {
            let mut filled = inputs.iter().flat_map(|(_, filling)| filling.iter().zip(columns));
            filled.try_for_each(|(own, column)| alike(&own.ty, &column.ty))
        }
        _ => Ok(()),
    }
}

fn check_expression(expr: &Expr) -> Valid {
    use Function::{And, Coalesce, Not, Or};
    match &expr.kind {
        ExprKind::Subquery(_) => Err("a subquery is left".into()),
        ExprKind::Let(_) | ExprKind::Variable(_) => Err("a function's variable is left".into()),
        ExprKind::Column(column) => alike(&column.ty, &expr.ty),
        ExprKind::Call(And | Or | Not | Coalesce, operands) => {
            operands.iter().try_for_each(|own| has_type(own, &expr.ty))
        }
        ExprKind::Case { branches, otherwise } => {
            branches
                .iter()
                .try_for_each(|(when, then)| has_type(when, &Type::Boolean).and(has_type(then, &expr.ty)))?;
            has_type(otherwise, &expr.ty)
        }
        _ => Ok(()),
    }
}

/// NULL and a failure fit every type.
fn has_type(expr: &Expr, wanted: &Type) -> Valid {
    if matches!(expr.kind, ExprKind::Literal(Value::Null) | ExprKind::Fail(_)) {
        Ok(())
    } else {
        alike(&expr.ty, wanted)
    }
}

fn alike(found: &Type, wanted: &Type) -> Valid {
    if found.is_like(wanted) { Ok(()) } else { Err(format!("a value of the type {found} stands for {wanted}")) }
}

fn check_site(rel: &Rel, stage: Stage) -> Valid {
    let is_in_engine = |rel: &Rel| matches!(rel.site, Site::Engine(_));
    let is_a_round_apart = |input: &Rel| input.site.database() != rel.site.database() && input.recurs();
    let fault = match (&*rel.op, &rel.site) {
        _ if stage == Stage::Logical => return Ok(()),
        (_, Site::Unplaced) => "a node has no site",
        _ if rel.inputs().into_iter().any(is_a_round_apart) => "the rounds of a recursive query are at two sites",
        (Op::Scan(_) | Op::Native(_), Site::Engine(_)) => "the engine reads a table itself",
        (Op::File(_) | Op::Compare(_), Site::Database(_)) => "a database does what only the engine can",
        (_, Site::Database(_)) if stage == Stage::Staged && rel.inputs().into_iter().any(is_in_engine) => {
            "a database reads rows that are in the engine"
        }
        _ => return Ok(()),
    };
    Err(fault.into())
}
