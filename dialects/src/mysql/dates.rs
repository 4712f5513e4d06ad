use crate::call::Call;
use crate::date_format::{self, Field};
use crate::operand::{Spelled, refuse};
use crate::sql::sql;
use crate::{DatePart, Function, Type};

pub(super) const OUT_OF_RANGE: &str = "a date is past the year 9999";

pub(super) fn call(c: &Call<'_>) -> Spelled {
    use Function::*;
    let shifted = |unit: &str| Ok(c.null_fails(c.spell(&format!("date_add($1, INTERVAL $2 {unit})"))?, OUT_OF_RANGE));
    match c.function {
        AddDays => shifted("DAY"),
        AddMonths => shifted("MONTH"),
        AddMicroseconds => shifted("MICROSECOND"),
        DaysBetween => c.named("datediff"),
        MicrosecondsBetween => c.spell("timestampdiff(MICROSECOND, $2, $1)"),
        Extract(part) => c.spell(extract(part, c.ty())),
        DateTrunc(part) => truncate(c, part),
        MakeDate => {
            let first = "date_add(DATE '2000-01-01', INTERVAL ($1 - 2000) * 12 + $2 - 1 MONTH)";
            let valid =
                format!("$1 BETWEEN 1 AND 9999 AND $2 BETWEEN 1 AND 12 AND $3 BETWEEN 1 AND day(last_day({first}))");
            let date = c.spell(&format!("CASE WHEN {valid} THEN date_add({first}, INTERVAL $3 - 1 DAY) END"))?;
            Ok(c.null_fails(date, "there is no such date"))
        }
        ToChar => {
            let format = c.args[1].text().unwrap_or_default();
            match date_format::parse(format).and_then(|parts| date_format::with_percent_codes(&parts, code)) {
                Some(codes) if *c.ty() != Type::Time => {
                    Ok(sql!("date_format($1, $2)", c.args[0], c.dialect.rules.text(&codes)))
                }
                _ => date_format::refusal(c.dialect, format),
            }
        }
        _ if c.args[0].text().is_some_and(|zone| zone.eq_ignore_ascii_case("UTC")) => c.spell("utc_timestamp(6)"),
        _ => refuse(format!(
            "{} knows named time zones only once they are loaded, so a script needs --as-of",
            c.dialect.title
        )),
    }
}

fn extract(part: DatePart, ty: &Type) -> &'static str {
    match part {
        DatePart::Year => "year($1)",
        DatePart::IsoYear => "yearweek($1, 3) DIV 100",
        DatePart::Quarter => "quarter($1)",
        DatePart::Month => "month($1)",
        DatePart::Week => "week($1, 3)",
        DatePart::Day => "day($1)",
        DatePart::DayOfWeek => "dayofweek($1) - 1",
        DatePart::IsoDayOfWeek => "weekday($1) + 1",
        DatePart::DayOfYear => "dayofyear($1)",
        DatePart::Hour => "hour($1)",
        DatePart::Minute => "minute($1)",
        DatePart::Second => "second($1) + microsecond($1) * 0.000001",
        DatePart::Epoch if *ty == Type::Time => {
            "hour($1) * 3600 + minute($1) * 60 + second($1) + microsecond($1) * 0.000001"
        }
        DatePart::Epoch => "timestampdiff(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', $1) * 0.000001",
    }
}

fn truncate(c: &Call<'_>, part: DatePart) -> Spelled {
    let formatted = |format: &str| c.spell(&format!("CAST(date_format($1, '{format}') AS datetime)"));
    match part {
        DatePart::Year => formatted("%Y-01-01"),
        DatePart::Quarter => {
            c.spell("date_add(CAST(date_format($1, '%Y-01-01') AS datetime), INTERVAL quarter($1) - 1 QUARTER)")
        }
        DatePart::Month => formatted("%Y-%m-01"),
        DatePart::Week => c.spell("date_sub(CAST(date($1) AS datetime), INTERVAL weekday($1) DAY)"),
        DatePart::Day => c.spell("CAST(date($1) AS datetime)"),
        DatePart::Hour => formatted("%Y-%m-%d %H:00:00"),
        DatePart::Minute => formatted("%Y-%m-%d %H:%i:00"),
        DatePart::Second => formatted("%Y-%m-%d %H:%i:%s"),
        _ => c.unknown(),
    }
}

fn code(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Year => "%Y",
        Field::YearOfCentury => "%y",
        Field::Month => "%m",
        Field::MonthAbbreviation => "%b",
        Field::DayOfYear => "%j",
        Field::Day => "%d",
        Field::Hour24 => "%H",
        Field::Hour12 => "%h",
        Field::Meridiem => "%p",
        Field::Minute => "%i",
        Field::Second => "%s",
        Field::Microsecond => "%f",
        Field::Quarter | Field::Millisecond => return None,
    })
}
