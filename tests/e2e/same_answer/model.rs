//! What the manual says a load does, one row at a time. It shares nothing with the compiler.

use chrono::{Days, NaiveDate};

pub type Value = Option<&'static str>;

/// The key, then `city`, `tier` and `note`.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub key: [Value; 2],
    pub values: [Value; 3],
}

#[derive(Clone, Debug)]
pub struct Version {
    pub member: Member,
    pub from: NaiveDate,
    /// `None` while it is current.
    pub to: Option<NaiveDate>,
}

/// What a change in a column does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    MakesVersion,
    Corrects,
    Overwrites,
    Ignored,
}

#[derive(Debug)]
pub struct Rules {
    pub roles: [Role; 3],
    pub detects_deletes: bool,
    pub closes_day_before: bool,
    pub first_valid_from: Option<NaiveDate>,
}

impl Rules {
    /// Each input row comes with the day on which it takes effect.
    pub fn load(&self, table: &mut Vec<Version>, input: &[(Member, NaiveDate)], clock: NaiveDate) {
        for (member, day) in input {
            self.change(table, member, *day);
        }
        let is_gone = |version: &&mut Version| !input.iter().any(|(member, _)| member.key == version.member.key);
        for version in table.iter_mut().filter(is_gone).filter(|version| self.detects_deletes && version.to.is_none()) {
            version.to = Some(self.end(clock));
        }
    }

    fn end(&self, day: NaiveDate) -> NaiveDate {
        day - Days::new(self.closes_day_before.into())
    }

    fn change(&self, table: &mut Vec<Version>, new: &Member, day: NaiveDate) {
        let mut versions: Vec<_> = table.iter_mut().filter(|version| version.member.key == new.key).collect();
        let mut opened = Some(self.first_valid_from.filter(|_| versions.is_empty()).unwrap_or(day));
        if let Some(current) = versions.iter_mut().find(|version| version.to.is_none()) {
            let changed = (0..3).filter(|column| current.member.values[*column] != new.values[*column]);
            let changed: Vec<_> = changed.map(|column| self.roles[column]).collect();
            if changed.iter().all(|role| *role == Role::Ignored) {
                return;
            }
            if changed.contains(&Role::MakesVersion) && current.from != day {
                current.to = Some(self.end(day));
            } else {
                (current.member, opened) = (new.clone(), None);
            }
        }
        for column in (0..3).filter(|column| self.roles[*column] == Role::Overwrites) {
            versions.iter_mut().for_each(|version| version.member.values[column] = new.values[column]);
        }
        table.extend(opened.map(|from| Version { member: new.clone(), from, to: None }));
    }
}
