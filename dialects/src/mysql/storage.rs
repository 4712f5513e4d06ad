//! How MySQL and MariaDB columns are read, and how they change stored values.

use super::Flavor;
use super::members::Members;
use crate::dialect::rules::{NativeType, Rules};
use crate::sql::{Expr, Wrapper, sql};
use crate::{Arg, Capacity, Storage, Type};

/// The placeholder native type of a `sql` step's column, of which only the portable type is known.
pub(super) const UNKNOWN: &str = "unknown";
/// The places that a `numeric` has in work tables and casts.
const NUMERIC_PLACES: i64 = 30;

/// A column type such as `double(8,2) unsigned`, in parts.
pub(super) struct Declared {
    pub name: String,
    sizes: Vec<i64>,
    unsigned: bool,
}

impl Declared {
    pub fn of(native: NativeType<'_>) -> Self {
        let text = native.name.unwrap_or_default().to_ascii_lowercase();
        let sizes = text.split(['(', ')']).nth(1).unwrap_or_default().split(',');
        Self {
            name: text.split(['(', ' ']).next().unwrap_or_default().to_owned(),
            sizes: sizes.filter_map(|size| size.parse::<u16>().ok()).map(i64::from).collect(),
            unsigned: text.contains(" unsigned"),
        }
    }

    pub fn parts(&self) -> (&str, &[i64]) {
        (&self.name, &self.sizes)
    }

    pub fn has_members(&self) -> bool {
        matches!(self.name.as_str(), "enum" | "set")
    }

    fn is_byte_string(&self) -> bool {
        self.name.is_empty() || self.name.ends_with("binary") || self.name.ends_with("blob")
    }
}

/// A `tinyint(1)` stays as it is, so that a code such as 7 in it is copied whole.
pub(super) fn read_column(flavor: Flavor, column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    let declared = Declared::of(native);
    let decoded = |full: Expr| column.clone().wrapped(Wrapper::Decoding, full);
    let cast = |name: &str| decoded(column.clone().cast(name));
    match (ty, declared.parts()) {
        (Type::Boolean, ("bit", _)) => decoded(sql!("$1 <> 0", column)),
        (Type::Boolean, (UNKNOWN, _)) => cast("signed"),
        (_, (name, _)) if ty.is_integer() && (declared.unsigned || matches!(name, "bit" | "year" | UNKNOWN)) => {
            cast("signed")
        }
        // Arithmetic and comparisons would keep to the column's places.
        (Type::Real, (UNKNOWN, _) | (_, [_, _])) => cast("float"),
        (Type::Double, (_, &[digits, places])) => decoded(as_shown(column.clone(), digits, places)),
        (Type::Double, (UNKNOWN, _)) => cast("double"),
        (Type::Numeric, (_, sizes)) => {
            // The zeros of ZEROFILL would be part of its text.
            let value = if declared.unsigned { sql!("$1 + 0", column) } else { column };
            if sizes.get(1).is_none_or(|places| *places <= NUMERIC_PLACES) {
                return value;
            }
            let failure = flavor.fail(flavor.text("a work table would round this number; try --pushdown off"), ty);
            let checked = sql!("CASE WHEN $1 <> round($1, $2) THEN $3 ELSE $1 END", value, NUMERIC_PLACES, failure);
            value.wrapped(Wrapper::Decoding, checked)
        }
        // Bits would be copied as the digits of their number, and vectors cannot be compared.
        (Type::Binary, _) if !declared.is_byte_string() => cast("binary"),
        (Type::Json | Type::Uuid | Type::Other(_), _) => cast("char"),
        _ if !ty.is_text() => column,
        // These sort by their position in the type.
        (_, ("enum" | "set" | UNKNOWN, _)) => cast("char"),
        _ => match native.collation {
            Some(collation) if !collation.starts_with("utf8mb4") => cast("char"),
            Some(collation) if collation != flavor.exact_collation() => flavor.exact(column),
            _ => column,
        },
    }
}

/// A `double(8,2)` keeps 1.14 as 1.1400000000000001, which it shows and compares as 1.14.
fn as_shown(value: Expr, digits: i64, places: i64) -> Expr {
    if digits > 65 { value.cast("double") } else { value.cast(&format!("decimal(65,{places})")).cast("double") }
}

/// Longer values raise no error: MariaDB keeps their length modulo the capacity, and MySQL drops trailing spaces.
pub(super) fn capacity(native: NativeType<'_>) -> Option<Capacity> {
    let most = match Declared::of(native).parts() {
        ("char" | "varchar", [0]) => 0,
        ("tinytext" | "tinyblob", _) => 255,
        ("text" | "blob", _) => 65_535,
        ("mediumtext" | "mediumblob", _) => 16_777_215,
        _ => return None,
    };
    // Other character sets use at least a byte per character, and the server rejects text that it cannot fully convert.
    let counts_utf8 = native.collation.is_none_or(|collation| collation.starts_with("utf8"));
    Some(if counts_utf8 { Capacity::Bytes(most) } else { Capacity::Characters(most) })
}

