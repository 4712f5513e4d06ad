//! Conditions that an index can serve.
//!
//! The form that gives a comparison its exact meaning may hide the column from its index, as `CAST(code AS char)` does.
//! A *seek* compares the bare column instead. It is true of every row that the exact comparison is true of, and
//! usually stands beside it.

use crate::dialect::operand::Spelled;
use crate::dialect::rules::NativeType;
use crate::dialect::text_order::{TextOrder, like_prefix};
use crate::sql::{Expr, sql};
use crate::{Arg, Dialect, Function, Type};

/// An IN list of more ranges than this is left to a scan, since the database might check each range for each row.
const MOST_RANGES: usize = 200;

/// An operand of a comparison, with the table column that it is read from, if any.
#[derive(Clone, Debug)]
pub struct Key {
    pub arg: Arg,
    pub stored: Option<StoredColumn>,
}

#[derive(Clone, Debug)]
pub struct StoredColumn {
    /// The bare column.
    pub sql: Expr,
    pub native_type: Option<String>,
    pub indexing: Option<Indexing>,
}

/// What the catalog tells of a column that is in an index.
#[derive(Clone, Debug)]
pub struct Indexing {
    pub ty: Type,
    pub place: IndexPlace,
    pub in_unique_key: bool,
    /// The table's, as an estimate.
    pub rows: Option<u64>,
    /// The collation of the table's columns that name none, if it is known.
    pub default_collation: Option<String>,
    /// The statement writes nothing. In others, MariaDB fails where a query only warns.
    pub only_reads: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexPlace {
    /// The first column of an index on all rows.
    Leading,
    Other,
    /// A view does not show the indexes of its tables.
    Unknown,
}

pub struct Seek {
    pub condition: Expr,
    /// It keeps no other rows, so it can replace the exact comparison.
    pub is_exact: bool,
}

/// The comparison that a value is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    /// `column = value` in a filter.
    Equal,
    /// `column <= value` or `column >= value`.
    Order,
    /// `column = value` beside [`Dialect::join_key`].
    Join,
    /// `column IN (SELECT value ...)`.
    List,
}

/// What to compare the bare column with.
pub(crate) enum Sought {
    /// Nothing: the index serves the exact comparison.
    Unchanged,
    Exact(Expr),
    /// It finds other rows too.
    Wider(Expr),
    /// Equal rows are within these bounds.
    Between(Expr, Expr),
}

impl Sought {
    /// The text with any number of spaces after it, in an order by bytes.
    pub fn padded(text: Expr) -> Self {
        Self::Between(text.clone(), sql!("$1 || '!'", text))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct IndexedColumn<'a> {
    pub sql: &'a Expr,
    pub ty: &'a Type,
    pub native: NativeType<'a>,
    pub indexing: &'a Indexing,
}

impl<'a> IndexedColumn<'a> {
    pub fn collation(&self) -> Option<&'a str> {
        self.native.collation.or(self.indexing.default_collation.as_deref())
    }
}

/// What the indexes of one kind of database can find.
pub(crate) trait Indexes {
    /// `None` if no comparison of the bare column is sure to keep all the rows.
    fn sought(&self, dialect: &Dialect, column: IndexedColumn<'_>, value: &Key, search: Search) -> Option<Sought>;

    /// `None` if the order is unknown, or if the index serves ranges and LIKE as they are.
    fn text_order(&self, _column: IndexedColumn<'_>) -> Option<TextOrder> {
        None
    }

    /// A text literal that is compared in the order of [`Self::text_order`].
    fn text_bound(&self, _column: IndexedColumn<'_>, literal: Arg) -> Expr {
        literal.sql
    }

    fn seeks_poorly_in_or(&self) -> bool {
        false
    }

    /// See [`Dialect::seek_any`].
    fn seek_any(&self, _arms: &[Vec<Expr>]) -> Option<Expr> {
        None
    }

    /// See [`Dialect::recheck`].
    fn recheck(&self, exact: Expr) -> Expr {
        exact
    }

    /// The operator that matches NULL with NULL, if an index serves it.
    fn null_safe_equality(&self) -> Option<&'static str> {
        None
    }

    /// Whether an index on this type serves a comparison with a wider type.
    fn compares_with_wider(&self, _ty: &Type) -> bool {
        false
    }

    /// See [`Dialect::digest`].
    fn digest(&self, _key: &Arg, _keys: usize) -> Option<Expr> {
        None
    }
}

impl From<Arg> for Key {
    fn from(arg: Arg) -> Self {
        Self { arg, stored: None }
    }
}

impl Key {
    pub fn indexing(&self) -> Option<&Indexing> {
        self.stored.as_ref()?.indexing.as_ref()
    }

