//! After a guard has failed a flow, reads the rows that tripped it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use downdraft_compiler::bind::bind;
use downdraft_compiler::compile_program;
use downdraft_compiler::evidence::{Suspect, suspects};
use downdraft_compiler::options::Goal;
use downdraft_compiler::plan::Plan;
use downdraft_dialects::{Type, Value};
use downdraft_runtime::error::Error;
use downdraft_runtime::run::ShownRows;
use itertools::Itertools;

use super::describe::{Described, Forthcoming};
use super::{LoadedFlow, Workspace};
use crate::failure::{Cause, Failure};
use crate::rows::{shown_rows, spell_whole};
use crate::secrets::Secrets;
use crate::text::{count, printable};

/// How much of a row a message quotes.
const MOST_COLUMNS: usize = 20;
const MOST_CHARACTERS: usize = 60;
/// How much longer than the run itself the search may take. Later flows wait for it.
const EXTRA_TIME: Duration = Duration::from_secs(60);

/// Why a guard failed.
pub struct Evidence {
    pub step: String,
    /// Each broken rule with the rows that break it, the most first.
    pub rules: Vec<(String, u64)>,
    /// The rows that break any rule.
    pub count: u64,
    /// The first of those. `None` if no row is to blame, or they could not be read.
    pub rows: Option<ShownRows>,
    /// An assertion's own message, which has its rules and rows already.
    assertion: Option<String>,
}

impl Evidence {
    /// Begins the line of a message that quotes a row.
    pub const FIRST_ROW: &str = downdraft_compiler::bind::FIRST_ROW;

    fn new(step: String, rule: String, rows: ShownRows, counts: &ShownRows) -> Self {
        let (mut rules, mut total) = (BTreeMap::<String, u64>::new(), 0);
        for counted in shown_rows(counts) {
            let rows = if let Value::Integer(rows) = counted.values[0] { rows.unsigned_abs() } else { 0 };
            let broken = match counted.values.get(1) {
                Some(listed) => listed.to_string().split(',').map(str::to_owned).collect(),
                None => vec![rule.clone()],
            };
            broken.into_iter().for_each(|rule| *rules.entry(rule).or_default() += rows);
            total += rows;
        }
        let rules = rules.into_iter().sorted_by_key(|(_, rows)| Reverse(*rows)).collect();
        Self { step, rules, count: total, rows: Some(rows), assertion: None }
    }

    /// A guard's own message, with the step before it and the broken rules below.
    pub fn explain(&self, message: &str) -> String {
        if let Some(whole) = &self.assertion {
            return whole.clone();
        }
        let rule =
            |(rule, rows): &(String, u64)| format!("\n  rule broken by {}: {rule}", count(*rows as usize, "row"));
        format!("step {}: {message}{}", self.step, self.rules.iter().map(rule).join(""))
    }

    /// As in `id = 7, name = wren`.
    fn first_row(&self, secrets: &Secrets) -> Option<String> {
        let shown = self.rows.as_ref()?;
        let values = shown_rows(shown).next()?.values;
        let cell = |(name, value, ty): (&String, &Value, &Type)| {
            // A secret that is cut would no longer be recognized.
            let text = secrets.hide_in_message(&spell_whole(value, ty)).into_owned();
            let cut = text.char_indices().nth(MOST_CHARACTERS).map(|(end, _)| format!("{}…", &text[..end]));
            printable(&format!("{name} = {}", cut.unwrap_or(text)))
        };
        let cells = itertools::izip!(&shown.shown.names, values, &shown.types[1..]).take(MOST_COLUMNS).map(cell);
        Some(cells.chain((values.len() > MOST_COLUMNS).then(|| "…".to_owned())).join(", "))
    }
}

impl Workspace {
    /// Adds the step, the rules, the counts and a first row to the failure of a run's guard.
    pub(super) fn with_evidence(&self, loaded: &LoadedFlow, mut failure: Failure, began: Instant) -> Failure {
        let deadline = Instant::now() + began.elapsed() + EXTRA_TIME;
        if let Some(evidence) = self.evidence(loaded, &Goal::Diff, &failure, Some(1), Some(deadline))
            && let Failure::Failed { message, .. } = &mut failure
        {
            *message = evidence.explain(message);
            if let Some(row) = evidence.first_row(&self.project.secrets) {
                message.extend(evidence.assertion.is_none().then(|| format!("\n{}{row}", Evidence::FIRST_ROW)));
                *message += "\n  `downdraft diff` shows the rows, given the same flow and options";
            }
        }
        failure
    }

    /// `None` unless the failure is a guard's. `goal` is that of a `diff` or a `preview`, and `limit` the most rows to
    /// keep. Whatever goes wrong here is dropped, since the failure itself matters more.
    pub fn evidence(
        &self,
        loaded: &LoadedFlow,
        goal: &Goal,
        failure: &Failure,
        limit: Option<u64>,
        deadline: Option<Instant>,
    ) -> Option<Evidence> {
        let Failure::Failed { cause: Cause::Data, message, .. } = failure else { return None };
        let (options, session) = (self.options(goal.clone()), &self.project.session);
        let run = |plan: Plan| match deadline {
            Some(deadline) => session.run_until(&plan, deadline),
            None => session.run(&plan, &session.options),
        };
        'extents: for extent in [Described::FromSamples, Described::FromWholeFiles] {
            let catalog = self.describe(loaded, extent, &Forthcoming::default()).ok()?;
            let bound = bind(&loaded.flow, &catalog, &options).ok()?;
            let mut without_rows = Vec::new();
            for Suspect { step, rule, program } in suspects(&bound, message, limit) {
                let step = bound.steps[step.0].name.clone();
                let compile =
                    |program| compile_program(&loaded.flow.name, program, &catalog, &options, &mut |_, _| {}).ok();
                match program.and_then(compile).map(run) {
                    Some(Ok(outcome)) => {
                        let mut shown = outcome.shown.into_iter();
                        let (rows, counts) = shown.next_tuple()?;
                        let assertion =
                            shown.next().and_then(|own| Some(shown_rows(&own).next()?.values[0].to_string()));
                        if !rows.rows.is_empty() {
                            return Some(Evidence { assertion, ..Evidence::new(step, rule, rows, &counts) });
                        }
                    }
                    Some(Err(Error::SampleContradicted(_))) if extent == Described::FromSamples => continue 'extents,
                    Some(Err(_)) | None => {}
                }
                without_rows.push(step);
            }
            let step = without_rows.into_iter().dedup().exactly_one().ok()?;
            return Some(Evidence { step, rules: Vec::new(), count: 0, rows: None, assertion: None });
        }
        None
    }
}
