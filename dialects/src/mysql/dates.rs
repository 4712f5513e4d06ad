use crate::dialect::call::Call;
use crate::dialect::date_format;
use crate::dialect::operand::Spelled;
use crate::sql::{Wrapper, sql};
use crate::{DatePart, Function, Type};

pub(super) const OUT_OF_RANGE: &str = "a date is outside the years 1 to 9999; try --pushdown off";

pub(super) fn call(c: &Call<'_>) -> Spelled {
    use Function::*;
    let shifted = |unit: &str| {
        let later = c.spell(&format!("date_add($1, INTERVAL $2 {unit})"))?;
        let goes_forward = c.args[1].integer().is_some_and(|count| count >= 0);
        let in_range = if goes_forward { later.clone() } else { sql!("CASE WHEN year($1) > 0 THEN $1 END", later) };
        Ok(later.wrapped(Wrapper::CalendarCheck, c.null_fails(in_range, OUT_OF_RANGE)))
    };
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
            Ok(c.in_common_year(c.null_fails(date, "there is no such date"), OUT_OF_RANGE))
        }
        ToChar => {
            date_format::spell(c, "date_format($1, $2)", date_format::percent_code, date_format::percents_doubled)
        }
        _ => c.in_utc("utc_timestamp(6)"),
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