    /// The same operand, for the side of a join whose rows are not looked up.
    pub fn unindexed(mut self) -> Self {
        self.stored.iter_mut().for_each(|stored| stored.indexing = None);
        self
    }

    pub(crate) fn indexed(&self) -> Option<IndexedColumn<'_>> {
        let (stored, indexing) = (self.stored.as_ref()?, self.indexing()?);
        Some(IndexedColumn {
            sql: &stored.sql,
            ty: &indexing.ty,
            native: stored.native_type.as_deref().into(),
            indexing,
        })
    }
}

impl Dialect {
    /// The seek for `function(key, values...)` in a WHERE or ON. `None` if there is none, or none is needed.
    pub fn seek(&self, function: Function, key: &Key, values: &[Key]) -> Option<Seek> {
        use Function::*;
        let column = key.indexed().filter(|_| self.rules.indexes().is_some())?;
        let wider = |condition: Expr| Seek { condition, is_exact: false };
        match (function, values) {
            (IsNull, _) => {
                let bare = column.sql.clone().is_null();
                (bare != key.arg.sql.clone().is_null()).then(|| wider(bare))
            }
            (Eq, [value]) => compared(column, "=", self.sought(key, value, Search::Equal)?),
            (NotDistinct, [value]) => {
                let equal = compared(column, "=", self.sought(key, value, Search::Equal)?);
                let equal =
                    equal.map_or_else(|| self.join_key(&key.arg, &value.arg, false).ok(), |own| Some(own.condition));
                Some(wider(Expr::any([equal?, column.sql.clone().is_null()])))
            }
            (InList, _) => self.among(key, column, values),
            (Lt | LtEq | Gt | GtEq, [value]) => match self.sought(key, value, Search::Order)? {
                exact @ Sought::Exact(_) => compared(column, function.name(), exact),
                other => compared(column, if matches!(function, Lt | LtEq) { "<=" } else { ">=" }, other),
            },
            (Like, [pattern]) => {
                let prefix = like_prefix(pattern.arg.text()?);
                self.bounded(column, Some(&prefix), Some(&prefix)).map(wider)
            }
            _ => None,
        }
    }

    /// The seek for text from `low` to `high`, where the index has another order than that of code points.
    pub fn seek_text(&self, key: &Key, low: Option<&str>, high: Option<&str>) -> Option<Expr> {
        let has_own_order = self.sought(key, &Arg::dummy(Type::Text, None).into(), Search::Order).is_none();
        self.bounded(key.indexed().filter(|_| has_own_order)?, low, high)
    }

    /// Whether an OR may keep an index from serving a seek, so that a match of NULL with NULL is the better form.
    pub fn seeks_poorly_in_or(&self) -> bool {
        self.rules.indexes().is_some_and(|indexes| indexes.seeks_poorly_in_or())
    }

    /// The seek for an OR of these lists of conjuncts, where the seeks inside it are not enough.
    pub fn seek_any(&self, arms: &[Vec<Expr>]) -> Option<Expr> {
        self.rules.indexes()?.seek_any(arms)
    }

    /// An exact comparison as it stands beside its seek.
    pub fn recheck(&self, exact: Expr) -> Expr {
        match self.rules.indexes() {
            Some(indexes) => indexes.recheck(exact),
            None => exact,
        }
    }

    /// [`Self::join_key`], with a seek for each side that has an index.
    pub fn match_keys(&self, left: &Key, right: &Key, nulls_match: bool) -> Spelled {
        let exact = self.join_key(&left.arg, &right.arg, nulls_match)?;
        let nulls_match = nulls_match && left.arg.may_be_null() && right.arg.may_be_null();
        let null_safe = self.rules.indexes().and_then(|indexes| indexes.null_safe_equality());
        let Some(operator) = (if nulls_match { null_safe } else { Some("=") }) else { return Ok(exact) };
        let seek = |(key, value): (&Key, &Key)| {
            let (column, sought) = (key.indexed()?, self.sought(key, value, Search::Join)?);
            let or_null = (nulls_match && matches!(sought, Sought::Between(..))).then(|| column.sql.clone().is_null());
            let seek = compared(column, operator, sought)?;
            Some(Seek { condition: Expr::any([seek.condition].into_iter().chain(or_null)), ..seek })
        };
        let mut seeks: Vec<_> = [(left, right), (right, left)].into_iter().filter_map(seek).collect();
        Ok(match &seeks[..] {
            [] => exact,
            // Without hash joins, the exact form may be the one that an index of the other side serves.
            [only] if only.is_exact && self.capabilities.hash_joins => seeks.remove(0).condition,
            _ => Expr::all(seeks.into_iter().map(|seek| seek.condition).chain([self.recheck(exact)])),
        })
    }

