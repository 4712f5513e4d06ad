//! Says why a value does not fit its column, and what to do about it.

use downdraft_compiler::catalog::FileSpec;
use downdraft_dialects::Type;
use downdraft_dialects::values::Misfit;
use downdraft_dialects::values::number::Number;

use super::block::excerpt;

/// What programs and people write where there is no value.
const USUAL_NULLS: [&str; 12] =
    ["null", "\\n", "na", "n/a", "#n/a", "nan", "none", "-", "?", "0000-00-00", "00000000", "00.00.0000"];

/// The days from 1954 to 2119, as a spreadsheet numbers them.
const SERIAL_DAYS: std::ops::Range<f64> = 20_000.0..80_000.0;

pub fn is_usual_null(text: &str) -> bool {
    USUAL_NULLS.iter().any(|null| null.eq_ignore_ascii_case(text))
}

pub fn bad_date_format(pattern: &str) -> String {
    format!(
        "`date_format: {pattern}` needs a year (YYYY or YY), a month (MM or MON) and a day (DD), and may have HH24, HH12, \
         MI, SS and AM; or it is a time alone, as HH24MISS"
    )
}

pub fn misfit(value: &str, column: &str, ty: &Type, misfit: Misfit, spec: &FileSpec) -> String {
    let cause = match misfit {
        Misfit::DoubtfulMark => "may have a decimal point or a decimal comma; set `decimal` to \".\" or \",\"".into(),
        Misfit::DoubtfulOrder => {
            "may begin with the day or the month; set `date_format`, as to DD/MM/YYYY or MM/DD/YYYY".into()
        }
        Misfit::Unreadable if ty.max_length().is_some() => {
            format!("has {} characters, which is too long for {ty}", value.chars().count())
        }
        Misfit::Unreadable => format!("is not a valid {ty}{}", remedy(value.trim(), ty, spec)),
    };
    format!("{} in column `{column}` {cause}", excerpt(value))
}

fn remedy(value: &str, ty: &Type, spec: &FileSpec) -> String {
    let is_moment = ty.is_timestamp() || *ty == Type::Date;
    let has_short_year = || {
        let date = value.split(' ').next().unwrap_or(value);
        let parts: Vec<_> = date.split(['/', '.', '-']).collect();
        parts.len() == 3 && parts.iter().all(|part| matches!(part.len(), 1..=3))
    };
    match (&spec.date_format, spec.decimal) {
        _ if is_usual_null(value) => {
            format!("; if it stands for no value, set `nulls: ['{value}']`")
        }
        (Some(format), _) if is_moment => format!(" by `date_format: {format}`"),
        _ if is_moment && value.parse().is_ok_and(|days| SERIAL_DAYS.contains(&days)) => {
            "; if it is a spreadsheet's number for a day, format those cells as dates".into()
        }
        _ if is_moment && has_short_year() => "; for a year of two digits set `date_format`, as to DD/MM/YY".into(),
        (_, Some(mark)) if ty.is_number() => format!(" by `decimal: \"{mark}\"`"),
        _ if ty.is_number() && Number::read(value, None).is_ok() => {
            "; it does not fit that type, or has another decimal mark than the other numbers".into()
        }
        _ => String::new(),
    }
}
