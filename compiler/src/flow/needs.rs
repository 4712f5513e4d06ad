//! The tables and files that a flow reads and writes.

use itertools::Itertools;

use super::{Events, Flow, NativeSql, OnDrift, Step, StepKind, TransferObject};
use crate::catalog::{Catalog, FileSpec, FileTarget, NativeQuery, Needs};
use crate::name::{Name, TableName};
use crate::syntax::native::tables_in_native_sql;

impl Flow {
    /// What must be described before the flow can be compiled. A `sql` step with inputs can be described only after
    /// that; see `bind::undescribed_queries`.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs { tables: self.tables_read(), ..Needs::default() };
        needs.tables.extend(self.tables_written().cloned());
        let alterable = self.table_targets().filter(|target| target.options.on_drift == OnDrift::Alter);
        needs.alterable.extend(alterable.map(|target| target.table.value.clone()));
        needs.native_datastores.extend(self.datastores_with_statements().cloned());
        for step in &self.steps {
            if let StepKind::Sql(sql) = &step.kind {
                needs.native_datastores.push(sql.datastore.value.clone());
            }
            match &step.kind {
                StepKind::FileSource(source) => needs.files.push((step.name.clone(), source.file.value.clone())),
                StepKind::Sql(sql) if sql.columns.is_none() && sql.inputs.is_empty() => {
                    needs.queries.push(self.native_query(step, sql));
                }
                StepKind::TableTarget(target) if target.events.is_some() => {
                    needs.tables.extend(Events::tables_to_describe(&target.table));
                    needs.alterable.push(Events::table_beside(&target.table));
                }
                StepKind::DataTransfer(transfer) => {
                    if let TransferObject::Table { table: Some(table), .. } = &transfer.object {
                        needs.tables.push(table.value.clone());
                    }
                }
                _ => {}
            }
        }
        needs.tables = needs.tables.into_iter().unique().collect();
        needs
    }

    /// Without its inputs, whose columns only binding can tell.
    pub(crate) fn native_query(&self, step: &Step, sql: &NativeSql) -> NativeQuery {
        let (step, datastore, text) = (step.name.clone(), sql.datastore.value.clone(), sql.text.text.clone());
        NativeQuery { step, datastore, text, parameters: self.values_of(sql), inputs: Vec::new() }
    }

    /// The tables that it reads and does not write, in datastores that have `defer`.
    pub fn deferrable(&self, datastores: &Catalog) -> Vec<TableName> {
        let transfers = self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::DataTransfer(transfer) => match &transfer.object {
                TransferObject::Table { table: Some(table), .. } => Some(&table.value),
                _ => None,
            },
            _ => None,
        });
        datastores.deferrable(&self.tables_read(), &self.tables_written().chain(transfers).cloned().collect_vec())
    }

    /// With the tables inside `sql` steps, as far as those can be parsed.
    pub fn tables_read(&self) -> Vec<TableName> {
        self.tables_read_by(self.steps.iter())
    }

    /// The tables of these steps, and all that inputs and portable SQL name.
    pub(super) fn tables_read_by<'a>(&self, steps: impl Iterator<Item = &'a Step>) -> Vec<TableName> {
        let of_steps = steps.flat_map(|step| match &step.kind {
            StepKind::TableSource(source) => vec![source.table.value.clone()],
            StepKind::TableComparison(comparison) => vec![comparison.table.value.clone()],
            StepKind::KeyGeneration(generation) => vec![generation.table.value.clone()],
            StepKind::Sql(sql) => native_tables(sql),
            _ => Vec::new(),
        });
        of_steps.chain(self.tables_named.iter().cloned()).unique().collect()
    }

    pub fn tables_written(&self) -> impl Iterator<Item = &TableName> {
        self.table_targets().map(|target| &target.table.value).chain(self.tables_with_stubs())
    }

    pub fn files_read(&self) -> impl Iterator<Item = &FileSpec> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::FileSource(source) => Some(&*source.file.value),
            _ => None,
        })
    }

    pub fn files_written(&self) -> impl Iterator<Item = &FileTarget> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::FileTarget(export) => Some(&export.file.value),
            _ => None,
        })
    }
}

fn native_tables(sql: &NativeSql) -> Vec<TableName> {
    let in_datastore = |mut parts: Vec<_>| {
        parts.insert(0, sql.datastore.value.clone());
        TableName::from_parts(&parts)
    };
    let inputs = sql.input_names();
    let is_input =
        |parts: &[Name]| matches!(parts, [name] if inputs.iter().any(|own| Name::bare(own).matches(&name.text)));
    tables_in_native_sql(&sql.text.text).into_iter().filter(|parts| !is_input(parts)).filter_map(in_datastore).collect()
}
