//! Fits a new table's row within the servers' limits, which count each `varchar` at its longest.

use std::cmp::Reverse;

use super::Flavor;
use crate::Type;
use crate::sql::ColumnDef;

const ROW_BYTES: u32 = 65_535;
/// What InnoDB lets a row keep in its page, less the row's header and hidden columns.
const PAGE_BYTES: u32 = 8_090;
/// InnoDB can move a longer value out of the page.
const ALWAYS_IN_PAGE: u32 = 255;

/// Turns as few columns as it can into `longtext`, the widest first. Indexed ones stay as they are.
pub(super) fn fit(flavor: Flavor, columns: &mut [ColumnDef], indexed: &[usize]) {
    let reference = if flavor == Flavor::Mariadb { 22 } else { 41 };
    let in_row = |ty: &Type| most_bytes(ty).map_or(12, |bytes| bytes + length_bytes(ty, bytes));
    let in_page = |ty: &Type| {
        most_bytes(ty)
            .filter(|bytes| *bytes <= ALWAYS_IN_PAGE)
            .map_or(reference, |bytes| bytes + length_bytes(ty, bytes))
    };
    shrink(columns, indexed, ROW_BYTES, in_row);
    shrink(columns, indexed, PAGE_BYTES, in_page);
}

fn shrink(columns: &mut [ColumnDef], indexed: &[usize], limit: u32, size: impl Fn(&Type) -> u32) {
    let null_flags = columns.len().div_ceil(8) as u32;
    let mut total = null_flags + columns.iter().map(|column| size(&column.ty)).sum::<u32>();
    let is_free = |position: &usize| columns[*position].ty.max_length().is_some() && !indexed.contains(position);
    let mut free: Vec<_> = (0..columns.len()).filter(is_free).collect();
    free.sort_by_key(|position| Reverse((size(&columns[*position].ty), *position)));
    for position in free {
        let saved = size(&columns[position].ty).saturating_sub(size(&Type::Text));
        if total <= limit || saved == 0 {
            return;
        }
        total -= saved;
        columns[position].ty = Type::Text;
    }
}

/// `None` for a type that is kept as `longtext` or `longblob`.
pub(super) fn most_bytes(ty: &Type) -> Option<u32> {
    Some(match ty {
        Type::Varchar(length @ ..16_384) | Type::Char(length @ ..16_384) => 4 * length,
        Type::Varchar(_) | Type::Char(_) | Type::Text | Type::Json | Type::Other(_) | Type::Binary => return None,
        Type::Uuid => 4 * 36,
        Type::Decimal { precision, .. } => u32::from(*precision) / 2 + 2,
        Type::Numeric => 30,
        Type::Boolean => 1,
        Type::SmallInt => 2,
        Type::Date => 3,
        Type::Int | Type::Real => 4,
        Type::Time => 6,
        Type::BigInt | Type::Double | Type::Timestamp(_) | Type::TimestampTz(_) => 8,
    })
}

fn length_bytes(ty: &Type, bytes: u32) -> u32 {
    match ty.is_text() || *ty == Type::Uuid {
        true => 1 + u32::from(bytes > 255),
        false => 0,
    }
}
