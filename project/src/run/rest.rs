//! Which flows a resumed run has to do, so that the tables end as after one clean run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use downdraft_compiler::flow::Effect;
use downdraft_runtime::run::{Progress, RunOptions, Verdict};
use itertools::Itertools;

use super::since::Bearing;
use super::{Past, Resume};
use crate::events::{Event, Observer};
use crate::failure::{Failure, Result};
use crate::records::{CommitRecord, FlowRecord, RunRecord, Status};
use crate::workspace::{LoadedFlow, ObjectId, Pattern, Workspace};

pub(super) struct Rest<'a> {
    pub workspace: &'a Workspace,
    pub past: &'a Past,
    /// The record of the run that begins.
    pub run: &'a RunRecord,
    pub observer: &'a Observer,
}

/// What the command line says of a flow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Redo,
    Done,
}

#[derive(PartialEq, Eq)]
enum Fate {
    Done,
    /// With the targets that have committed.
    Left(Vec<String>),
    /// It runs again, and so do the flows that need it.
    Redone,
    /// It runs again, because a flow that writes its target before it has yet to run.
    Repeated,
}

impl Rest<'_> {
    /// One for each flow of the workspace. It fails with all the questions that only the user can answer.
    pub fn flows(&self, resume: &Resume) -> Result<Vec<FlowRecord>> {
        if resume.id.is_none() {
            self.refuse_moved_targets()?;
        }
        let (flows, answers) = (&self.workspace.flows, self.answers(resume)?);
        let recorded = self.past.resumed.iter().flat_map(|run| &run.flows);
        let recorded: HashMap<_, _> = recorded.map(|flow| (flow.flow.as_str(), flow)).collect();
        let (mut fates, mut questions) = (Vec::new(), Vec::new());
        // What earlier flows will write, and whether they will replace all of it.
        let mut rewritten: HashMap<ObjectId, bool> = HashMap::new();
        for (position, loaded) in flows.iter().enumerate() {
            let (before, answer) = (recorded.get(loaded.flow.name.as_str()).copied(), answers.get(&position).copied());
            let fate = match (before.filter(|before| before.status.is_done()), answer) {
                (Some(_), Some(Answer::Done)) => Ok(Fate::Done),
                (Some(_), Some(Answer::Redo)) => Ok(Fate::Redone),
                (Some(before), None) => self.of_finished(loaded, before, &fates, &rewritten),
                (None, _) => self.of_unfinished(loaded, before, answer, &fates),
            };
            let fate = fate.unwrap_or_else(|question| {
                questions.push(question);
                Fate::Done
            });
            let is_whole = !matches!(&fate, Fate::Left(committed) if !committed.is_empty());
            for (object, effect) in loaded.footprint.writes.iter().filter(|_| fate != Fate::Done) {
                *rewritten.entry(*object).or_default() |= is_whole && *effect == Effect::ReplacesAll;
            }
            fates.push(fate);
        }
        let running = flows.iter().zip(&fates).filter(|(_, fate)| **fate != Fate::Done);
        let inputs: HashSet<_> = running.flat_map(|(loaded, _)| loaded.needs.iter().copied()).collect();
        let kept =
            inputs.into_iter().sorted().filter(|input| fates[*input] == Fate::Done && !answers.contains_key(input));
        questions.extend(kept.filter_map(|input| self.ask_if_replaced(&flows[input])));
        Failure::all(questions)?;

        let record = |(loaded, fate): (&LoadedFlow, Fate)| {
            let waiting = FlowRecord { flow: loaded.flow.name.clone(), ..FlowRecord::default() };
            match fate {
                Fate::Done => FlowRecord { status: Status::DoneBefore, ..waiting },
                Fate::Left(committed_before) => FlowRecord { committed_before, ..waiting },
                Fate::Redone | Fate::Repeated => waiting,
            }
        };
        Ok(flows.iter().zip(fates).map(record).collect())
    }

    /// A run in development must not be finished in production, or the other way round.
    fn refuse_moved_targets(&self) -> Result<()> {
        let Some(earlier) = &self.past.resumed else { return Ok(()) };
        let has_begun = |flow: &&FlowRecord| flow.status.is_done() || flow.has_begun_to_commit();
        let begun: HashSet<_> = earlier.flows.iter().filter(has_begun).map(|flow| &flow.flow).collect();
        let flows = self.workspace.flows.iter().map(|loaded| &loaded.flow).filter(|flow| begun.contains(&flow.name));
        let written = flows.flat_map(|flow| flow.tables_written()).collect_vec();
        let is_written = |datastore: &&str| written.iter().any(|table| table.datastore.matches(datastore));
        let Some(moved) = earlier.moved_datastores(self.run).find(is_written) else { return Ok(()) };
        Err(Failure::usage_with_help(
            format!("the run {} loaded tables of `{moved}`, which had another url or schema then", earlier.id),
            format!("set its variables as they were, or give `--resume-id {}` if it has only moved", earlier.id),
        ))
    }

    fn answers(&self, resume: &Resume) -> Result<HashMap<usize, Answer>> {
        let mut answers = HashMap::new();
        for (texts, option, answer) in [(&resume.redo, "--redo", Answer::Redo), (&resume.done, "--done", Answer::Done)]
        {
            for text in texts {
                for position in Pattern::new(text).find(&self.workspace.flows, option)? {
                    if answers.insert(position, answer).is_some_and(|other| other != answer) {
                        let name = &self.workspace.flows[position].flow.name;
                        return Err(Failure::usage(format!("both --redo and --done name `{name}`")));
                    }
                }
            }
        }
        Ok(answers)
    }

    fn of_finished(
        &self,
        loaded: &LoadedFlow,
        before: &FlowRecord,
        fates: &[Fate],
        rewritten: &HashMap<ObjectId, bool>,
    ) -> Result<Fate> {
        let (name, footprint) = (&loaded.flow.name, &loaded.footprint);
        if needs_redone(loaded, fates) {
            return Ok(Fate::Redone);
        }
        // The flows have changed since, or a database that knew of this order could not be asked.
        let needed = loaded.needs.iter().find(|needed| matches!(fates[**needed], Fate::Left(_)));
        if let Some(needed) = needed.filter(|_| before.status == Status::Succeeded) {
            let needed = &self.workspace.flows[*needed].flow.name;
            return match footprint.is_repeatable() {
                true => Ok(Fate::Left(Vec::new())),
                false => Err(ask(name, format!("`{name}` has run without `{needed}`, which it needs"))),
            };
        }
        let mut shared = footprint.writes.iter().filter_map(|(object, _)| rewritten.get(object)).peekable();
        if footprint.is_repeatable() && shared.peek().is_some() {
            return Ok(Fate::Repeated);
        }
        match shared.filter(|is_replaced| **is_replaced).count() {
            0 => Ok(Fate::Done),
            all if all == footprint.writes.len() => Ok(Fate::Repeated),
            _ => Err(ask(name, format!("a flow that is left will replace some of the rows that `{name}` has loaded"))),
        }
    }

    fn of_unfinished(
        &self,
        loaded: &LoadedFlow,
        before: Option<&FlowRecord>,
        mut answer: Option<Answer>,
        fates: &[Fate],
    ) -> Result<Fate> {
        let (name, footprint, is_answered) = (&loaded.flow.name, &loaded.footprint, answer.is_some());
        let bearing = self.past.since.bearing(self.workspace, loaded, self.run);
        match bearing {
            _ if is_answered => {}
            Bearing::Done(_) if needs_redone(loaded, fates) => return Ok(Fate::Redone),
            Bearing::Done(later) => {
                self.notify(name, &format!("the run {} has done it since", later.id));
                return Ok(Fate::Done);
            }
            Bearing::Clashes(later) if !self.past.is_chosen => {
                let (id, clock, own) = (&later.id, later.clock.format("%F %T"), self.run.clock.format("%F %T"));
                let message = format!(
                    "`{name}` has succeeded since, in the run {id} with the clock {clock}; \
                     running it for {own} could repeat rows, or replace newer ones"
                );
                return Err(self.ask_by_id(name, message));
            }
            _ => {}
        }

        let targets = before.iter().flat_map(|before| &before.targets).map(|target| &target.table);
        let mut committed =
            before.iter().flat_map(|before| &before.committed_before).chain(targets).cloned().collect_vec();
        if let Some(commit) = before.and_then(|before| before.in_doubt.as_ref()) {
            let is_files = commit.datastore.is_none() && !commit.targets.is_empty();
            let is_harmless = footprint.is_repeatable() || (is_files && !footprint.reads_own_target);
            let verdict = self.verdict(name, commit);
            let is_committed =
                match if is_harmless || is_answered { verdict.unwrap_or(Verdict::Unknown) } else { verdict? } {
                    Verdict::Committed => true,
                    Verdict::RolledBack => false,
                    // The answer is about this commit. The targets before and after it are known.
                    Verdict::Unknown if is_answered => answer.take() == Some(Answer::Done),
                    Verdict::Unknown if is_harmless => false,
                    Verdict::Unknown => return Err(ask_whether_committed(name, commit)),
                };
            if is_committed && commit.is_last {
                return Ok(if answer == Some(Answer::Redo) { Fate::Redone } else { Fate::Done });
            }
            committed.extend(commit.targets.iter().filter(|_| is_committed).map(|target| target.table.clone()));
        }
        Ok(match answer {
            Some(Answer::Done) => Fate::Done,
            Some(Answer::Redo) => Fate::Redone,
            // All of its targets then get the same input.
            None if footprint.is_repeatable() => Fate::Left(Vec::new()),
            None => Fate::Left(committed),
        })
    }

    fn verdict(&self, flow: &str, commit: &CommitRecord) -> Result<Verdict> {
        let (Some(datastore), Some(transaction)) = (&commit.datastore, &commit.transaction) else {
            return Ok(Verdict::Unknown);
        };
        let (session, name, observer) = (&self.workspace.project.session, flow.to_owned(), self.observer.clone());
        let report = move |progress: Progress| {
            if let Progress::Waiting(text) = &progress {
                observer.report(Event::Notice { flow: &name, text });
            }
        };
        let options = RunOptions { progress: Some(Arc::new(report)), ..session.options.clone() };
        let verdict = session.verdict(datastore, transaction, &options)?;
        if verdict == Verdict::Committed {
            self.notify(flow, &format!("{datastore} says that its commit took effect"));
        }
        Ok(verdict)
    }

    /// The flows that are left would read another run's rows.
    fn ask_if_replaced(&self, input: &LoadedFlow) -> Option<Failure> {
        let (name, later) = (&input.flow.name, self.past.since.replacer(self.workspace, input, self.run)?);
        let message = format!(
            "flows that are left read what `{name}` wrote, which the run {} has replaced for another clock or other parameters",
            later.id
        );
        Some(self.ask_by_id(name, message))
    }

    /// Without the id, `--redo` could mean the later run.
    fn ask_by_id(&self, flow: &str, message: String) -> Failure {
        let id = self.run.resumes.iter().chain(&self.run.follows).join("");
        let help =
            format!("give `--resume-id {id}` with `--redo {flow}` to run it, or with `--done {flow}` to leave it");
        Failure::usage_with_help(message, help)
    }

    fn notify(&self, flow: &str, text: &str) {
        self.observer.report(Event::Notice { flow, text });
    }
}

fn needs_redone(loaded: &LoadedFlow, fates: &[Fate]) -> bool {
    loaded.needs.iter().any(|needed| fates[*needed] == Fate::Redone)
}

fn ask(flow: &str, message: String) -> Failure {
    Failure::usage_with_help(message, format!("add `--redo {flow}` to run it again, or `--done {flow}` to leave it"))
}

fn ask_whether_committed(flow: &str, commit: &CommitRecord) -> Failure {
    let counts = commit.targets.iter().map(|target| {
        format!(
            "{} ({} inserted, {} updated, {} deleted)",
            target.table, target.inserted, target.updated, target.deleted
        )
    });
    let targets = if commit.targets.is_empty() { String::new() } else { format!(" {}", counts.format(" and ")) };
    Failure::usage_with_help(
        format!("nothing tells whether `{flow}` committed{targets}, and running it again could repeat rows"),
        format!("look for its rows, and add `--done {flow}` if they are there, or `--redo {flow}` if they are not"),
    )
}
