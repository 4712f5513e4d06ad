//! Pass-through queries: Trino sends a linked database a query in that database's dialect. Reading the table through
//! Trino's connector would omit some columns and lower-case its name.

use downdraft_dialects::Unsupported;
use downdraft_dialects::sql::{ColumnDef, Item, TableName};
use itertools::Itertools;

use super::block::{Block, Needed};
use super::close::{Form, NamedColumn};
use super::{Writer, Written};
use crate::catalog::{DatabaseId, Table};
use crate::emit::names::Names;
use crate::ir::{Column, Op, Rel};

/// Includes the schema, since Trino's session has a different search path.
pub(super) fn full_name(table: &Table) -> TableName {
    TableName::new(table.schema.as_deref(), &table.name)
}

/// The database's own tables that a tree reads.
fn tables(tree: &Rel, database: DatabaseId) -> Vec<TableName> {
    let mut names = Vec::new();
    tree.walk(&mut |rel| match &*rel.op {
        Op::Scan(scan) if scan.table.database == database => names.push(full_name(&scan.table)),
        _ => {}
    });
    names.into_iter().unique().collect()
}

impl Writer<'_> {
    pub(super) fn passed_through(&mut self, rel: &Rel, database: DatabaseId, needed: &Needed) -> Written<Block> {
        let link = self.context.routes.link(self.database, database);
        let link = link.ok_or(Unsupported("there is no link to its database".into()))?;
        let columns: Vec<_> = rel.columns().into_iter().filter(|column| needed.contains(column)).collect();
        let mut names = Names::new(self.dialect);
        let names: Vec<_> = columns.iter().map(|column| names.fresh(&column.name.to_lowercase())).collect();

        let mut inner = Writer { is_passed: true, ..Writer::new(self.context, self.work, database, rel.step) };
        let block = inner.open(rel, &columns)?.unordered();
        let item = |(column, name): (&Column, &String)| Item::named(block.terms[column].arg.sql.clone(), name);
        let mut items: Vec<_> = columns.iter().zip(&names).map(item).collect();
        items.extend(items.is_empty().then(|| inner.placeholder()).transpose()?);
        let nullable: Vec<_> = columns.iter().map(|column| block.terms[column].arg.nullable).collect();
        let query = inner.finish(block, items)?;
        let defs = columns.iter().zip(&names).map(|(column, name)| ColumnDef::new(name, column.ty.clone()));
        let select = inner.dialect.hand_over(query, &defs.collect_vec(), &tables(rel, database)).to_string();
        self.uses.steps.append(&mut inner.uses.steps);

        let label = &self.context.program.steps[rel.step.0].name;
        let alias = self.alias(label);
        let terms = columns.iter().zip(&names).zip(nullable).map(|((column, name), nullable)| {
            let own = NamedColumn { nullable, ..NamedColumn::new(column, name, Form::Stored(column.ty.clone(), None)) };
            (column.clone(), self.column(&alias, &own))
        });
        let terms = terms.collect();
        let source = self.dialect.passed_through(link.catalog, &select, &alias);
        Ok(Block { terms, ..Block::reading(source, alias, label, rel.step) })
    }
}
