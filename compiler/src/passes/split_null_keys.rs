//! Matches the keys without NULL by plain equality, which an index serves, and the rare ones with NULL apart.
//!
//! ```text
//! Join(rows, Scan t) on NULL-safe keys  =>  Union(Join(rows, Scan t) on `=`,
//!                                                 Join(rows with a NULL key, t's rows with one) on NULL-safe keys)
//! ```
//!
//! An UPDATE or DELETE becomes two in the same way. The SQL doubles, so the pass fires only for a large table with an
//! index on the keys, in a database that could not use it otherwise. A full join reads all rows anyway.

use downdraft_dialects::Function;

use super::trees::Sharer;
use crate::catalog::{Catalog, DatabaseId, Table};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, KeyMatch, Op, Program, Rel, Side, Sink, Site, Write};
use crate::properties::{Indexed, equality, indexed};

pub fn split_null_keys(program: &mut Program, catalog: &Catalog) {
    let hides_indexes = |database: &DatabaseId| catalog.dialect(*database).capabilities.indexes_need_plain_equality;
    let (mut sharer, ids) = (Sharer::new(program), program.ids.clone());
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            let Some(database) = rel.site.database().filter(hides_indexes) else { return };
            let (columns, step) = (rel.columns(), rel.step);
            let Op::Join(join) = &mut *rel.op else { return };
            let Some(keys) = null_safe_keys(join, database) else { return };
            // A recursive query may read the round before only once.
            if join.left.recurs() || join.right.recurs() {
                return;
            }
            for side in [&mut join.left, &mut join.right] {
                make_cheap(side, database, &mut sharer);
            }
            let placed = |join| Rel { op: Box::new(Op::Join(join)), step, site: Site::Database(database) };
            let [complete, rare] = halves(join, &keys.columns);
            // An inner join may read its large side before it finds that the other has no key with NULL.
            let gate = matches!(join.kind, JoinKind::Inner | JoinKind::Semi)
                .then(|| if keys.sought == Side::Right { &rare.left } else { &rare.right }.duplicate(&ids));
            let rare = match gate {
                Some(rows) => Rel { site: rel.site.clone(), ..placed(rare).join(JoinKind::Semi, rows, Vec::new()) },
                None => placed(rare),
            };
            // Both branches keep the join's columns, which is sound in SQL since each is a SELECT of its own.
            let inputs = vec![(placed(complete), columns.clone()), (rare, columns.clone())];
            *rel.op = Op::Union { inputs, columns };
        });
    }
    for sink in &mut program.sinks {
        let Sink::Load(load) = sink else { continue };
        if !hides_indexes(&load.table.database) {
            continue;
        }
        for mut write in std::mem::take(&mut load.writes) {
            let second = split_write(&mut write, &load.table, &mut sharer);
            load.writes.extend([write].into_iter().chain(second));
        }
    }
    sharer.finish(program);
}

/// The keys in which NULL matches NULL.
struct NullSafeKeys {
    /// Those of the left side, and those of the right.
    columns: (Vec<Column>, Vec<Column>),
    /// The side whose index is to find them.
    sought: Side,
}

/// `None` unless the join is worth splitting.
fn null_safe_keys(join: &Join, database: DatabaseId) -> Option<NullSafeKeys> {
    if !join.on.iter().any(is_null_safe) {
        return None;
    }
    let left_columns = join.left.columns();
    let (mut left, mut right, mut null_safe) = (Vec::new(), Vec::new(), (Vec::new(), Vec::new()));
    for key in join.on.iter().filter_map(|on| equality(on, |column| left_columns.contains(column))) {
        left.extend(key.left.as_column());
        right.extend(key.right.as_column());
        if key.nulls_match {
            null_safe.0.push(key.left.as_column()?.clone());
            null_safe.1.push(key.right.as_column()?.clone());
        }
    }
    let is_sought = |side: &Rel, keys: &[&Column]| match indexed(side, keys) {
        Indexed::Yes(table) => table.database == database && table.is_large(),
        Indexed::No(_) | Indexed::Unknown => false,
    };
    let sought = match join.kind {
        JoinKind::Full => return None,
        _ if is_sought(&join.right, &right) => Side::Right,
        JoinKind::Inner | JoinKind::Semi if is_sought(&join.left, &left) => Side::Left,
        _ => return None,
    };
    (!null_safe.0.is_empty()).then_some(NullSafeKeys { columns: null_safe, sought })
}

