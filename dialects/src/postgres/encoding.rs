//! Text in a database whose encoding is not UTF-8. The server converts what it sends and receives, but it orders,
//! hashes and sometimes counts by its own bytes.

use super::CODE_POINTS;
use crate::dialect::call::{Aggregation, Call};
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::standard::integers::widened;
use crate::sql::{ColumnDef, Expr, sql};
use crate::{AggregateFunction, Arg, Dialect, Encoding, Function, Type};

pub(super) fn utf8_bytes(text: &Arg) -> Expr {
    sql!("convert_to($1, 'UTF8')", text)
}

/// `None` where the encoding makes no difference.
pub(super) fn call(c: &Call<'_>) -> Option<Spelled> {
    use Function::*;
    let encoding = c.dialect.capabilities.encoding;
    let reorders = || !encoding.orders_by_code_point() && c.ty().is_textual();
    let bytes = || c.args.iter().map(utf8_bytes).collect::<Vec<_>>();
    Some(match (encoding, c.function) {
        (Encoding::Utf8, _) => return None,
        (_, Upper | Lower | Initcap | ILike | RegexMatch | RegexReplace | RegexSubstr) => {
            refuse("this database lacks the collation C.utf8, which knows the case and class of every letter")
        }
        (Encoding::Utf8WithoutCase, _) => return None,
        (_, Ascii | Chr) => refuse("this database is not in UTF-8, so it numbers characters otherwise"),
        (_, Cast | TryCast) if c.ty().is_textual() && *c.result == Type::Binary => {
            refuse("this database is not in UTF-8, so its text has other bytes")
        }
        (_, ToNumber) => refuse("this database is not in UTF-8, so it passes over other bytes"),
        (_, Md5) if c.ty().is_textual() => Ok(Expr::call("md5", bytes())),
        (_, Lt | LtEq | Gt | GtEq) if reorders() => {
            Ok(Expr::compare(utf8_bytes(&c.args[0]), c.function.name(), utf8_bytes(&c.args[1])))
        }
        (_, Greatest | Least) if reorders() => {
            Ok(sql!("convert_from($1, 'UTF8')", Expr::call(c.function.name(), bytes())))
        }
        (Encoding::SqlAscii, Length) if c.ty().is_textual() => {
            Ok(widened(sql!("length($1, 'UTF8')", utf8_bytes(&c.args[0])), c.result))
        }
        (Encoding::SqlAscii, _) if counts_characters(c) => {
            refuse("this database is in SQL_ASCII, so it takes each byte for a character")
        }
        _ => return None,
    })
}

fn counts_characters(c: &Call<'_>) -> bool {
    use Function::*;
    let is_ascii = |arg: &Arg| arg.text().is_some_and(str::is_ascii);
    match c.function {
        Substr | Left | Right | Lpad | Rpad | Position | Reverse => true,
        Trim(_) | Translate => !c.args[1..].iter().all(is_ascii),
        Like => c.args[1].text().is_none_or(|pattern| pattern.contains('_')),
        Cast | TryCast => c.ty().is_textual() && c.result.max_length().is_some(),
        _ => false,
    }
}

/// `None` where the encoding makes no difference.
pub(super) fn aggregate(a: &Aggregation<'_>) -> Option<Spelled> {
    if a.dialect.capabilities.encoding.orders_by_code_point() || !a.args.first()?.ty.is_textual() {
        return None;
    }
    match a.function {
        AggregateFunction::Min | AggregateFunction::Max => {
            let digits = sql!("encode($1, 'hex')", utf8_bytes(&a.args[0])).collate(CODE_POINTS);
            Some(Ok(sql!("convert_from(decode($1, 'hex'), 'UTF8')", a.of(a.function.name(), digits))))
        }
        AggregateFunction::StringAgg if a.distinct => {
            Some(refuse("this database is not in UTF-8, so it orders distinct texts otherwise"))
        }
        _ => None,
    }
}

/// The columns of a new table, without the lengths that the database would take for counts of bytes.
pub(super) fn columns(dialect: &Dialect, columns: &[ColumnDef]) -> Vec<ColumnDef> {
    let counts_bytes = dialect.capabilities.encoding == Encoding::SqlAscii;
    let column = |own: &ColumnDef| match own.ty.max_length() {
        Some(_) if counts_bytes => ColumnDef { ty: Type::Text, ..own.clone() },
        _ => own.clone(),
    };
    columns.iter().map(column).collect()
}
