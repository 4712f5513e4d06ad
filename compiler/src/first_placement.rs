//! Places each node in the database of its inputs if the dialect can say it, and else in the engine.

use std::collections::HashMap;

use downdraft_dialects::{Arg, Dialect, Over, SortKey, Unsupported};

use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{self, Column, Expr, ExprKind, Method, Op, Program, Reason, Rel, SharedId, Sink, Site, Transfer};
use crate::options::{Options, PushdownMode};
use crate::passes;

pub fn place_all(program: &mut Program, catalog: &Catalog, options: &Options) {
    passes::decorrelate::decorrelate(program);
    inline(program);
    place(program, catalog, options);
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            let (in_database, site) = (rel.site.database().is_some(), rel.site.clone());
            let Op::Compare(compare) = &mut *rel.op else { return };
            match compare.method {
                Method::Auto => compare.method = if in_database { Method::Sql } else { Method::Cached },
                Method::Sorted => {
                    let (own, stored) = compare.keys.iter().map(|(a, b)| (a.ascending(), b.ascending())).unzip();
                    compare.input = Rel { site: site.clone(), ..compare.input.take().sort(own, None) };
                    compare.table = Rel { site, ..compare.table.take().sort(stored, None) };
                }
                _ => {}
            }
        });
    }
    passes::expand_comparisons::expand_comparisons(program);
    inline(program);
    place(program, catalog, options);
}

fn is_cheap(rel: &Rel) -> bool {
    match &*rel.op {
        Op::Project { input, .. } | Op::Filter { input, .. } => is_cheap(input),
        op => matches!(op, Op::Get { .. } | Op::Scan(_)),
    }
}

fn inline(program: &mut Program) {
    let (shared, ids) = (program.shared.clone(), program.ids.clone());
    let mut readers = HashMap::<SharedId, usize>::new();
    program.trees().for_each(|tree| {
        tree.walk(&mut |rel| {
            if let Op::Get { shared, .. } = &*rel.op {
                *readers.entry(*shared).or_default() += 1;
            }
        })
    });
    fn expand(rel: &mut Rel, wanted: &dyn Fn(SharedId) -> Option<(Vec<Column>, Rel)>) {
        if let Op::Get { shared, columns } = &*rel.op
            && let Some((own, copy)) = wanted(*shared)
        {
            let renamed: HashMap<_, _> = own.into_iter().zip(copy.columns()).collect();
            *rel = copy.project(columns.iter().map(|(new, own)| (new.clone(), renamed[own].expr())).collect());
        }
        rel.inputs_mut().into_iter().for_each(|input| expand(input, wanted));
    }
    let wanted = |id: SharedId| {
        let own = &shared[&id];
        (own.transfer.is_none() && (readers[&id] == 1 || is_cheap(&own.rel)))
            .then(|| (own.rel.columns(), own.rel.duplicate(&ids)))
    };
    program.trees_mut().for_each(|tree| expand(tree, &wanted));
}

struct Placer<'a> {
    catalog: &'a Catalog,
    off: bool,
    home: Option<DatabaseId>,
    pending: std::collections::BTreeMap<SharedId, ir::Shared>,
    done: std::collections::BTreeMap<SharedId, ir::Shared>,
}

fn place(program: &mut Program, catalog: &Catalog, options: &Options) {
    let home = program
        .sinks
        .iter()
        .find_map(|sink| if let Sink::Load(load) = sink { Some(load.table.database) } else { None });
    let pending = std::mem::take(&mut program.shared);
    let mut placer =
        Placer { catalog, off: options.pushdown == PushdownMode::Off, home, pending, done: Default::default() };
    program.trees_mut().for_each(|tree| placer.tree(tree));
    for sink in &program.sinks {
        for write in if let Sink::Load(load) = sink { &load.writes[..] } else { &[] } {
            if let ir::Write::Clear { condition, .. } = write {
                placer.scalars(condition);
            }
        }
    }
    program.shared = placer.done;
}

impl Placer<'_> {
    fn shared(&mut self, id: SharedId) -> Site {
        if let Some(mut shared) = self.pending.remove(&id) {
            self.tree(&mut shared.rel);
            if shared.transfer == Some(Transfer::Automatic) {
                shared.transfer = Some(Transfer::File { directory: None, name: None });
            }
            shared.site = match &shared.transfer {
                Some(Transfer::Table { database, .. }) => Site::Database(*database),
                None if !self.off => shared.rel.site.clone(),
                _ => Site::Engine(Reason::PushdownOff),
            };
            self.done.insert(id, shared);
        }
        self.done[&id].site.clone()
    }

    fn scalars(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let ExprKind::Scalar(id) = part.kind {
                self.shared(id);
            }
        });
    }

    fn tree(&mut self, rel: &mut Rel) {
        rel.inputs_mut().into_iter().for_each(|input| self.tree(input));
        rel.expressions().into_iter().for_each(|expr| self.scalars(expr));
        let first = rel.inputs().first().map_or(self.home, |input| input.site.database());
        let together =
            first.filter(|own| !self.off && rel.inputs().iter().all(|input| input.site.database() == Some(*own)));
        let says = |database: &DatabaseId| {
            let own = self.catalog.datastores.values().find(|own| own.database == *database);
            own.is_some_and(|own| check(own.dialect.dialect(), rel).is_ok())
        };
        rel.site = match &*rel.op {
            Op::Scan(scan) => Site::Database(scan.table.database),
            Op::Native(native) => Site::Database(native.database),
            Op::Get { shared, .. } => self.shared(*shared),
            Op::File(_) => Site::Engine(Reason::ReadsFile),
            Op::Compare(compare) if compare.method != Method::Auto => Site::Engine(Reason::PushdownOff),
            _ => together.filter(says).map_or(Site::Engine(Reason::PushdownOff), Site::Database),
        };
    }
}

fn arg(dialect: &Dialect, expr: &Expr) -> Result<Arg, Unsupported> {
    let args: Vec<_> = expr.operands().into_iter().map(|operand| arg(dialect, operand)).collect::<Result<_, _>>()?;
    match &expr.kind {
        ExprKind::Literal(value) => return dialect.literal_arg(value, &expr.ty),
        ExprKind::Call(function, _) => drop(dialect.call(*function, &args, &expr.ty)?),
        _ => {}
    }
    Ok(Arg::dummy(expr.ty.clone(), None))
}

fn check(dialect: &Dialect, rel: &Rel) -> Result<(), Unsupported> {
    let args = |exprs: &[Expr]| exprs.iter().map(|expr| arg(dialect, expr)).collect::<Result<Vec<_>, _>>();
    let dummy = |column: &Column| Arg::dummy(column.ty.clone(), None);
    let order = |keys: &[ir::SortKey]| -> Vec<_> {
        keys.iter()
            .map(|key| SortKey { arg: dummy(&key.column), descending: key.descending, nulls_first: key.nulls_first })
            .collect()
    };
    rel.expressions().into_iter().try_for_each(|expr| arg(dialect, expr).map(drop))?;
    match &*rel.op {
        Op::Aggregate { calls, .. } => calls.iter().try_for_each(|(column, call)| {
            dialect
                .aggregate(call.function, &args(&call.args)?, call.distinct, &order(&call.order), &column.ty)
                .map(drop)
        }),
        Op::Window { calls, .. } => calls.iter().try_for_each(|(column, call)| {
            let over = Over {
                partition: call.partition.iter().map(dummy).collect(),
                order: order(&call.order),
                frame: call.frame,
            };
            dialect.window(call.function, &args(&call.args)?, &over, &column.ty).map(drop)
        }),
        _ => Ok(()),
    }
}
