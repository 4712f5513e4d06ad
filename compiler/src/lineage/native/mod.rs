//! Lineage inside a `sql` step. Its text may use anything that its database has, so this resolves names and never
//! asks what a function means or what type a value has.

mod expression;
mod query;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::query::{Analyser, Output, Relation};
use super::graph::{Graph, Need, Node, Source};
use super::{DatasetColumn, Lineage};
use crate::catalog::{Catalog, Table};
use crate::ir::{Field, Native};
use crate::name::{Name, TableName};
use crate::syntax::native::{parse, tables_in_native_sql};
use crate::syntax::source::with_stack_for;

/// The error says why the query could not be analysed.
type Analysed<T> = Result<T, String>;

pub(super) struct Traced {
    /// One for each column of the step.
    pub columns: Vec<Node>,
    pub rows: Node,
    pub datasets: BTreeSet<usize>,
    pub doubt: Option<String>,
}

/// `inputs` has the nodes of each input's columns, and the node of its rows.
pub(super) fn trace(
    sql: &Native,
    inputs: &[(Vec<Node>, Node)],
    catalog: &Catalog,
    lineage: &mut Lineage,
    graph: &mut Graph,
) -> Traced {
    let named = sql.inputs.iter().zip(inputs).map(|(input, (values, rows))| {
        let output = |(field, value): (&Field, &Node)| Output { name: field.name.clone(), value: *value };
        (input.name.clone(), Relation { columns: input.fields.iter().zip(values).map(output).collect(), rows: *rows })
    });
    let inputs: Vec<_> = named.collect();
    let mut tables = Tables { catalog, datastore: &sql.datastore, lineage, graph, datasets: BTreeSet::new() };
    let analysed = with_stack_for(&sql.text, || {
        let query = parse(&sql.text, Some(catalog.datastores[&sql.datastore].dialect))?;
        let result = Analyser::new(&mut tables, inputs.clone()).query(&query)?;
        Ok((match_columns(sql, &result.columns)?, result.rows))
    });
    let doubt = analysed.as_ref().err().cloned();
    let (columns, rows) = analysed.unwrap_or_else(|_| {
        let mut named: Vec<_> = tables_in_native_sql(&sql.text).iter().filter_map(|name| tables.read(name)).collect();
        named.extend(inputs.into_iter().map(|(_, input)| (input.columns, input.rows)));
        let rows = tables.graph.of(Need::Rows, named.iter().map(|(_, rows)| *rows));
        let everything =
            tables.graph.of(Need::Value, named.iter().flat_map(|(columns, _)| columns).map(|column| column.value));
        (vec![everything; sql.columns.len()], rows)
    });
    Traced { columns, rows, datasets: tables.datasets, doubt }
}

/// By name, or else by position: a database makes up its own names for expressions.
fn match_columns(sql: &Native, outputs: &[Output]) -> Analysed<Vec<Node>> {
    let matched = sql.columns.iter().enumerate().map(|(position, (_, name))| {
        let by_name = Name::bare(name).find(outputs.iter().map(|output| output.name.as_str())).ok();
        let found = by_name.or((outputs.len() == sql.columns.len()).then_some(position));
        found.map(|found| outputs[found].value).ok_or_else(|| format!("its select list has no column `{name}`"))
    });
    matched.collect()
}

/// The tables of a step's datastore.
struct Tables<'t> {
    catalog: &'t Catalog,
    datastore: &'t str,
    lineage: &'t mut Lineage,
    graph: &'t mut Graph,
    datasets: BTreeSet<usize>,
}

impl Tables<'_> {
    fn find(&self, name: &[Name]) -> Option<&Arc<Table>> {
        let (datastore, name) = (&self.catalog.datastores[self.datastore], &name[name.len().saturating_sub(2)..]);
        let exact = TableName::from_parts(&[&[Name::bare(self.datastore)], name].concat())?;
        // Some databases match even a quoted name without regard to case.
        let loose = TableName { table: Name::bare(&exact.table.text), ..exact.clone() };
        datastore.table(&exact).or_else(|_| datastore.table(&loose)).ok()
    }

    /// A table's columns and rows.
    fn read(&mut self, name: &[Name]) -> Option<(Vec<Output>, Node)> {
        let table = self.find(name)?.clone();
        let dataset = self.lineage.table(&table);
        self.datasets.insert(dataset);
        let mut source =
            |column| self.graph.source(Source { place: DatasetColumn { dataset, column }, is_stored_state: false });
        let columns = table
            .columns
            .iter()
            .enumerate()
            .map(|(at, column)| Output { name: column.name.clone(), value: source(Some(at)) });
        Some((columns.collect(), source(None)))
    }
}
