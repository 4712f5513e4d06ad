//! The differences between dialects that take code. Each default is the standard's way.

use crate::call::{Aggregation, Call, over};
use crate::operand::Spelled;
use crate::print::Clause;
use crate::sql::{Expr, Item, NewTable, Opening, Query, Statement, TableName, WorkTable};
use crate::{Arg, Dialect, Type, Unsupported, Value, WindowFunction, standard};

pub(crate) trait Rules: Sync {
    /// For a column of a table that stays.
    fn type_name(&self, ty: &Type) -> String;

    /// A literal. Text that the database cannot hold has been refused by [`Rules::literal`].
    fn text(&self, text: &str) -> Expr;

    fn literal(&self, value: &Value, ty: &Type) -> Spelled;

    /// Text that compares, sorts and groups by code point.
    fn exact(&self, text: Expr) -> Expr {
        text
    }

    /// Whether plain equality of text is already exact, though its order may not be.
    fn equality_is_exact(&self) -> bool {
        true
    }

    /// Whether NULL comes last in a descending order too, unless the order says otherwise.
    fn nulls_sort_last_either_way(&self) -> bool {
        false
    }

    /// Refuses a type whose values can be copied, but not sorted or grouped.
    fn check_order(&self, _ty: &Type) -> Result<(), Unsupported> {
        Ok(())
    }

    fn call(&self, call: &Call<'_>) -> Spelled;

    /// Gives the result's type to a choice among alike values, where the database might give it a narrower one.
    fn chosen(&self, choice: Expr, _among: &[&Arg], _result: &Type) -> Expr {
        choice
    }

    fn aggregate(&self, aggregation: &Aggregation<'_>) -> Spelled;

    /// A window function that is no aggregate.
    fn window(&self, function: WindowFunction, args: &[Arg], window: &Expr, _result: &Type) -> Spelled {
        Ok(over(Expr::call(function.name(), args.iter().map(|arg| arg.sql.clone())), Some(window)))
    }

    /// The distance of a RANGE frame's bound over a key of this type.
    fn range_offset(&self, offset: u64, _key: &Type) -> Option<u64> {
        Some(offset)
    }

    /// Raises an error that holds the message, after [`crate::FAILURE_PREFIX`].
    fn fail(&self, message: Expr, ty: &Type) -> Expr;

    /// Takes from the end of an error's text what the database put around the message.
    fn unwrap_failure(&self, message: &str) -> String;

    fn join_key(&self, dialect: &Dialect, left: &Arg, right: &Arg, nulls_match: bool) -> Spelled {
        standard::join_key(dialect, left, right, nulls_match)
    }

    fn read_column(&self, column: Expr, ty: &Type, native: NativeType<'_>) -> Expr;

    fn write_column(&self, value: Expr, _ty: &Type, _native: NativeType<'_>) -> Expr {
        value
    }

    fn output(&self, value: Expr, _ty: &Type) -> Expr {
        value
    }

    fn shipped_keys(&self, columns: &[Arg]) -> Spelled;

    fn session(&self) -> Vec<Statement>;

    fn commits_each_statement(&self) -> bool {
        false
    }

    fn begin_read(&self) -> Vec<Statement>;

    /// The tables come in the order in which to lock them.
    fn begin_write(&self, dialect: &Dialect, targets: &Targets<'_>) -> Vec<(Opening, Statement)>;

    fn unlock(&self) -> Option<Statement> {
        None
    }

    fn create_table(&self, dialect: &Dialect, table: &NewTable, existing: Existing) -> Vec<Statement> {
        standard::create_table(dialect, table, existing)
    }

    fn create_transfer_table(&self, dialect: &Dialect, table: &NewTable) -> Vec<Statement> {
        self.create_table(dialect, table, Existing::Fail)
    }

    fn create_work_table(&self, dialect: &Dialect, table: &WorkTable) -> Vec<Statement>;

    fn create_work_table_as(&self, dialect: &Dialect, table: &WorkTable, query: &Query) -> Vec<Statement>;

    fn finish_work_table(&self, _dialect: &Dialect, _table: &WorkTable) -> Vec<Statement> {
        Vec::new()
    }

    fn commit_drops_work_tables(&self) -> bool {
        false
    }

    fn drop_work_table(&self, dialect: &Dialect, name: &TableName) -> Statement {
        dialect.drop_table(name)
    }

    /// The query is a SELECT of one item, which no ORDER BY of its own follows.
    fn guard(&self, dialect: &Dialect, query: Query) -> Statement {
        let failing = standard::map_only_item(query, |message| Item::named(dialect.fail(message, &Type::Int), "guard"));
        dialect.statement(&[Clause::Query(&failing)])
    }

    /// What follows the columns of an INSERT that gives a value to an identity column.
    fn overriding_identity(&self) -> Option<&'static str> {
        None
    }
}

/// The tables that one transaction loads.
pub(crate) struct Targets<'a> {
    /// Existing or missing.
    pub all: Vec<&'a TableName>,
    pub missing: &'a [NewTable],
}

impl Targets<'_> {
    pub fn is_missing(&self, name: &TableName) -> bool {
        self.missing.iter().any(|table| table.name == *name)
    }

    /// Another run may have created a table since this one was planned.
    pub fn creations(&self, dialect: &Dialect) -> Vec<(Opening, Statement)> {
        let create = |(position, table)| {
            let statements = dialect.rules.create_table(dialect, table, Existing::Keep);
            statements.into_iter().map(move |statement| (Opening::Create(position), statement))
        };
        self.missing.iter().enumerate().flat_map(create).collect()
    }
}

/// What CREATE does about a table that is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Fail,
    Keep,
}

impl Existing {
    pub fn clause(self) -> &'static str {
        if self == Self::Keep { "IF NOT EXISTS " } else { "" }
    }
}

/// A column's type as its database names it.
#[derive(Clone, Copy, Default)]
pub(crate) struct NativeType<'a> {
    pub name: Option<&'a str>,
    /// Only where it is not the database's default.
    pub collation: Option<&'a str>,
}

impl<'a> From<Option<&'a str>> for NativeType<'a> {
    fn from(text: Option<&'a str>) -> Self {
        match text.and_then(|text| text.split_once(" COLLATE ")) {
            Some((name, collation)) => Self { name: Some(name), collation: Some(collation.trim_matches('"')) },
            None => Self { name: text, collation: None },
        }
    }
}

pub(crate) fn cannot_ship(ty: &Type) -> Unsupported {
    Unsupported(format!("keys of type {ty} cannot be sent as bound values").into())
}
