//! Dates and times are ISO text. SQLite's own functions keep milliseconds and round the rest, even into the next day,
//! so they are given whole seconds only.

use super::{UTF8, numbers};
use crate::dialect::call::Call;
use crate::dialect::date_format::{self, Field, Part};
use crate::dialect::operand::Spelled;
use crate::dialect::rules::Rules;
use crate::sql::{Expr, Precedence, Wrapper, sql};
use crate::{Arg, DatePart, Function, Type};

const OUT_OF_RANGE: &str = "a date is outside the years 1 to 9999; try --pushdown off";

pub(super) fn call(c: &Call<'_>) -> Spelled {
    use Function::*;
    let value = &c.args[0];
    let with_time = |date: Expr| if value.ty == Type::Date { date } else { sql!("$1 || substr($2, 11)", date, value) };
    let in_range = |later: Expr| {
        let goes_forward = c.args[1].integer().is_some_and(|count| count >= 0);
        let known = if goes_forward { later.clone() } else { sql!("nullif(max($1, '0001'), '0001')", later) };
        later.wrapped(Wrapper::CalendarCheck, c.null_fails(known, OUT_OF_RANGE))
    };
    match c.function {
        AddDays => Ok(in_range(with_time(sql!("date($1, $2)", day(value), modifier(&c.args[1], "days"))))),
        AddMonths => {
            let first = sql!("date($1, 'start of month', $2)", day(value), modifier(&c.args[1], "months"));
            let same_day = sql!("date($1, (substr($2, 9, 2) - 1) || ' days')", first, value);
            let last = sql!("coalesce(date($1, '+1 month', '-1 day'), '9999-12-31')", first);
            Ok(in_range(with_time(sql!("min($1, $2)", same_day, last))))
        }
        AddMicroseconds => {
            let later = match c.args[1].integer().filter(|count| count % 1_000_000 == 0) {
                Some(count) => c.spell(&format!(
                    "datetime(substr($1, 1, 19), '{:+} seconds') || substr($1, 20)",
                    count / 1_000_000
                ))?,
                None => from_microseconds(&sql!("$1 + $2", microseconds(value), c.args[1])),
            };
            Ok(in_range(later))
        }
        DaysBetween => c.spell("CAST(julianday($1) - julianday($2) AS integer)"),
        MicrosecondsBetween => Ok(sql!("$1 - $2", microseconds(value), microseconds(&c.args[1]))),
        Extract(part) => Ok(extract(value, part)),
        DateTrunc(part) => truncate(c, part),
        MakeDate => {
            let text = c.spell("printf('%04d-%02d-%02d', $1, $2, $3)")?;
            let date = sql!("CASE WHEN $2 > 0 AND date($1, '+0 days') = $1 THEN $1 END", text, c.args[0]);
            Ok(c.in_common_year(c.null_fails(date, "there is no such date"), OUT_OF_RANGE))
        }
        ToChar => to_char(c),
        _ => c.in_utc("datetime('now')"),
    }
}

fn day(value: &Arg) -> Expr {
    if value.ty == Type::Date { value.sql.clone() } else { sql!("substr($1, 1, 10)", value) }
}

fn modifier(count: &Arg, unit: &str) -> Expr {
    match count.integer() {
        Some(count) => UTF8.text(&format!("{count:+} {unit}")),
        None => sql!(format!("$1 || ' {unit}'"), count),
    }
}

/// Since 1970, or since midnight.
fn microseconds(value: &Arg) -> Expr {
    match value.ty {
        Type::Date => sql!("unixepoch($1) * 1000000", value),
        Type::Time => {
            sql!("unixepoch('1970-01-01 ' || substr($1, 1, 8)) * 1000000 + CAST(substr($1, 10) AS integer)", value)
        }
        _ => sql!("unixepoch(substr($1, 1, 19)) * 1000000 + CAST(substr($1, 21) AS integer)", value),
    }
}

fn from_microseconds(count: &Expr) -> Expr {
    let fraction = sql!("($1 % 1000000 + 1000000) % 1000000", count);
    sql!("datetime(($1 - $2) / 1000000, 'unixepoch') || replace(printf('.%06d', $2), '.000000', '')", count, fraction)
}

/// A timestamp rounded to some places. As in PostgreSQL, a tie goes away from the year 2000.
pub(super) fn rounded(c: &Call<'_>, places: u8) -> Spelled {
    const YEAR_2000: i64 = 946_684_800_000_000;
    let rounded = if places == 0 {
        c.spell("datetime(substr($1, 1, 19), (CAST(substr($1, 21) AS integer) + ($1 >= '2000-01-01') > 500000) || ' seconds')")?
    } else {
        let step = numbers::power_of_ten(6 - places)?;
        let steps = numbers::rounded_down_by(&sql!("$1 - $2", microseconds(&c.args[0]), YEAR_2000), step);
        from_microseconds(&sql!("$1 * $2 + $3", steps, step, YEAR_2000))
    };
    Ok(c.null_fails(rounded, OUT_OF_RANGE))
}

