//! A zone's offsets from UTC, as an expression.
//!
//! SQLite has no time zones, MySQL often has none loaded, and other databases differ in their zone data. So the rules
//! are written into the SQL: a CASE over the transitions, with one branch for all years that follow one yearly rule.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Weekday};
use chrono_tz::Tz;
use downdraft_dialects::values::zone::LAST_YEAR;
use downdraft_dialects::{DatePart, Function, Type, Value};

use super::{INSTANT, LOCAL, Occurrence};
use crate::bind::query::coerce::cast;
use crate::ir::{Expr, Ids};

/// `chrono_tz` has no transitions before this year.
const FIRST_YEAR: i32 = 1840;
/// No zone has changed its clocks twice within this time.
const PROBE: TimeDelta = TimeDelta::days(6);
/// For fewer years, listing the transitions is shorter than a rule.
const SHORTEST_ERA: usize = 4;
/// The first and last days of the calendar stand for "always" and "never", and are the same in every zone.
const EARLIEST_MOVED: NaiveDateTime = midnight(1, 1, 3);
const FIRST_UNMOVED: NaiveDateTime = midnight(9999, 12, 30);

const fn midnight(year: i32, month: u32, day: u32) -> NaiveDateTime {
    NaiveDate::from_ymd_opt(year, month, day).unwrap().and_time(NaiveTime::MIN)
}

/// Offsets are in seconds ahead of UTC.
pub struct Offsets {
    first: i64,
    /// In UTC, and in order.
    changes: Vec<Change>,
}

#[derive(Clone, Copy)]
struct Change {
    at: NaiveDateTime,
    offset: i64,
}

impl Offsets {
    pub fn of(zone: Tz) -> Self {
        let offset = |at: NaiveDateTime| i64::from(zone.offset_from_utc_datetime(&at).fix().local_minus_utc());
        let mut at = midnight(FIRST_YEAR, 1, 1);
        let (first, mut changes) = (offset(at), Vec::new());
        let mut current = first;
        while at.year() <= LAST_YEAR {
            let mut later = at + PROBE;
            if offset(later) != current {
                while let half @ 1.. = (later - at).num_seconds() / 2 {
                    let middle = at + TimeDelta::seconds(half);
                    if offset(middle) == current { at = middle } else { later = middle }
                }
                current = offset(later);
                changes.push(Change { at: later, offset: current });
            }
            at = later;
        }
        Self { first, changes }
    }

    /// Shifts an instant forward by the zone's offset.
    pub fn local_time(&self, instant: Expr, ids: &Ids) -> Expr {
        let instant = cast(instant, &INSTANT);
        moved(self.offset_at(&self.changes, &instant, ids), 1, instant)
    }

    /// Converts local time to UTC. A time that the clocks skip uses the offset from before the jump.
    pub fn utc_time(&self, local: Expr, occurrence: Occurrence, ids: &Ids) -> Expr {
        let before = std::iter::once(self.first).chain(self.changes.iter().map(|change| change.offset));
        let on_the_wall = self.changes.iter().zip(before).map(|(change, before)| {
            let ahead = if occurrence == Occurrence::First { change.offset.max(before) } else { change.offset };
            Change { at: change.at + TimeDelta::seconds(ahead), ..*change }
        });
        let local = cast(local, &LOCAL);
        moved(self.offset_at(&on_the_wall.collect::<Vec<_>>(), &local, ids), -1, local)
    }

    /// The latest changes come first, so that most rows pass few conditions.
    fn offset_at(&self, mut changes: &[Change], time: &Expr, ids: &Ids) -> Expr {
        let since =
            |at| time.duplicate(ids).compare(Function::GtEq, Expr::literal(Value::Timestamp(at), time.ty.clone()));
        let mut branches = vec![(since(FIRST_UNMOVED), Expr::integer(0))];
        while let [earlier @ .., last] = changes {
            let era = Era::ending(changes);
            if era.is_none() || last.at.year() < LAST_YEAR {
                branches.push((since(last.at), Expr::integer(last.offset)));
            }
            let Some(Era { rules, years }) = era else {
                changes = earlier;
                continue;
            };
            let yearly = rules.iter().rev().map(|rule| (rule.has_come(time, ids), Expr::integer(rule.offset)));
            let start = changes.len() - 2 * years;
            branches.push((since(changes[start].at), Expr::case(yearly, Expr::integer(last.offset), Type::Int)));
            changes = &changes[..start];
        }
        branches.push((since(EARLIEST_MOVED), Expr::integer(self.first)));
        Expr::case(branches, Expr::integer(0), Type::Int)
    }
}

