//! Reads values in the formats that other programs write to SQLite. The connector accepts the same formats.

use super::{UTF8, numbers};
use crate::Type;
use crate::dialect::rules::Rules;
use crate::sql::{Expr, sql};

/// Converts any stored value to the form used in expressions, or to NULL if it is invalid for the type.
pub(super) fn read(column: &Expr, ty: &Type, utf16: bool) -> Expr {
    let number = column.clone().cast("numeric");
    // The comparison converts text to a number only if the whole text is numeric.
    let if_number = |value: Expr| sql!("CASE WHEN $1 = $2 THEN $3 END", number, column, value);
    // A cast between text and bytes goes by the file's encoding.
    let as_text =
        if utf16 { sql!("CASE WHEN typeof($1) <> 'blob' THEN $2 END", column, text(column)) } else { text(column) };
    match ty {
        Type::Text | Type::Varchar(_) | Type::Json => as_text,
        Type::Char(_) => sql!("rtrim($1)", as_text),
        Type::Other(_) => sql!("CASE WHEN typeof($1) = 'blob' THEN $1 ELSE $2 END", column, text(column)),
        Type::Binary if utf16 => sql!("CASE WHEN typeof($1) = 'blob' THEN $1 END", column),
        Type::Binary => sql!("CASE WHEN typeof($1) IN ('blob', 'text') THEN CAST($1 AS blob) END", column),
        Type::Boolean => sql!(
            "CASE WHEN typeof($1) = 'blob' THEN NULL WHEN lower($1) IN ('1', '1.0', 't', 'true', 'y', 'yes', 'on') THEN 1 \
             WHEN lower($1) IN ('0', '0.0', 'f', 'false', 'n', 'no', 'off') THEN 0 END",
            column
        ),
        Type::SmallInt | Type::Int | Type::BigInt => {
            sql!("CASE WHEN $1 = $2 THEN $1 END", number.clone().cast("integer"), column)
        }
        Type::Real | Type::Double => sql!(
            "CASE WHEN $1 = $2 THEN CAST($2 AS real) WHEN lower($2) IN ('inf', 'infinity') THEN 9e999 \
             WHEN lower($2) IN ('-inf', '-infinity') THEN -9e999 END",
            number,
            column
        ),
        Type::Numeric => if_number(sql!("nullif(nullif($1, 9e999), -9e999)", number)),
        Type::Decimal { scale, .. } => if_number(numbers::rounded_units(&number, *scale)),
        Type::Date => date(column),
        Type::Time => sql!(
            "CASE WHEN $1 = '24:00:00' THEN $1 WHEN typeof($1) = 'text' AND $1 GLOB '[0-9]*' THEN substr($2, 12) END",
            column,
            timestamp(&sql!("'2000-01-01 ' || $1", column), 6)
        ),
        Type::Timestamp(places) | Type::TimestampTz(places) => timestamp(column, *places),
        Type::Uuid => uuid(column),
    }
}

/// A value as text. A float gets the fewest digits that round-trip, since CAST's digits vary by SQLite version.
pub(super) fn text(value: &Expr) -> Expr {
    let digits = |count: u8| sql!(format!("printf('%!.{count}g', $1)"), value);
    let shortest = sql!(
        "CASE WHEN CAST($2 AS real) = $1 AND abs($1) NOT BETWEEN 1e15 AND 1e16 THEN $2 \
         WHEN CAST($3 AS real) = $1 THEN $3 ELSE $4 END",
        value,
        digits(15),
        digits(16),
        digits(17)
    );
    sql!(
        "CASE typeof($1) WHEN 'real' THEN replace(replace(replace(lower($2), '.0e', 'e'), 'e+', 'e'), 'e-0', 'e-') \
         ELSE CAST($1 AS text) END",
        value,
        shortest
    )
}

/// Whether `zone`, with its colon removed, is a valid time zone. Go appends the zone's name to the offset.
fn is_zone(zone: &Expr) -> Expr {
    sql!("$1 IN ('', 'Z', 'UTC') OR $1 GLOB '[-+][01][0-9]' OR $1 || ' ' GLOB '[-+][01][0-9][0-5][0-9] *'", zone)
}

/// Reads a date, or its midnight in any zone.
fn date(value: &Expr) -> Expr {
    let zone = sql!("replace(ltrim(substr($1, 11), ' T0:.'), ':', '')", value);
    let day = sql!("substr($1, 1, 10)", value);
    sql!("CASE WHEN $1 = date($1, '+0 days') AND $2 THEN $1 END", day, is_zone(&zone))
}

/// Reads a date with an optional time, fraction and zone, as UTC. SQLite's functions would accept 30 February, and keep
/// only milliseconds.
fn timestamp(value: &Expr, places: u8) -> Expr {
    let (local, tail) = (sql!("rtrim(substr($1, 1, 19), 'Z')", value), sql!("substr($1, 20)", value));
    let zone = sql!("replace(trim(ltrim($1, '.0123456789')), ':', '')", tail);
    let is_valid = sql!(
        "$1 GLOB '[0-9]???-*' AND instr(datetime($2, '+0 days'), $2) = 1 \
         AND $3 NOT GLOB '[0-9]*' AND $3 NOT GLOB '?*.*' AND $4",
        value,
        sql!("replace(replace($1, 'T', ' '), ' 24:00:00', '')", local),
        tail,
        is_zone(&zone)
    );
    let (second, step) = (10i64.pow(places.into()), 10i64.pow((6 - places).into()));
    let fraction = sql!("CAST('0' || substr($1, 20, $2) AS real)", value, i64::from(places) + 2);
    let units = sql!("CAST($1 * $2 + 5.5 AS integer) / 10", fraction, second * 10);
    let offset = sql!("$1 / 100 * 3600 + $1 % 100 * 60", sql!("CAST(substr($1 || '00', 1, 5) AS integer)", zone));
    let in_utc = sql!(
        "datetime($1, ($2 / $3 - $4) || ' seconds') || replace(printf('.%06d', $2 % $3 * $5), '.000000', '')",
        local,
        units,
        second,
        offset,
        step
    );
    // .NET's last instant stands for "never" in many tables, and would round into the year 10000.
    let last = format!("9999-12-31 23:59:59.{:06}", 1_000_000 - step);
    sql!(
        "CASE WHEN typeof($1) <> 'text' THEN NULL WHEN $2 = datetime($2, '+0 days') THEN $2 \
         WHEN $2 = '9999-12-31 23:59:59.9999999' THEN $3 WHEN $4 THEN $5 END",
        value,
        sql!("replace(rtrim($1, 'Z'), 'T', ' ')", value),
        UTF8.text(last.trim_end_matches(".000000")),
        is_valid,
        in_utc
    )
}

fn uuid(value: &Expr) -> Expr {
    let digits = sql!(
        "lower(CASE WHEN typeof($1) = 'blob' AND length($1) = 16 THEN hex($1) \
         ELSE replace(trim(replace($1, 'urn:uuid:', ''), '{}'), '-', '') END)",
        value
    );
    sql!(
        "CASE WHEN length($1) = 32 AND $1 NOT GLOB '*[^0-9a-f]*' \
         THEN printf('%.8s-%.4s-%.4s-%.4s-%s', $1, substr($1, 9), substr($1, 13), substr($1, 17), substr($1, 21)) END",
        digits
    )
}
