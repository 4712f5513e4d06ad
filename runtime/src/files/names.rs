//! Matches the columns of a source with those of one of its files.

use std::collections::{HashMap, HashSet};

use downdraft_compiler::catalog::FileSpec;

/// For each wanted name, its position among those that a file has. An exact match wins over one in another case, and
/// that over one with other spaces and punctuation (`Order ID` for `order_id`).
pub fn arrange<'a>(wanted: impl IntoIterator<Item = &'a str>, found: &[String], spec: &FileSpec) -> Vec<Option<usize>> {
    let wanted: Vec<_> = wanted.into_iter().collect();
    let quoted: HashSet<_> = spec.columns.iter().filter(|(name, _)| name.quoted).map(|(name, _)| &*name.text).collect();
    let mut positions: Vec<Option<usize>> = vec![None; wanted.len()];
    for (round, key) in [str::to_owned, str::to_lowercase, letters_and_digits].into_iter().enumerate() {
        if positions.iter().all(Option::is_some) {
            break;
        }
        let taken: HashSet<usize> = positions.iter().flatten().copied().collect();
        let free = found.iter().enumerate().rev().filter(|(position, _)| !taken.contains(position));
        let mut free: HashMap<_, _> = free.map(|(position, name)| (key(name), position)).collect();
        free.remove("");
        for (name, position) in wanted.iter().zip(&mut positions) {
            if position.is_none() && (round == 0 || !quoted.contains(name)) {
                *position = free.remove(&key(name));
            }
        }
    }
    positions
}

/// Turns an arrangement around: for each of a file's `count` positions, the wanted column that stands there.
pub fn columns_at(positions: &[Option<usize>], count: usize) -> Vec<Option<usize>> {
    let mut columns = vec![None; count];
    for (column, position) in positions.iter().enumerate() {
        if let Some(position) = position {
            columns[*position] = Some(column);
        }
    }
    columns
}

/// Where a file has each of the declared columns.
pub fn arrange_declared(found: &[String], spec: &FileSpec) -> Vec<Option<usize>> {
    arrange(spec.columns.iter().map(|(name, _)| name.text.as_str()), found, spec)
}

/// Whether the flow declares columns, and these names have them all.
pub fn has_declared(found: &[String], spec: &FileSpec) -> bool {
    !spec.columns.is_empty() && arrange_declared(found, spec).iter().all(Option::is_some)
}

pub fn missing_column(name: &str, found: &[String]) -> String {
    const MOST_LISTED: usize = 30;
    let named = found.iter().filter(|name| !name.is_empty());
    let listed: Vec<_> = named.take(MOST_LISTED).map(|name| super::block::excerpt(name)).collect();
    format!("there is no column `{name}`; the file has {}", listed.join(", "))
}

fn letters_and_digits(name: &str) -> String {
    name.chars()
        .filter(|letter| !letter.is_whitespace() && !"_-.".contains(*letter))
        .flat_map(char::to_lowercase)
        .collect()
}