fn moved(seconds: Expr, sign: i64, time: Expr) -> Expr {
    let microseconds = Expr::call(Function::Multiply, vec![seconds, Expr::integer(sign * 1_000_000)], Type::BigInt);
    let ty = time.ty.clone();
    Expr::call(Function::AddMicroseconds, vec![time, microseconds], ty)
}

/// Years in a row that each have two changes, by the same rules.
struct Era {
    rules: [Rule; 2],
    years: usize,
}

impl Era {
    fn ending(changes: &[Change]) -> Option<Self> {
        let latest = changes.last_chunk::<2>()?;
        let longest = |place: usize| {
            let reach = |rule: &Rule| {
                let years = changes.rchunks_exact(2).zip((0..=latest[1].at.year()).rev());
                years.take_while(|(pair, year)| rule.gives(pair[place], *year)).count()
            };
            Rule::giving(latest[place]).map(|rule| (reach(&rule), rule)).max_by_key(|(years, _)| *years)
        };
        let (first, second) = (longest(0)?, longest(1)?);
        let years = first.0.min(second.0);
        (years >= SHORTEST_ERA).then_some(Self { rules: [first.1, second.1], years })
    }
}

/// A yearly transition rule, such as "the first Sunday on or after March 25".
struct Rule {
    month: u32,
    day: u32,
    weekday: Weekday,
    time: NaiveTime,
    offset: i64,
}

impl Rule {
    fn giving(change: Change) -> impl Iterator<Item = Self> {
        let (weekday, time, offset) = (change.at.weekday(), change.at.time(), change.offset);
        let rule = move |date: NaiveDate| Self { month: date.month(), day: date.day(), weekday, time, offset };
        // A week that leaves February would depend on leap years.
        let days = std::iter::successors(Some(change.at.date()), NaiveDate::pred_opt);
        days.take(7).map(rule).filter(|rule| rule.month != 2 || rule.day <= 22)
    }

    fn gives(&self, change: Change, year: i32) -> bool {
        let first = NaiveDate::from_ymd_opt(year, self.month, self.day);
        let date = first.and_then(|first| first.iter_days().find(|date| date.weekday() == self.weekday));
        (date, self.time, self.offset, year)
            == (Some(change.at.date()), change.at.time(), change.offset, change.at.year())
    }

    /// Whether `time` is past its year's transition: the latest such weekday is on or after the rule's day.
    fn has_come(&self, time: &Expr, ids: &Ids) -> Expr {
        let small = |value: Expr| Expr::call(Function::Relabel, vec![value], Type::Int);
        let number = |value: u32| Expr::integer(value.into());
        let compute = |function, a: Expr, b: Expr| small(Expr::call(function, vec![a, b], Type::BigInt));
        let part = |part| small(Expr::call(Function::Extract(part), vec![time.duplicate(ids)], Type::BigInt));

        // Days are numbered as if all months were alike, which needs to be exact only within the rule's week.
        let month_length = if matches!(self.month, 4 | 6 | 9 | 11) && self.day > 24 { 30 } else { 31 };
        let months = compute(Function::Multiply, part(DatePart::Month), number(month_length));
        let day = compute(Function::Add, months, part(DatePart::Day));

        let weekday = self.weekday.num_days_from_sunday();
        let mut days_since = part(DatePart::DayOfWeek);
        if weekday > 0 {
            days_since = compute(Function::Modulo, compute(Function::Add, days_since, number(7 - weekday)), number(7));
        }
        let is_too_early = Expr::all([
            cast(time.duplicate(ids), &Type::Time)
                .compare(Function::Lt, Expr::literal(Value::Time(self.time), Type::Time)),
            part(DatePart::DayOfWeek).compare(Function::Eq, number(weekday)),
        ]);
        let days_since = Expr::case([(is_too_early, number(7))], days_since, Type::Int);
        compute(Function::Subtract, day, days_since)
            .compare(Function::GtEq, number(self.month * month_length + self.day))
    }
}
