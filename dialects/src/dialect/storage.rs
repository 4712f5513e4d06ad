//! What a column does to a value beyond what its portable type says: `jsonb` sorts keys, and `time(0)` rounds.

use crate::sql::{ColumnDef, Expr, Item, OrderKey, Query, Select, Statement, sql};
use crate::{Arg, Dialect, Function, Type, Unsupported, Value};

/// When a value must be converted to the form in which its column returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Never: the portable type describes the column fully.
    Plain,
    /// Before comparing. The column normalizes some values, and rejects those that do not fit.
    Respells,
    /// Before comparing and writing, since the column would silently truncate some values.
    Cuts,
    /// Before comparing and writing, since only the database can parse the text, such as `$1,200.50`.
    Parses,
}

/// The longest text or bytes that a column holds. Text is counted in UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    Bytes(u32),
    Characters(u32),
}

/// A table column whose storage is not plain.
#[derive(Clone, Debug, PartialEq)]
pub struct NativeColumn {
    /// The column's name in messages.
    pub label: String,
    pub native_type: String,
}

impl Dialect {
    /// What a column of the type `ty` does to a value of the type `from`.
    pub fn storage(&self, from: &Type, ty: &Type, native_type: &str) -> Storage {
        self.rules.storage(from, ty, Some(native_type).into())
    }

    /// The value as it would read back from the column. `value` has the type `ty`, or is text for the database to
    /// parse.
    pub fn store(&self, value: &Arg, ty: &Type, column: &NativeColumn) -> Expr {
        let native = Some(column.native_type.as_str()).into();
        self.rules.store(value, ty, native, &|problem| self.misfit(value, ty, column, problem))
    }

    /// The column's size limit, if the database may silently truncate longer values.
    pub fn capacity(&self, native_type: &str) -> Option<Capacity> {
        self.rules.capacity(Some(native_type).into())
    }

    /// The value, or a failure if it is beyond the column's [`Dialect::capacity`].
    pub fn within_capacity(&self, value: &Arg, column: &NativeColumn) -> Expr {
        let capacity = self.capacity(&column.native_type).filter(|_| !value.sql.is_null_literal());
        match capacity.and_then(|capacity| self.rules.exceeds(&value.sql, capacity)) {
            Some(is_long) => {
                let failure = self.misfit(value, &value.ty, column, "too long");
                Expr::case(vec![(is_long, failure)], Some(value.sql.clone()))
            }
            None => value.sql.clone(),
        }
    }

    fn misfit(&self, value: &Arg, ty: &Type, column: &NativeColumn, problem: &str) -> Expr {
        let name = column.native_type.split(" COLLATE ").next().unwrap_or_default();
        let head = format!("{problem} for {}, which is {name}", column.label);
        let with_value = || {
            let text = |value: &Arg| Arg { ty: Type::Text, ..value.clone() };
            let shown = if value.ty.is_textual() {
                text(value)
            } else {
                self.computed(Function::Cast, std::slice::from_ref(value))?
            };
            let start = self.computed(Function::Left, &[shown, self.literal_arg(&Value::Integer(60), &Type::Int)?])?;
            let head = self.literal_arg(&Value::Text(format!("{head}: ").into()), &Type::Text)?;
            self.computed(Function::Concat, &[head, start])
        };
        self.fail(with_value().map_or_else(|_| self.rules.text(&head), |message| message.sql), ty)
    }

    fn computed(&self, function: Function, args: &[Arg]) -> Result<Arg, Unsupported> {
        Ok(Arg::new(self.call(function, args, &Type::Text)?, Type::Text))
    }

    /// A query that applies [`Dialect::store`] to `values` of the type `from`: one row each, in order.
    pub fn store_query(
        &self,
        values: &[Value],
        from: &Type,
        ty: &Type,
        column: &NativeColumn,
    ) -> Result<Statement, Unsupported> {
        let rows: Vec<_> = values.iter().zip(1..).map(|(value, n)| vec![Value::Integer(n), value.clone()]).collect();
        let columns = [ColumnDef::new("n", Type::Int), ColumnDef::new("given", from.clone())];
        let given = Arg::new(Expr::column(None, "given"), from.clone());
        let select = Select {
            items: vec![Item::named(self.output(self.store(&given, ty, column), ty), "stored")],
            from: Some(self.values("input", &columns, &rows)?),
            ..Select::default()
        };
        let order = vec![OrderKey { expr: sql!("n"), descending: false, nulls_first: None }];
        Ok(self.select(&Query { order, ..select.into() }))
    }
}
