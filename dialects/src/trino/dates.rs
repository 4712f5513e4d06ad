use super::Trino;
use crate::dialect::call::Call;
use crate::dialect::date_format::{self, Field};
use crate::dialect::operand::Spelled;
use crate::dialect::rules::Rules;
use crate::sql::{Expr, sql};
use crate::{DatePart, Function, Type};

pub(super) fn call(c: &Call<'_>) -> Spelled {
    match c.function {
        Function::AddDays => Ok(within_calendar(c, c.spell("date_add('day', $2, $1)")?)),
        Function::AddMonths => Ok(within_calendar(c, c.spell("date_add('month', $2, $1)")?)),
        Function::AddMicroseconds => match c.args[1].integer() {
            Some(micros) if micros % 1_000_000 == 0 => {
                Ok(within_calendar(c, sql!("date_add('second', $2, $1)", c.args[0], micros / 1_000_000)))
            }
            _ => c.missing("way to add microseconds"),
        },
        Function::DaysBetween => c.spell("date_diff('day', $2, $1)"),
        Function::Extract(part) => extract(c, part),
        Function::DateTrunc(
            part @ (DatePart::Year
            | DatePart::Quarter
            | DatePart::Month
            | DatePart::Week
            | DatePart::Day
            | DatePart::Hour
            | DatePart::Minute
            | DatePart::Second),
        ) => c.spell(&format!("date_trunc('{}', $1)", part.name())),
        Function::ToChar => to_char(c),
        Function::Now => c.spell("CAST(at_timezone(current_timestamp(6), $1) AS timestamp(6))"),
        _ => c.unknown(),
    }
}

/// Trino counts and spells other years in its own way, and cannot write their timestamps to PostgreSQL.
fn within_calendar(c: &Call<'_>, moment: Expr) -> Expr {
    let message = "a date is outside the years 1 to 9999, which Trino computes with; try --pushdown off";
    c.unless(sql!("year($1) NOT BETWEEN 1 AND 9999", moment), message, moment)
}

fn extract(c: &Call<'_>, part: DatePart) -> Spelled {
    c.spell(match part {
        DatePart::Hour | DatePart::Minute if *c.ty() == Type::Date => return c.unknown(),
        DatePart::Year => "year($1)",
        DatePart::IsoYear => "year_of_week($1)",
        DatePart::Quarter => "quarter($1)",
        DatePart::Month => "month($1)",
        DatePart::Week => "week($1)",
        DatePart::Day => "day($1)",
        DatePart::DayOfWeek => "day_of_week($1) % 7",
        DatePart::IsoDayOfWeek => "day_of_week($1)",
        DatePart::DayOfYear => "day_of_year($1)",
        DatePart::Hour => "hour($1)",
        DatePart::Minute => "minute($1)",
        DatePart::Second | DatePart::Epoch => return c.missing("way to extract microseconds"),
    })
}

/// `date_format` rounds to milliseconds first, which may carry into the next day.
fn to_char(c: &Call<'_>) -> Spelled {
    let format = c.args[1].text().unwrap_or_default();
    let code = |field| {
        Some(match field {
            Field::Year => "%Y",
            Field::YearOfCentury => "%y",
            Field::Month => "%m",
            Field::DayOfYear => "%j",
            Field::Day => "%d",
            Field::Hour24 => "%H",
            Field::Hour12 => "%h",
            Field::Minute => "%i",
            Field::Second => "%s",
            // Month names would depend on the session's language.
            _ => return None,
        })
    };
    match date_format::parse(format)
        .and_then(|parts| date_format::with_codes(&parts, code, date_format::percents_doubled))
    {
        Some(codes) if *c.ty() == Type::Date => Ok(sql!("date_format($1, $2)", c.args[0], Trino.text(&codes))),
        Some(codes) => Ok(sql!("date_format(date_trunc('second', $1), $2)", c.args[0], Trino.text(&codes))),
        None => date_format::refusal(c.dialect, format),
    }
}
