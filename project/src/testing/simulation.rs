//! Runs a flow in the engine alone, on rows that a test gives in place of tables, files and `sql` steps.

use std::collections::HashMap;
use std::sync::Arc;

use downdraft_compiler::bind::query::coerce::cast;
use downdraft_compiler::catalog::{Catalog, Filled, Table, TableColumn};
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::ir::{Column, Expr, ExprKind, FileField, FilePart, FileScan, Method, Op, Program, Rel};
use downdraft_compiler::options::{Goal, Options, PushdownMode};
use downdraft_compiler::{bind, compile_program};
use downdraft_dialects::Value;
use downdraft_runtime::run::ShownRows;
use itertools::Itertools;

use super::functions::{self, GivenResults};
use super::rows::{self, Row};
use crate::failure::{Failure, Result};
use crate::rows::shown_rows;
use crate::source::SourceFile;
use crate::workspace::{LoadedFlow, Workspace};

pub struct Simulation<'a> {
    pub workspace: &'a Workspace,
    pub loaded: &'a LoadedFlow,
    pub catalog: Catalog,
    pub tables: Vec<(Arc<Table>, Vec<Row>)>,
    /// By step. The rows have the columns of the file or of the query's result.
    pub steps: HashMap<String, (Vec<String>, Vec<Row>)>,
    pub functions: &'a GivenResults,
    /// The test's own file.
    pub source: &'a SourceFile,
}

impl Simulation<'_> {
    /// The goal is a preview or a diff.
    pub fn show(&self, goal: Goal) -> Result<Vec<ShownRows>> {
        let LoadedFlow { flow, source, .. } = self.loaded;
        let options =
            Options { pushdown: PushdownMode::Off, cluster: None, wide_decimals: true, ..self.workspace.options(goal) };
        let mut program = bind::bind(flow, &self.catalog, &options).map_err(|found| source.mistakes(found))?;
        let file_of = |mistake: &Diagnostic| {
            if mistake.span.file == self.source.contents().file { self.source } else { &**source }
        };
        self.put_in_rows(&mut program).map_err(|mistake| file_of(&mistake).mistakes([mistake]))?;
        let plan = compile_program(&flow.name, program, &self.catalog, &options, &mut |_, _| {})
            .map_err(|found| source.mistakes(found))?;
        let session = &self.workspace.project.session;
        Ok(session.run(&plan, &session.options)?.shown)
    }

    pub fn rows_of(&self, table: &Table) -> &[Row] {
        self.tables.iter().find(|(own, _)| own.is(table)).map_or(&[], |(_, rows)| rows)
    }

    /// The table as a diff's changes leave it. As in a database, a NULL in a NOT NULL column or a repeated key fails.
    pub fn rows_after(&self, table: &Table, changes: &ShownRows) -> Result<Vec<Row>> {
        let mut rows = self.rows_of(table).to_vec();
        if let Some((before, _)) = self.tables.iter().find(|(own, _)| own.is(table) && own.columns != table.columns) {
            rows.iter_mut().for_each(|row| *row = altered(row, before, table));
        }
        let texts = |row: &[Value]| {
            row.iter().zip(&table.columns).map(|(value, column)| rows::comparable(value, &column.ty)).collect_vec()
        };
        for change in shown_rows(changes).filter(|change| change.operation != "insert") {
            let stored = texts(change.before.unwrap_or(change.values));
            rows.iter().position(|row| texts(row) == stored).map(|position| rows.remove(position));
        }
        for change in shown_rows(changes).filter(|change| change.operation != "delete") {
            let mut row = change.values.to_vec();
            for (position, column) in table.columns.iter().enumerate().filter(|(at, _)| change.values[*at].is_null()) {
                match column.filled {
                    Filled::Identity | Filled::IdentityAlways => {
                        let number = |row: &Row| if let Value::Integer(number) = row[position] { number } else { 0 };
                        let largest = rows.iter().chain(self.rows_of(table)).map(number).max().unwrap_or(0);
                        row[position] = Value::Integer(largest.saturating_add(1));
                    }
                    Filled::Null if !column.nullable => {
                        return Err(Failure::failed(format!(
                            "{table}: NULL in the column {}, which is NOT NULL",
                            column.name
                        )));
                    }
                    _ => {}
                }
            }
            rows.push(row);
        }
        match rows::repeated_key(table, &rows) {
            Some(key) => Err(Failure::failed(format!("{table}: two rows have the key {key}"))),
            None => Ok(rows),
        }
    }

    fn put_in_rows(&self, program: &mut Program) -> std::result::Result<(), Diagnostic> {
        let steps = program.steps.clone();
        let mut unserved = None;
        program.shared.values_mut().for_each(|shared| shared.transfer = None);
        let mut replace = |rel: &mut Rel| {
            let step = &steps[rel.step.0];
            for expr in rel.expressions_mut() {
                expr.rewrite(&mut |part| {
                    keep_spelling(part);
                    unserved = functions::answer(part, self.functions).err().or(unserved.take());
                });
            }
            *rel.op = match (&mut *rel.op, self.steps.get(&step.name)) {
                (Op::Scan(scan), _) => values(&scan.columns, self.rows_of(&scan.table), |at, row, _| row[*at].clone()),
                (Op::File(scan), Some((_, rows))) => file_values(scan, rows),
                // A target's native SQL looks for child rows, and a test has none.
                (Op::Native(native), _) if step.kind == "target" => values(&native.columns, &[], |_, _, _| Value::Null),
                (Op::Native(native), Some((names, rows))) => values(&native.columns, rows, |name, row, _| {
                    names.iter().position(|own| own == name).map_or(Value::Null, |position| row[position].clone())
                }),
                (Op::Native(_), None) => {
                    let message = format!("a test has no database, so it must give the rows of `{}`", step.name);
                    return unserved = Some(
                        Diagnostic::new(Code::InvalidTest, step.span, message).help("add the step under `given`"),
                    );
                }
                (Op::Compare(compare), _) if compare.method == Method::RowByRow => {
                    return compare.method = Method::Cached;
                }
                _ => return,
            };
        };
        program.trees_mut().for_each(|tree| everywhere(tree, &mut replace));
        unserved.map_or(Ok(()), Err)
    }
}

