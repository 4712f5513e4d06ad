//! The names under which users know the columns of a guard's rows.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::ir::{Column, Field, Op, Program, Rel};

pub(super) struct Names<'a> {
    of_steps: FxHashMap<&'a Column, &'a str>,
    of_tables: FxHashMap<&'a Column, &'a str>,
    /// The column that each is a copy or a conversion of.
    origins: FxHashMap<&'a Column, &'a Column>,
}

impl<'a> Names<'a> {
    pub fn of(program: &'a Program) -> Self {
        let fields = program.steps.iter().flat_map(|step| step.fields.iter().chain(&step.rejected)).rev();
        let of_steps = fields.map(|field| (&field.column, field.name.as_str())).collect();
        let mut names = Self { of_steps, of_tables: FxHashMap::default(), origins: FxHashMap::default() };
        program.trees().for_each(|tree| tree.walk(&mut |rel| names.note(rel)));
        names
    }

    fn note(&mut self, rel: &'a Rel) {
        match &*rel.op {
            Op::Scan(scan) => {
                let named = scan.columns.iter().map(|(column, at)| (column, scan.table.columns[*at].name.as_str()));
                self.of_tables.extend(named);
            }
            Op::Get { columns, .. } => {
                self.origins.extend(columns.iter().filter(|(copy, own)| copy != own).map(|(copy, own)| (copy, own)));
            }
            Op::Project { columns, .. } => {
                for (column, value) in columns {
                    let namesake =
                        || value.columns().into_iter().find(|own| own.name.eq_ignore_ascii_case(&column.name));
                    let origin = value.as_column().or_else(namesake).filter(|origin| *origin != column);
                    self.origins.extend(origin.map(|origin| (column, origin)));
                }
            }
            _ => {}
        }
    }

    fn name(&self, column: &Column) -> Option<&'a str> {
        let chain = std::iter::successors(Some(column), |own| self.origins.get(*own).copied());
        for origin in chain.take(self.origins.len() + 1) {
            if let Some(&name) = self.of_steps.get(origin) {
                return Some(name);
            }
            // Under another name, a table's column is a stored value beside the new one.
            if let Some(&name) = self.of_tables.get(origin) {
                return (*name == *column.name).then_some(name);
            }
        }
        None
    }

    /// The columns of a relation that users know, the first of each name.
    pub fn fields(&self, rel: &Rel) -> Vec<Field> {
        let field = |column: Column| Some(Field { name: self.name(&column)?.to_owned(), column });
        rel.columns().into_iter().filter_map(field).unique_by(|field| field.name.to_lowercase()).collect()
    }
}
