//! What SQLite's indexes can find. The values of an indexed column are regular, since a check has made sure of it.

use super::affinity::Affinity;
use super::{Sqlite, numbers, storage};
use crate::dialect::operand::Spelled;
use crate::dialect::rules::cannot_ship;
use crate::dialect::seeks::{IndexedColumn, Indexes, Key, Search, Sought};
use crate::dialect::text_order::TextOrder;
use crate::sql::{Expr, Item, Node, Select, Source, sql};
use crate::{Arg, Dialect, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Collation {
    Binary,
    Nocase,
    Rtrim,
}

impl Collation {
    /// `None` for an application's own, which this connection lacks.
    fn of(column: IndexedColumn<'_>) -> Option<Self> {
        match column.native.collation.map(str::to_ascii_lowercase).as_deref() {
            None => Some(Self::Binary),
            Some("nocase") => Some(Self::Nocase),
            Some("rtrim") => Some(Self::Rtrim),
            Some(_) => None,
        }
    }

    /// A literal takes the column's collation by itself.
    fn applied_to(self, value: &Arg) -> Expr {
        match self {
            Self::Nocase if value.literal.is_none() => value.sql.clone().collate("NOCASE"),
            Self::Rtrim if value.literal.is_none() => value.sql.clone().collate("RTRIM"),
            _ => value.sql.clone(),
        }
    }
}

impl Indexes for Sqlite {
    fn sought(&self, _: &Dialect, column: IndexedColumn<'_>, value: &Key, search: Search) -> Option<Sought> {
        let collation = Collation::of(column)?;
        let value = collation.applied_to(&value.arg);
        let holds_numbers = storage::holds_text_as_numbers(column.ty, column.native);
        Some(match column.ty {
            Type::Decimal { precision, scale } => Sought::Wider(numbers::as_stored(value, *precision, *scale)?),
            ty if collation == Collation::Binary && !holds_numbers && !matches!(ty, Type::Char(_)) => Sought::Unchanged,
            _ if search == Search::Order => return None,
            Type::Char(_) if !is_text(column) => return None,
            // Padding is irregular in a unique key.
            Type::Char(_) if !column.indexing.in_unique_key && collation != Collation::Rtrim => Sought::padded(value),
            _ => Sought::Wider(value),
        })
    }

    fn text_order(&self, column: IndexedColumn<'_>) -> Option<TextOrder> {
        match Collation::of(column).filter(|_| is_text(column))? {
            Collation::Nocase => Some(TextOrder::Folded),
            Collation::Rtrim => Some(TextOrder::Padded),
            Collation::Binary => (matches!(column.ty, Type::Char(_)) && !self.utf16).then_some(TextOrder::Padded),
        }
    }

    fn seeks_poorly_in_or(&self) -> bool {
        true
    }

    /// No index serves an OR that has a COLLATE anywhere.
    fn seek_any(&self, arms: &[Vec<Expr>]) -> Option<Expr> {
        let is_plain = |conjunct: &&Expr| !conjunct.contains(&|node| matches!(node, Node::Collate(..)));
        let plain: Vec<Vec<_>> = arms.iter().map(|arm| arm.iter().filter(is_plain).cloned().collect()).collect();
        (plain != arms && !plain.iter().any(Vec::is_empty)).then(|| Expr::any(plain.into_iter().map(Expr::all)))
    }

    fn null_safe_equality(&self) -> Option<&'static str> {
        Some("IS")
    }
}

fn is_text(column: IndexedColumn<'_>) -> bool {
    column.native.name.is_none_or(|name| Affinity::of(name) == Affinity::Text)
}

pub(super) fn shipped_keys(dialect: &Dialect, columns: &[Key]) -> Spelled {
    let (mut tested, mut items) = (Vec::new(), Vec::new());
    for (position, column) in columns.iter().enumerate() {
        let element = sql!(format!("json_extract(value, '$[{position}]')"));
        let key = match &column.arg.ty {
            Type::Decimal { scale: 0, precision: ..=18 } => element.cast("integer"),
            Type::Decimal { precision: precision @ ..=numbers::STORED_DIGITS, scale } => {
                numbers::scaled(element, *precision, *scale)
            }
            // Bytes come as `\x` and their digits.
            Type::Binary => sql!("unhex(substr($1, 3))", element),
            ty @ (Type::Decimal { .. } | Type::Numeric | Type::Real | Type::Double | Type::Other(_)) => {
                return Err(cannot_ship(ty));
            }
            _ => element,
        };
        let seek = dialect.listed_seek(column, &Arg::new(key.clone(), column.arg.ty.clone()).into());
        let (own, key) = seek.unwrap_or((column.arg.bare(), key));
        tested.push(own);
        items.push(Item::from(key));
    }
    let call = Expr::call("json_each", [Node::Parameter("?1".into()).into()]);
    let keys = Select { items, from: Some(Source::Function { call, alias: "shipped".into() }), ..Select::default() };
    Ok(Expr::in_query(tested, keys))
}