fn extract(value: &Arg, part: DatePart) -> Expr {
    let digits = |start: i64, count: i64| sql!("CAST(substr($1, $2, $3) AS integer)", value, start, count);
    let of_day = |code: &str| sql!(format!("CAST(strftime('{code}', $1) AS integer)"), day(value));
    // An ISO week belongs to the year of its Thursday.
    let of_thursday =
        |code: &str| sql!(format!("CAST(strftime('{code}', $1, '-3 days', 'weekday 4') AS integer)"), day(value));
    let clock = if value.ty == Type::Time { 0 } else { 11 };
    match part {
        DatePart::Year => digits(1, 4),
        DatePart::IsoYear => of_thursday("%Y"),
        DatePart::Quarter => sql!("($1 + 2) / 3", digits(6, 2)),
        DatePart::Month => digits(6, 2),
        DatePart::Week => sql!("($1 + 6) / 7", of_thursday("%j")),
        DatePart::Day => digits(9, 2),
        DatePart::DayOfWeek => of_day("%w"),
        DatePart::IsoDayOfWeek => sql!("($1 + 6) % 7 + 1", of_day("%w")),
        DatePart::DayOfYear => of_day("%j"),
        DatePart::Hour => digits(clock + 1, 2),
        DatePart::Minute => digits(clock + 4, 2),
        DatePart::Second => sql!("$1 * 1000000 + $2", digits(clock + 7, 2), digits(clock + 10, 6)),
        DatePart::Epoch => microseconds(value),
    }
}

fn truncate(c: &Call<'_>, part: DatePart) -> Spelled {
    match part {
        DatePart::Year => c.spell("substr($1, 1, 4) || '-01-01 00:00:00'"),
        DatePart::Quarter => {
            c.spell("datetime(substr($1, 1, 4) || '-01-01', ((substr($1, 6, 2) - 1) / 3 * 3) || ' months')")
        }
        DatePart::Month => c.spell("substr($1, 1, 7) || '-01 00:00:00'"),
        DatePart::Week => c.spell("datetime(substr($1, 1, 10), '-6 days', 'weekday 1')"),
        DatePart::Day => c.spell("substr($1, 1, 10) || ' 00:00:00'"),
        DatePart::Hour => c.spell("substr($1, 1, 13) || ':00:00'"),
        DatePart::Minute => c.spell("substr($1, 1, 16) || ':00'"),
        DatePart::Second => c.spell("substr($1, 1, 19)"),
        _ => c.unknown(),
    }
}

fn strftime_code(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Year => "%Y",
        Field::Month => "%m",
        Field::DayOfYear => "%j",
        Field::Day => "%d",
        Field::Hour24 => "%H",
        Field::Minute => "%M",
        Field::Second => "%S",
        _ => return None,
    })
}

fn to_char(c: &Call<'_>) -> Spelled {
    let (value, format) = (&c.args[0], c.args[1].text().unwrap_or_default());
    let Some(parts) = date_format::parse(format).filter(|_| value.ty != Type::Time) else {
        return date_format::refusal(c.dialect, format);
    };
    let seconds = if value.ty == Type::Date { value.sql.clone() } else { sql!("substr($1, 1, 19)", value) };
    let has_code = |part: &Part| !matches!(part, Part::Field(field) if strftime_code(*field).is_none());
    let pieces = parts.chunk_by(|a, b| has_code(a) && has_code(b)).map(|run| match run {
        [Part::Field(field)] if !has_code(&run[0]) => sql!(other_field(*field), value),
        _ => {
            let codes = date_format::with_codes(run, strftime_code, date_format::percents_doubled).unwrap_or_default();
            sql!("strftime($1, $2)", UTF8.text(&codes), seconds)
        }
    });
    Ok(Expr::chain("||", Precedence::Concat, pieces).expect("a format has a part"))
}

/// A template for a field that `strftime` lacks.
fn other_field(field: Field) -> &'static str {
    match field {
        Field::YearOfCentury => "substr($1, 3, 2)",
        Field::Quarter => "CAST((substr($1, 6, 2) + 2) / 3 AS text)",
        Field::MonthAbbreviation => "substr('JanFebMarAprMayJunJulAugSepOctNovDec', substr($1, 6, 2) * 3 - 2, 3)",
        Field::Hour12 => "substr(101 + (substr($1, 12, 2) + 11) % 12, 2)",
        Field::Meridiem => "substr('AMPM', substr($1, 12, 2) / 12 * 2 + 1, 2)",
        Field::Millisecond => "substr(substr($1, 21) || '000', 1, 3)",
        _ => "substr(substr($1, 21) || '000000', 1, 6)",
    }
}