pub(super) fn exceeds(value: &Expr, capacity: Capacity) -> Expr {
    let value = value.clone().without_collation();
    match capacity {
        Capacity::Bytes(most) => sql!("length($1) > $2", value, i64::from(most)),
        Capacity::Characters(most) => sql!("char_length($1) > $2", value, i64::from(most)),
    }
}

pub(super) fn storage(flavor: Flavor, from: &Type, ty: &Type, native: NativeType<'_>) -> Storage {
    match (ty, Declared::of(native).parts()) {
        (Type::Binary, ("bit", [_])) if from.is_integer() => Storage::Parses,
        (Type::Binary, ("bit" | "binary", [_])) => Storage::Respells,
        (Type::Text, ("enum" | "set", _)) | (Type::SmallInt, ("year", _)) => Storage::Respells,
        (Type::Time, ("time", [] | [..=5])) => Storage::Respells,
        // MySQL neither rounds nor checks a value that it copies from a column of the same width.
        (Type::Real | Type::Double, (_, [_, _])) if flavor == Flavor::Mysql => Storage::Cuts,
        (Type::Real | Type::Double, (_, [_, _])) => Storage::Respells,
        (Type::Numeric, ("decimal", &[_, places])) if places < NUMERIC_PLACES => Storage::Respells,
        (Type::Json, ("json", _)) if flavor == Flavor::Mysql => Storage::Respells,
        (Type::Other(_), ("inet4" | "inet6", _)) => Storage::Respells,
        _ => Storage::Plain,
    }
}

pub(super) fn store(
    flavor: Flavor,
    value: &Arg,
    ty: &Type,
    native: NativeType<'_>,
    misfit: &dyn Fn(&str) -> Expr,
) -> Expr {
    let (given, zero) = (value.sql.clone(), Expr::word("X'00'"));
    let or_else = |stored: Expr, problem: &str| {
        sql!("coalesce($1, CASE WHEN $2 IS NOT NULL THEN $3 END)", stored, given, misfit(problem))
    };
    // A value that is too long stays as it is, for the server to refuse.
    match Declared::of(native).parts() {
        ("bit", &[bits]) if value.ty.is_text() => {
            let most = Expr::word(u64::MAX >> (64 - bits.clamp(1, 64)));
            let bytes = sql!("unhex(lpad(conv($1, 10, 16), $2, '0'))", given, (bits + 7) / 8 * 2);
            let fitting = sql!("CASE WHEN CAST($1 AS decimal(20)) BETWEEN 0 AND $2 THEN $3 END", given, most, bytes);
            or_else(fitting, "out of range")
        }
        ("bit", &[bits]) => {
            let significant = sql!("trim(LEADING $2 FROM $1)", given, zero);
            sql!("CASE WHEN length($1) < $2 THEN lpad($1, $2, $3) ELSE $1 END", significant, (bits + 7) / 8, zero)
        }
        ("binary", &[length]) => {
            sql!("CASE WHEN length($1) < $2 THEN rpad($1, $2, $3) ELSE $1 END", given, length, zero)
        }
        ("enum" | "set", _) => {
            let members = Members::of(flavor, native);
            let stored = members.stored(&given);
            if members.are_known() {
                or_else(stored, "an unknown value")
            } else {
                sql!("coalesce($1, $2)", stored, given)
            }
        }
        ("year", [2]) => {
            let two_digits = "CASE WHEN $1 BETWEEN 0 AND 99 OR $1 BETWEEN 1970 AND 2069 THEN $1 % 100 END";
            or_else(sql!(two_digits, given), "out of range")
        }
        ("year", _) => {
            sql!("$1 + CASE WHEN $1 BETWEEN 1 AND 69 THEN 2000 WHEN $1 BETWEEN 70 AND 99 THEN 1900 ELSE 0 END", given)
        }
        ("time", places) => given.clone().cast(&format!("time({})", places.first().unwrap_or(&0))).cast("time(6)"),
        ("float" | "double", &[digits, places]) => {
            // The servers round the fraction by itself, and a tie to the even digit.
            let (wide, power) = (given.clone().cast("double"), |exponent: i64| Expr::word(format!("1e{exponent}")));
            let rounded = sql!("floor($1) + round(($1 - floor($1)) * $2) / $2", wide, power(places));
            let stored = match ty {
                Type::Real => rounded.clone().cast("float"),
                _ => as_shown(rounded.clone(), digits, places),
            };
            let overflows = sql!("abs($1) >= $2", rounded, power(digits - places));
            Expr::case(vec![(overflows, misfit("out of range"))], Some(stored))
        }
        ("decimal", &[_, places]) => sql!("round($1, $2)", given, places),
        ("json", _) => given.clone().cast("json").cast("char"),
        (name @ ("inet4" | "inet6"), _) => or_else(given.clone().cast(name).cast("char"), "an invalid address"),
        _ => given.clone(),
    }
}
