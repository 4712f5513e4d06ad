//! `--select` and `--exclude`: which of the flows a command takes.

use std::collections::HashSet;

use itertools::Itertools;
use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graph::NodeIndex;

use super::{LoadedFlow, order};
use crate::failure::{Failure, Result};
use crate::settings::Settings;

/// A flow's name, the stem of a file with `for_each`, or either with `*`.
pub struct Pattern<'a> {
    text: &'a str,
    glob: Option<glob::Pattern>,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, glob: glob::Pattern::new(text).ok() }
    }

    /// For a flow of which only the name is known.
    pub fn may_match(&self, flow: &str) -> bool {
        let (name, text) = (flow.to_lowercase(), self.text.to_lowercase());
        name.strip_prefix(&text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) || self.fits(flow)
    }

    fn fits(&self, flow: &str) -> bool {
        self.glob.as_ref().is_some_and(|glob| glob.matches(flow))
    }

    /// The positions of the flows that it names. If there is none, that is a mistake in `option`.
    pub fn find(&self, flows: &[LoadedFlow], option: &str) -> Result<Vec<usize>> {
        let found = flows.iter().positions(|own| own.is_named(self.text) || self.fits(&own.flow.name)).collect_vec();
        if found.is_empty() {
            let names = flows.iter().map(|loaded| loaded.flow.name.as_str());
            return Err(Failure::unknown(format!("{option}: no flow is named `{}`", self.text), self.text, names));
        }
        Ok(found)
    }
}

pub struct Selection {
    select: Vec<String>,
    exclude: Vec<String>,
}

impl Selection {
    pub fn new(settings: &Settings) -> Self {
        Self { select: settings.select.clone(), exclude: settings.exclude.clone() }
    }

    /// Whether it needs the footprints of all flows.
    pub fn follows_needs(&self) -> bool {
        self.select.iter().chain(&self.exclude).any(|text| text.starts_with('+') || text.ends_with('+'))
    }

    pub fn apply(&self, flows: Vec<LoadedFlow>) -> Result<Vec<LoadedFlow>> {
        let selected = find_all(&self.select, &flows, "--select")?;
        let excluded = find_all(&self.exclude, &flows, "--exclude")?;
        let is_taken =
            |position: &usize| (self.select.is_empty() || selected.contains(position)) && !excluded.contains(position);
        let taken = flows.into_iter().enumerate().filter(|(position, _)| is_taken(position));
        let taken = taken.map(|(_, loaded)| loaded).collect_vec();
        if taken.is_empty() && !excluded.is_empty() {
            return Err(Failure::usage("--exclude leaves no flow"));
        }
        Ok(taken)
    }
}

fn find_all(texts: &[String], flows: &[LoadedFlow], option: &str) -> Result<HashSet<usize>> {
    let mut found = HashSet::new();
    for text in texts {
        // A file's name may have a plus of its own.
        let is_name = flows.iter().any(|loaded| loaded.is_named(text));
        let name = if is_name { text.as_str() } else { text.trim_matches('+') };
        let named = Pattern::new(name).find(flows, option)?;
        for (has_plus, direction) in [(text.starts_with('+'), Incoming), (text.ends_with('+'), Outgoing)] {
            if has_plus && !is_name {
                found.extend(reached(flows, &named, direction));
            }
        }
        found.extend(named);
    }
    Ok(found)
}

/// The flows that these need, or that need these, however indirectly.
fn reached(flows: &[LoadedFlow], from: &[usize], direction: Direction) -> HashSet<usize> {
    let (graph, mut open, mut found) = (order::needs(flows), from.to_vec(), HashSet::new());
    while let Some(position) = open.pop() {
        let neighbors = graph.neighbors_directed(NodeIndex::new(position), direction).map(NodeIndex::index);
        open.extend(neighbors.filter(|other| found.insert(*other)));
    }
    found
}