/// Visits each node after those below it, inside subqueries too.
fn everywhere(tree: &mut Rel, visit: &mut dyn FnMut(&mut Rel)) {
    tree.rewrite(&mut |rel| {
        for expr in rel.expressions_mut() {
            expr.rewrite(&mut |part| {
                if let ExprKind::Subquery(subquery) = &mut part.kind {
                    everywhere(subquery.rel_mut(), visit);
                }
            });
        }
        visit(rel);
    });
}

/// A row once its table has new and wider columns.
fn altered(row: &Row, before: &Table, after: &Table) -> Row {
    let cell = |(position, column): (usize, &TableColumn)| {
        let given = row.get(position).map(|own| Expr::literal(own.clone(), before.columns[position].ty.clone()));
        given.and_then(|own| cast(own, &column.ty).as_literal().cloned()).unwrap_or(Value::Null)
    };
    after.columns.iter().enumerate().map(cell).collect()
}

/// Replaces a `Store` with a cast, since there is no database to compute the stored form.
fn keep_spelling(expr: &mut Expr) {
    if let ExprKind::Store(store) = &expr.kind {
        *expr = cast(store.value.clone(), &expr.ty);
    }
}

/// `cell` is given what the leaf holds for a column, a row, and that row's number.
fn values<T>(columns: &[(Column, T)], rows: &[Row], cell: impl Fn(&T, &Row, i64) -> Value) -> Op {
    let row = |(row, number)| columns.iter().map(|(_, source)| cell(source, row, number)).collect();
    Op::Values {
        columns: columns.iter().map(|(column, _)| column.clone()).collect(),
        rows: rows.iter().zip(1..).map(row).collect(),
    }
}

/// As if the file had a header on its first line, and no unreadable row.
fn file_values(scan: &FileScan, rows: &[Row]) -> Op {
    let rows = if scan.part == FilePart::Readable { rows } else { &[] };
    values(&scan.columns, rows, |field, row, number| match field {
        FileField::Data(position) => row[*position].clone(),
        FileField::Path => Value::Text(scan.spec.path.as_str().into()),
        FileField::Line | FileField::Position => Value::Integer(number + 1),
        FileField::Raw | FileField::Error => Value::Null,
    })
}
