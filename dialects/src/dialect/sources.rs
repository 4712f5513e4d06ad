//! Rows that no table holds: those of a recursive query, and those that a function gives.

use crate::dialect::operand::{Spelled, refuse};
use crate::sql::{Expr, Source};
use crate::{Arg, Dialect, TableFunction, Unsupported};

impl Dialect {
    /// An item of a recursive query's first or second SELECT, in a form that makes the column hold any value of its type.
    pub fn recursive_item(&self, value: &Arg, is_first: bool) -> Spelled {
        self.rules.recursive_item(value, is_first).map_or_else(
            || refuse(format!("{} has no recursive query over {} that gives the same result", self.title, value.ty)),
            Ok,
        )
    }

    /// A call in FROM, which may read the tables before it. `position` names a column that numbers its rows from 1.
    pub fn table_function(
        &self,
        function: TableFunction,
        args: &[Arg],
        alias: &str,
        values: &[String],
        position: Option<&String>,
    ) -> Result<Source, Unsupported> {
        let call = self.rules.table_call(self, function, args)?;
        let call = if position.is_some() { Expr::phrase([call, Expr::word("WITH ORDINALITY")]) } else { call };
        Ok(Source::Lateral { call, alias: alias.into(), columns: values.iter().chain(position).cloned().collect() })
    }
}