fn is_null_safe(condition: &Expr) -> bool {
    matches!(condition.kind, ExprKind::Call(Function::NotDistinct, _))
}

/// The join of the rows whose keys have no NULL, and that of the others.
fn halves(join: &Join, (left_keys, right_keys): &(Vec<Column>, Vec<Column>)) -> [Join; 2] {
    let plain = |condition: &Expr| match equality(condition, |column| left_keys.contains(column)) {
        Some(key) if key.nulls_match && key.right.as_column().is_some_and(|own| right_keys.contains(own)) => {
            key.left.clone().compare(Function::Eq, key.right.clone())
        }
        _ => condition.clone(),
    };
    let mut complete = Join { on: join.on.iter().map(plain).collect(), ..join.clone() };
    // In the other joins, `=` itself drops these rows.
    if !matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        keep(&mut complete.left, Expr::all(left_keys.iter().map(|key| key.expr().is_null().negated())));
    }
    let mut rare = Join { driving: None, ..join.clone() };
    keep(&mut rare.left, has_null(left_keys));
    keep(&mut rare.right, has_null(right_keys));
    [complete, rare]
}

/// Leaves a write the rows whose keys have no NULL, and returns the write for the others.
fn split_write(write: &mut Write, table: &Table, sharer: &mut Sharer) -> Option<Write> {
    let (keys, set) = match &*write {
        Write::Update { keys, set, .. } => (keys, &set[..]),
        Write::Delete { keys, .. } => (keys, &[][..]),
        Write::Clear { .. } | Write::Insert { .. } => return None,
    };
    let is_key = |position: &usize| keys.iter().any(|key| key.position == *position);
    let nullable: Vec<_> = keys.iter().filter(|key| key.nulls_match).map(|key| key.value.clone()).collect();
    let pays = table.is_large() && matches!(Indexed::of(table, is_key), Indexed::Yes(_));
    // The second statement could match a row that the first gave a new key. And rows that refer to each other must go
    // in one statement.
    let is_safe = !set.iter().any(|(position, _)| is_key(position))
        && !table.referenced_by.iter().any(|key| key.is_in(table, table));
    if nullable.is_empty() || !pays || !is_safe {
        return None;
    }
    make_cheap(write.rows_mut()?, table.database, sharer);
    let mut rare = write.clone();
    keep(rare.rows_mut()?, has_null(&nullable));
    if let Write::Update { keys, .. } | Write::Delete { keys, .. } = write {
        keys.iter_mut().for_each(|key: &mut KeyMatch| key.nulls_match = false);
    }
    Some(rare)
}

fn has_null(keys: &[Column]) -> Expr {
    Expr::any(keys.iter().map(|key| key.expr().is_null()))
}

fn keep(rows: &mut Rel, condition: Expr) {
    let site = rows.site.clone();
    *rows = Rel { site, ..rows.take().filter(condition) };
}

/// Shares the rows, unless the database can read them twice at little cost.
fn make_cheap(rows: &mut Rel, database: DatabaseId, sharer: &mut Sharer) {
    fn is_cheap(rel: &Rel, database: DatabaseId) -> bool {
        rel.site.database() == Some(database)
            && match &*rel.op {
                Op::Project { input, .. } | Op::Filter { input, .. } => is_cheap(input, database),
                Op::Scan(scan) => !scan.table.is_view,
                op => matches!(op, Op::Get { .. } | Op::Values { .. }),
            }
    }
    if !is_cheap(rows, database) {
        sharer.share(rows, database, "");
    }
}
