//! What a target with `events` must hold for one key, given all of the key's events.

use itertools::Itertools;

pub type Values = [Option<&'static str>; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    MakesVersion,
    Corrects,
    Overwrites,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub day: i64,
    /// `None` for a row that the table had at first.
    pub turn: Option<usize>,
    /// `None` for a deletion.
    pub values: Option<Values>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    pub from: i64,
    pub to: Option<i64>,
    pub values: Values,
}

#[derive(Debug)]
pub struct Rules {
    pub roles: [Role; 3],
    pub first_day: Option<i64>,
}

/// The last event of each day, in order.
pub fn counting(events: &[Event]) -> Vec<Event> {
    let mut last_first: Vec<_> = events.iter().copied().sorted_by_key(|event| (event.day, event.turn)).rev().collect();
    last_first.dedup_by_key(|event| event.day);
    last_first.into_iter().rev().collect()
}

/// The events that the versions of a table stand for.
pub fn adopted(versions: &[Version]) -> Vec<Event> {
    let starts = versions.iter().map(|own| Event { day: own.from, turn: None, values: Some(own.values) });
    let ends = versions.iter().filter_map(|own| own.to).filter(|end| versions.iter().all(|next| next.from != *end));
    starts.chain(ends.map(|day| Event { day, turn: None, values: None })).collect()
}

impl Rules {
    pub fn are_alike(&self, a: &Values, b: &Values) -> bool {
        (0..3).all(|column| self.roles[column] != Role::MakesVersion || a[column] == b[column])
    }

    /// Applies the events one by one, in their order.
    pub fn history(&self, events: &[Event]) -> Vec<Version> {
        let mut versions: Vec<Version> = Vec::new();
        for Event { day, turn, values } in counting(events) {
            let is_first = versions.is_empty() && turn.is_some();
            match (versions.last_mut().filter(|last| last.to.is_none()), values) {
                (Some(current), Some(values)) if self.are_alike(&current.values, &values) => current.values = values,
                (current, _) => {
                    current.into_iter().for_each(|current| current.to = Some(day));
                    let from = self.first_day.filter(|_| is_first).unwrap_or(day);
                    versions.extend(values.map(|values| Version { from, to: None, values }));
                }
            }
            for column in (0..3).filter(|column| self.roles[*column] == Role::Overwrites) {
                let Some(values) = values else { break };
                versions.iter_mut().for_each(|version| version.values[column] = values[column]);
            }
        }
        versions
    }

    /// Stored versions without those that stay only because facts may point to them.
    pub fn tidied(&self, stored: &[Version]) -> Vec<Version> {
        let mut versions: Vec<Version> = Vec::new();
        for next in stored.iter().filter(|own| own.to != Some(own.from)) {
            let same = versions.pop_if(|last| last.to == Some(next.from) && self.are_alike(&last.values, &next.values));
            versions.push(Version { from: same.map_or(next.from, |last| last.from), ..*next });
        }
        versions
    }
}
