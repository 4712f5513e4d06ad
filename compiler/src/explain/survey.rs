//! Collects the sites, moves and joins of a placed program.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::{self, Role};
use super::{EngineJoin, Explanation, Location, Move, MoveKind, Names, Notice, Pushdown, StepAccount};
use crate::catalog::DatabaseId;
use crate::ir::{Method, Op, Program, Read, Reason, Rel, SharedId, Side, Sink, Site, StepId};
use crate::properties::{Facts, Known};
use crate::route::{Route, Routes};

pub(super) fn survey(program: &Program, names: &Names, routes: &Routes) -> Explanation {
    let mut survey = Survey {
        program,
        names,
        routes,
        moves_through_engine: false,
        is_in_guard: false,
        known: Known::of(program),
        parts: vec![Parts::default(); program.steps.len()],
        sources: FxHashMap::default(),
        explanation: Explanation::default(),
    };
    let loaded = program.sinks.iter().flat_map(Sink::trees).flat_map(Rel::reads).map(|(id, _)| id);
    let loaded: FxHashSet<_> = program.shared_behind(loaded.collect()).into_iter().collect();
    for id in program.shared_in_order() {
        survey.is_in_guard = !loaded.contains(&id);
        let shared = &program.shared[&id];
        let source = survey.tree(&shared.rel, shared.site.database());
        survey.sources.insert(id, source);
        survey.parts[shared.rel.step.0].is_held |= shared.site.database().is_none();
        let transfer = program.steps.iter().position(|step| shared.transfer.is_some() && step.name == shared.name);
        if let Some(step) = transfer {
            survey.parts[step].stores_in(shared.site.database(), "it writes a transfer file");
        }
    }
    survey.is_in_guard = true;
    for guard in &program.guards {
        survey.tree(&guard.rel, guard.rel.site.database());
    }
    survey.is_in_guard = false;
    for sink in &program.sinks {
        let database = match sink {
            Sink::Load(load) => Some(load.table.database),
            Sink::Count(count) => count.rows.site.database(),
            _ => None,
        };
        let estimate = survey.parts[sink.step().0].rows;
        sink.trees().into_iter().for_each(|tree| drop(survey.tree(tree, database)));
        if matches!(sink, Sink::Count(_)) {
            survey.parts[sink.step().0].rows = estimate;
        }
        if !matches!(sink, Sink::Show(_) | Sink::Count(_)) {
            survey.parts[sink.step().0].stores_in(database, "it writes a file");
        }
    }
    // Targets on one table share a load, which records only one of their steps.
    for (step, parts) in program.steps.iter().zip(&mut survey.parts).filter(|(step, _)| step.kind == "target") {
        let loaded = step.datastores.iter().find(|datastore| names.targets.contains(datastore));
        parts.database = loaded.map(|datastore| names.catalog.datastores[datastore].database).or(parts.database);
    }
    for statements in &program.effects.statements {
        survey.parts[statements.step.0].database = Some(statements.database);
    }
    survey.finish()
}

/// Where the nodes of one step are.
#[derive(Clone, Default)]
struct Parts {
    /// Of the last node that is in a database.
    database: Option<DatabaseId>,
    /// Why a node is in the engine.
    reason: Option<Reason>,
    writes_file: Option<&'static str>,
    /// The engine keeps its rows, for several readers.
    is_held: bool,
    rows: Option<f64>,
    method: Option<Method>,
}

impl Parts {
    fn stores_in(&mut self, database: Option<DatabaseId>, otherwise: &'static str) {
        self.database = database.or(self.database);
        self.writes_file = database.is_none().then_some(otherwise);
    }
}

struct Survey<'a> {
    program: &'a Program,
    names: &'a Names<'a>,
    routes: &'a Routes<'a>,
    moves_through_engine: bool,
    /// The tree at hand serves only guards, so its rows are not those of its steps.
    is_in_guard: bool,
    known: Known,
    parts: Vec<Parts>,
    /// The name of the source that drives each shared relation.
    sources: FxHashMap<SharedId, String>,
    explanation: Explanation,
}

