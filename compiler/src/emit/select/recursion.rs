//! WITH RECURSIVE. The query gets one more column, which counts the rounds and fails past the limit.

use downdraft_dialects::sql::{self, Body, Item, TableName};
use downdraft_dialects::{Arg, Function, Type, Unsupported, Value};

use super::block::{Block, NewIndex};
use super::close::{Form, Merging, Named, NamedColumn};
use super::{Writer, Written};
use crate::emit::names::Names;
use crate::ir::{Column, Recursive};

impl Writer<'_> {
    pub(super) fn recursive(&mut self, recursive: &Recursive) -> Written<Block> {
        let Recursive { first, next, .. } = recursive;
        let (name, mut names) = (self.cte_names.fresh(&recursive.name), Names::new(self.dialect));
        let round = self.context.program.ids.column("round", round_type(recursive));
        let named = |column: &Column| NamedColumn::new(column, &names.fresh(&column.name), Form::Computed);
        let columns: Vec<_> = recursive.columns.iter().chain([&round]).map(named).collect();

        let mut block = self.open(&first.0, &first.1)?.unordered();
        if !block.is_plain() {
            block = self.wrap(block, Merging::Allowed)?.unordered();
        }
        let zero = self.dialect.literal_arg(&Value::Integer(0), &round.ty)?;
        let values = self.items(&block, &first.1, zero, &columns, true)?;
        let items = values.into_iter().zip(&columns).map(|(value, column)| Item::named(value, &column.name));
        let first = self.close(block, items.collect())?;

        let (table, label) = (TableName::new(None, &name), name.clone());
        let own = Named { name: table, label, columns: columns.clone(), tables: 1, new_index: NewIndex::None };
        let outer = self.recursion.replace(own);
        let block = self.open(&next.0, &next.1);
        self.recursion = outer;
        let block = block?.unordered();
        let values = self.items(&block, &next.1, self.next_round(&block, recursive)?, &columns, false)?;
        let next = self.close(block, values.into_iter().map(Item::from).collect())?;

        self.cte_names.release(&name);
        let named = self.push(Body::Recursive(vec![first, next]).into(), &name, self.step, false, columns);
        Ok(self.read(&Named { new_index: NewIndex::ExceptOnText, ..named }))
    }

    /// The rows of the round before.
    pub(super) fn previous(&mut self, columns: &[(Column, usize)]) -> Written<Block> {
        let own = self.recursion.clone().ok_or_else(outside)?;
        let block = self.read(&own);
        let term = |position: usize| block.terms[&own.columns[position].column].clone();
        let terms = columns.iter().map(|(column, position)| (column.clone(), term(*position))).collect();
        let round = Some(term(own.columns.len() - 1).arg);
        Ok(Block { terms, round, ..block })
    }

    fn items(
        &self,
        block: &Block,
        filling: &[Column],
        round: Arg,
        columns: &[NamedColumn],
        is_first: bool,
    ) -> Written<Vec<sql::Expr>> {
        let values = filling.iter().map(|column| block.terms[column].arg.clone()).chain([round]);
        let typed = values.zip(columns).map(|(value, own)| Arg { ty: own.column.ty.clone(), ..value });
        typed.map(|value| self.dialect.recursive_item(&value, is_first)).collect()
    }

    /// It is in the select list, so it fails only if the round has a row.
    fn next_round(&self, block: &Block, recursive: &Recursive) -> Written<Arg> {
        let (dialect, round) = (self.dialect, Arg { nullable: false, ..block.round.clone().ok_or_else(outside)? });
        let ty = round_type(recursive);
        let most = Value::Integer(recursive.most_rounds.try_into().unwrap_or(i64::MAX));
        let has_room =
            dialect.call(Function::Lt, &[round.clone(), dialect.literal_arg(&most, &ty)?], &Type::Boolean)?;
        let message = dialect.literal(&Value::Text(recursive.too_deep.as_str().into()), &Type::Text)?;
        let [next, failure] = [round.sql.successor(), dialect.fail(message, &ty)];
        let [next, failure] = [next, failure].map(|sql| Arg::new(sql, ty.clone()));
        Ok(Arg::new(dialect.case(vec![(has_room, next)], failure, &ty), ty))
    }
}

/// Every row carries the count, so it is no wider than the limit needs.
fn round_type(recursive: &Recursive) -> Type {
    if i32::try_from(recursive.most_rounds).is_ok() { Type::Int } else { Type::BigInt }
}

fn outside() -> Unsupported {
    Unsupported("a round of a recursive query is apart from that query".into())
}
