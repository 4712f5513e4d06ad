//! Functions that give rows, as lateral joins.

use downdraft_dialects::sql;

use super::block::{Block, Needed, NewIndex};
use super::close::{Form, NamedColumn};
use super::nesting::Next;
use super::{Writer, Written, also, columns_of};
use crate::emit::names::Names;
use crate::ir::Unnest;

impl Writer<'_> {
    pub(super) fn unnest(&mut self, unnest: &Unnest, needed: &Needed) -> Written<Block> {
        let read = columns_of(&unnest.args);
        let mut block = self.block(&unnest.input, &also(needed, read.iter().copied()))?.unordered();
        let stands_alone = block.from.is_none() && block.is_plain() && block.filter.is_empty() && !unnest.outer;
        if !stands_alone {
            block = self.ready_for(block, Next::Join(&unnest.args))?.unordered();
        }
        // The function may refuse a row that the input drops. Only one table's own conditions are sure to come first.
        if !block.direct {
            let tables = block.tables + 1;
            block = self.ready_for(block, Next::JoinLimits { at_risk: &read, tables })?;
        }
        let args = self.args(&unnest.args, &block.terms)?;
        let (alias, mut names) = (self.alias(&unnest.values[0].name), Names::new(self.dialect));
        let made: Vec<_> = unnest.made().map(|column| names.fresh(&column.name)).collect();
        let (values, position) = made.split_at(unnest.values.len());
        let source = self.dialect.table_function(unnest.function, &args, &alias, values, position.first())?;
        let kind = if unnest.outer { sql::JoinKind::Left } else { sql::JoinKind::Inner };
        block.from = Some(match block.from.take() {
            Some(from) => from.join(kind, source, Vec::new()),
            None => source,
        });
        if !unnest.outer {
            block.mark_filtered();
        }
        for (column, name) in unnest.made().zip(&made) {
            let own = NamedColumn::new(column, name, Form::Stored(column.ty.clone(), None));
            block.terms.insert(column.clone(), self.column(&alias, &own));
        }
        block.aliases.push(alias);
        Ok(Block { tables: block.tables + 1, direct: false, new_index: NewIndex::None, ..block })
    }
}
