//! Which columns SQL computes with.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use downdraft_dialects::{AggregateFunction, Function, WindowFunction};

use crate::catalog::{DatabaseId, Table};
use crate::ir::{Column, Expr, ExprKind, Method, Op, Program, Rel, Scan, StepId, Write};

#[derive(Default)]
pub struct Usage {
    /// The columns that a database computes with or stores, rather than only passing them to the engine.
    pub computed: HashSet<Column>,
    pub tables: Vec<TableUsage>,
    /// The databases that sort or compare text by order, each with a step that does so.
    pub text_orders: HashMap<DatabaseId, StepId>,
}

pub struct TableUsage {
    pub table: Arc<Table>,
    /// Where it is read, which may be through a link.
    pub database: DatabaseId,
    pub step: StepId,
    /// The positions of the columns that SQL computes with.
    pub computed: BTreeSet<usize>,
    /// The positions of the columns that a write matches on, or that the plan may assume to be unique.
    pub keys: BTreeSet<usize>,
}

impl Usage {
    pub fn of(program: &Program) -> Self {
        let mut usage = Self::default();
        let kept = program.shared.values().map(|shared| (&shared.rel, shared.site.database()));
        let written = program
            .loads()
            .flat_map(|load| load.writes.iter().filter_map(Write::rows).map(|rows| (rows, Some(load.table.database))));
        for (tree, place) in kept.chain(written) {
            if place.is_some() && tree.site.database() == place {
                usage.computed.extend(tree.columns());
            }
        }
        program.trees().for_each(|tree| tree.walk(&mut |rel| usage.visit(rel)));
        for load in program.loads() {
            for write in &load.writes {
                let database = load.table.database;
                match write {
                    Write::Clear { scan, condition } => {
                        usage.computed.extend(condition.columns().into_iter().cloned());
                        usage.scan(scan, database, load.step);
                        usage.text_orders.extend(orders_text(condition).then_some((database, load.step)));
                    }
                    Write::Delete { keys, .. } | Write::Update { keys, .. } => {
                        usage.table(&load.table, database, load.step).keys.extend(keys.iter().map(|key| key.position));
                    }
                    Write::Insert { .. } => {}
                }
            }
        }
        usage
    }

    /// Nodes come before their inputs.
    fn visit(&mut self, rel: &Rel) {
        match (&*rel.op, rel.site.database()) {
            (Op::Compare(compare), _) if compare.method == Method::RowByRow => {
                self.computed.extend(compare.keys.iter().map(|(_, stored)| stored.clone()));
            }
            (Op::Narrow(narrow), _) => self.computed.extend(narrow.columns.iter().cloned()),
            (Op::Scan(scan), Some(database)) => self.scan(scan, database, rel.step),
            (Op::Project { columns, .. }, Some(_)) => {
                for (column, expr) in columns {
                    if expr.as_column().is_none() || self.computed.contains(column) {
                        self.computed.extend(expr.columns().into_iter().cloned());
                    }
                }
            }
            (_, Some(_)) => self.computed.extend(rel.used_columns().into_iter().cloned()),
            (_, None) => {}
        }
        if let Some(database) = rel.site.database().filter(|_| sorts_text(rel)) {
            self.text_orders.entry(database).or_insert(rel.step);
        }
    }

    fn scan(&mut self, scan: &Scan, database: DatabaseId, step: StepId) {
        let computed = scan.columns.iter().filter(|(column, _)| self.computed.contains(column));
        let computed: Vec<_> = computed.map(|(_, position)| *position).collect();
        let is_read = |position: &usize| scan.columns.iter().any(|(_, own)| own == position);
        // Two spellings of one value would be a duplicate key. Integers have only one spelling.
        let keys = scan.table.keys().filter(|key| key.iter().all(is_read)).flatten();
        let usage = self.table(&scan.table, database, step);
        usage.keys.extend(keys.filter(|position| !scan.table.columns[**position].ty.is_integer()));
        usage.computed.extend(computed);
    }

    fn table(&mut self, table: &Arc<Table>, database: DatabaseId, step: StepId) -> &mut TableUsage {
        let known = self.tables.iter().position(|own| own.table.is(table) && own.database == database);
        let position = known.unwrap_or_else(|| {
            let (table, computed, keys) = (table.clone(), BTreeSet::new(), BTreeSet::new());
            self.tables.push(TableUsage { table, database, step, computed, keys });
            self.tables.len() - 1
        });
        &mut self.tables[position]
    }
}

fn sorts_text(rel: &Rel) -> bool {
    let is_extreme = |function, args: &[Expr]| {
        matches!(function, AggregateFunction::Min | AggregateFunction::Max) && args[0].ty.is_textual()
    };
    rel.expressions().into_iter().any(orders_text)
        || match &*rel.op {
            Op::Sort { keys, .. } => keys.iter().any(|key| key.column.ty.is_textual()),
            Op::Aggregate { calls, .. } => calls.iter().any(|(_, call)| is_extreme(call.function, &call.args)),
            Op::Window { calls, .. } => calls.iter().any(|(_, call)| {
                call.order.iter().any(|key| key.column.ty.is_textual())
                    || matches!(call.function, WindowFunction::Aggregate(function) if is_extreme(function, &call.args))
            }),
            _ => false,
        }
}

fn orders_text(expr: &Expr) -> bool {
    use Function::*;
    let mut found = false;
    expr.walk(&mut |part| {
        found |= matches!(&part.kind, ExprKind::Call(Lt | LtEq | Gt | GtEq | Greatest | Least, args) if args[0].ty.is_textual());
    });
    found
}