impl Survey<'_> {
    fn tree(&mut self, tree: &Rel, wanted_in: Option<DatabaseId>) -> String {
        let (facts, source) = self.node(tree);
        self.moved(tree, &facts, wanted_in, MoveKind::Rows);
        source
    }

    fn node(&mut self, rel: &Rel) -> (Facts, String) {
        let (facts, mut sources): (Vec<_>, Vec<_>) = rel.inputs().into_iter().map(|input| self.node(input)).unzip();
        for (position, (input, facts)) in rel.inputs().into_iter().zip(&facts).enumerate() {
            let is_looked_up =
                matches!(&*rel.op, Op::Compare(compare) if compare.method == Method::RowByRow && position == 1);
            self.moved(
                input,
                facts,
                rel.site.database(),
                if is_looked_up { MoveKind::Lookups } else { MoveKind::Rows },
            );
        }
        for (shared, _) in rel.own_reads().into_iter().filter(|(_, read)| *read == Read::Scalar) {
            let shared = &self.program.shared[&shared];
            self.moves_through_engine |= shared.site.database() != rel.site.database();
            self.push_move(shared.rel.step, (shared.site.database(), rel.site.database()), 1.0, 0.0, MoveKind::Value);
        }
        let step = &self.program.steps[rel.step.0];
        let source = match &*rel.op {
            Op::Get { shared, .. } => self.sources[shared].clone(),
            Op::Scan(scan) if step.kind != "source" => scan.table.to_string(),
            Op::Join(join) => {
                let leads = |side: usize| (facts[side].rank, facts[side].rows);
                let right_drives = join.driving.map_or(leads(1) > leads(0), |side| side == Side::Right);
                let (driving, cached) = (sources.swap_remove(usize::from(right_drives)), sources.swap_remove(0));
                if join.driving.is_some() && matches!(step.kind, "query" | "lookup") {
                    self.explanation.joins.push(EngineJoin { step: rel.step, driving: driving.clone(), cached });
                }
                driving
            }
            _ => sources.into_iter().next().unwrap_or_else(|| step.name.clone()),
        };
        let facts = self.known.derive(rel, facts);
        if !matches!(*rel.op, Op::Get { .. } | Op::Narrow(_)) && !rel.only_picks_columns() {
            self.note(rel, facts.rows);
        }
        (facts, source)
    }

    fn note(&mut self, rel: &Rel, rows: f64) {
        let parts = &mut self.parts[rel.step.0];
        parts.rows = parts.rows.filter(|_| self.is_in_guard).or(Some(rows));
        if let Op::Compare(compare) = &*rel.op {
            parts.method = Some(compare.method);
        }
        let Site::Engine(reason) = &rel.site else {
            parts.database = rel.site.database();
            return;
        };
        // Prefer the root cause: `RowsAreHere` only follows from another node being in the engine.
        if parts.reason.as_ref().is_none_or(|known| *known == Reason::RowsAreHere) {
            parts.reason = Some(reason.clone());
        }
        let converts_for_target =
            matches!(*rel.op, Op::Project { .. }) && self.program.steps[rel.step.0].kind == "target";
        if !matches!(*rel.op, Op::File(_)) && !converts_for_target {
            self.explanation.pushdown = Pushdown::Partial;
        }
    }

    fn moved(&mut self, rel: &Rel, facts: &Facts, to: Option<DatabaseId>, kind: MoveKind) {
        let kind = match &*rel.op {
            Op::Narrow(narrow) => MoveKind::Matching(self.sources[&narrow.keys].clone()),
            _ => kind,
        };
        if rel.site.database() != to {
            if self.routes.of(rel, to) == Route::ThroughEngine {
                self.moves_through_engine = true;
                let hindrance = self.routes.hindrance(self.program, rel, to);
                self.explanation.notices.extend(hindrance.map(|why| (rel.step, Notice::PastCluster(why))));
            }
            self.push_move(rel.step, (rel.site.database(), to), facts.rows, facts.row_bytes(&rel.columns()), kind);
        }
    }

    fn push_move(
        &mut self,
        step: StepId,
        (from, to): (Option<DatabaseId>, Option<DatabaseId>),
        rows: f64,
        width: f64,
        kind: MoveKind,
    ) {
        if from != to {
            let (from, to) = (self.names.location(from, step), self.names.location(to, step));
            self.explanation.moves.push(Move { step, from, to, rows: rows as u64, bytes: (rows * width) as u64, kind });
        }
    }

    fn finish(mut self) -> Explanation {
        let steps = &self.program.steps;
        let mut accounts = vec![StepAccount::default(); steps.len()];
        let (mut first_readers, mut roles) = (vec![None; steps.len()], vec![Role::Settled; steps.len()]);
        for (position, parts) in self.parts.iter().enumerate().rev() {
            let holds_own_rows = parts.is_held && parts.database.is_some() && parts.reason == Some(Reason::RowsAreHere);
            let stated =
                parts.writes_file.or(holds_own_rows.then_some("several statements read its rows, so they are held"));
            let reason = stated.map(String::from).or_else(|| Some(parts.reason.as_ref()?.wording(self.names)));
            let reader = first_readers[position].map(|reader: usize| &accounts[reader]);
            let (runs_in, reason) = match (reason, parts.database, reader) {
                (Some(reason), ..) => (Location::Engine, Some(reason)),
                (None, Some(database), _) => (self.names.location(Some(database), StepId(position)), None),
                (None, None, Some(reader)) => {
                    (reader.runs_in.clone(), reader.reason.as_ref().map(|_| Reason::RowsAreHere.wording(self.names)))
                }
                (None, None, None) if steps[position].kind == "assert" => {
                    (Location::Engine, Some("its rules are known to hold, so it does not run".into()))
                }
                (None, None, None) => (Location::Engine, Some(cause::UNREAD.into())),
            };
            let has_own_reason = stated.is_some()
                || parts.reason.as_ref().map_or(reader.is_none(), |reason| *reason != Reason::RowsAreHere);
            roles[position] = match runs_in {
                Location::Engine if !has_own_reason => Role::Follower,
                Location::Datastore(_) if parts.is_held => Role::Held,
                _ => Role::Settled,
            };
            if parts.database.is_some() || parts.rows.is_some() || parts.writes_file.is_some() || reader.is_some() {
                steps[position].inputs.iter().for_each(|input| first_readers[input.0] = Some(position));
            }
            let rows = parts.rows.map(|rows| rows as u64);
            accounts[position] = StepAccount { runs_in, reason, cause: None, rows, method: parts.method };
        }
        cause::name_root_causes(steps, &roles, &mut accounts);
        let uses_engine = self.parts.iter().any(|parts| parts.reason.is_some() || parts.writes_file.is_some());
        if self.explanation.pushdown == Pushdown::Full && (uses_engine || self.moves_through_engine) {
            self.explanation.pushdown = Pushdown::Staged;
        }
        self.explanation.moves.sort_by_key(|moved| moved.step);
        self.explanation.moves.dedup_by(|next, first| {
            let is_alike =
                (next.step, &next.from, &next.to, &next.kind) == (first.step, &first.from, &first.to, &first.kind);
            if is_alike {
                (first.rows, first.bytes) =
                    (first.rows.saturating_add(next.rows), first.bytes.saturating_add(next.bytes));
            }
            is_alike
        });
        self.explanation.joins.sort_by_key(|join| join.step);
        Explanation { steps: accounts, ..self.explanation }
    }
}