    /// Whether [`Self::match_keys`] lets a join look up the rows of this key in its index.
    pub fn can_seek(&self, key: &Key) -> bool {
        self.sought(key, &Arg::dummy(key.arg.ty.clone(), None).into(), Search::Join).is_some()
    }

    /// The bare column and what to select for it, which makes `(..., column) IN (SELECT ..., value)` use its index.
    pub fn listed_seek(&self, key: &Key, value: &Key) -> Option<(Expr, Expr)> {
        match self.sought(key, value, Search::List)? {
            Sought::Exact(value) | Sought::Wider(value) => Some((key.indexed()?.sql.clone(), value)),
            Sought::Unchanged | Sought::Between(..) => None,
        }
    }

    /// Whether a cast of a column leaves it as usable to an index as it was.
    pub fn is_transparent(&self, cast: &Arg, column: &Arg) -> bool {
        let is_needless = || self.rules.indexes().is_some_and(|indexes| indexes.compares_with_wider(&column.ty));
        cast.sql == column.sql || (cast.bare() == column.sql && is_needless())
    }

    /// The bare column of a number or date that is cast to a wider type, if an index starts with it and needs no cast.
    pub fn uncast(&self, key: &Key) -> Option<Expr> {
        let column = key.indexed().filter(|own| own.indexing.place == IndexPlace::Leading && !own.ty.is_textual())?;
        (*column.ty != key.arg.ty && key.arg.bare() == *column.sql).then(|| column.sql.clone())
    }

    /// A short value to match in place of one of a join's `keys`, if that is too long for the index that the database
    /// builds on a subquery.
    pub fn digest(&self, key: &Arg, keys: usize) -> Option<Arg> {
        let sql = self.rules.indexes()?.digest(key, keys)?;
        // Any type would do that is short, and is compared as it is.
        Some(Arg { sql, ty: Type::Uuid, literal: None, nullable: key.nullable })
    }

    fn sought(&self, key: &Key, value: &Key, search: Search) -> Option<Sought> {
        self.rules.indexes()?.sought(self, key.indexed()?, value, search)
    }

    fn among(&self, key: &Key, column: IndexedColumn<'_>, values: &[Key]) -> Option<Seek> {
        let (mut list, mut ranges, mut is_exact, mut is_needed) = (Vec::new(), Vec::new(), true, false);
        for value in values.iter().filter(|value| !value.arg.sql.is_null_literal()) {
            let sought = self.sought(key, value, Search::Equal)?;
            is_needed |= !matches!(sought, Sought::Unchanged);
            is_exact &= matches!(sought, Sought::Exact(_));
            match sought {
                Sought::Unchanged => list.push(value.arg.bare()),
                // One collation holds for the whole list.
                Sought::Exact(value) if !list.is_empty() => list.push(value.without_collation()),
                Sought::Exact(value) | Sought::Wider(value) => list.push(value),
                range => ranges.extend(compared(column, "=", range).map(|seek| seek.condition)),
            }
        }
        let list = (!list.is_empty()).then(|| Expr::compare(column.sql.clone(), "IN", Expr::list(list)));
        (is_needed && ranges.len() <= MOST_RANGES)
            .then(|| Seek { condition: Expr::any(list.into_iter().chain(ranges)), is_exact })
    }

    /// Bounds around the texts from `low` to those that start with `high`.
    fn bounded(&self, column: IndexedColumn<'_>, low: Option<&str>, high: Option<&str>) -> Option<Expr> {
        let indexes = self.rules.indexes().filter(|_| column.ty.is_text())?;
        let bound = |(text, operator): (Option<String>, &'static str)| {
            let literal = self.literal_arg(&crate::Value::Text(text?.into()), &Type::Text).ok()?;
            Some(Expr::compare(column.sql.clone(), operator, indexes.text_bound(column, literal)))
        };
        let bounds = indexes.text_order(column)?.bounds(low, high);
        let bounds: Vec<_> = bounds.into_iter().zip([">=", "<"]).filter_map(bound).collect();
        (!bounds.is_empty()).then(|| Expr::all(bounds))
    }
}

fn compared(column: IndexedColumn<'_>, operator: &'static str, sought: Sought) -> Option<Seek> {
    let is_exact = matches!(sought, Sought::Exact(_));
    let condition = match sought {
        Sought::Unchanged => return None,
        Sought::Exact(value) | Sought::Wider(value) => Expr::compare(column.sql.clone(), operator, value),
        Sought::Between(low, high) => sql!("$1 BETWEEN $2 AND $3", column.sql, low, high),
    };
    Some(Seek { condition, is_exact })
}
