//! The cost model. One unit is the time to move one byte from a database into the engine.

use super::sites::{ENGINE, SiteId, Sites};
use crate::ir::{Op, Rel};
use crate::route::Route;

pub const IMPOSSIBLE: f64 = f64::INFINITY;

const FETCH_START: f64 = 2_000.0;
/// A temporary table is created, written, analyzed and read again.
const STAGE_START: f64 = 10_000.0;
const STAGE_BYTE: f64 = 2.0;
/// Biases small jobs towards a database, since SQL can be read and reviewed.
const ENGINE_START: f64 = 200_000.0;
const ROW_WISE_BYTE: f64 = 0.05;
/// The engine sends values to their column's database as literals, and reads their stored forms back.
const ASKED_BYTE: f64 = 3.0;
const SET_WISE_BYTE: f64 = 0.5;
/// Reading through a link is preferred to a move, and a table's own database to a link.
pub const LINK: f64 = 1.0;
/// One key that is bound and looked up.
pub const SHIPPED_KEY: f64 = 150.0;
/// One query of `row_by_row`.
pub const LOOKUP: f64 = 8_000.0;
pub const SORT_BYTE: f64 = 1.0;
/// A cache takes fresh memory, which the system must clear. A stream uses the same few batches again.
pub const CACHE_BYTE: f64 = 0.2;
/// No advice is given for a move of fewer bytes between two databases.
pub const WORTH_ADVICE: f64 = 10e6;

/// A cluster takes about a second to plan and schedule one read or write.
const CLUSTER_START: f64 = 1e8;
/// Discourages keeping shared relations in a cluster: the target is better at repeated small reads.
pub const KEPT_IN_CLUSTER: f64 = 1e10;
/// Penalties that make a configured cluster win at any size. Computing there is preferred to only moving rows through
/// it, which is preferred to moving them through the engine.
pub const ONLY_CARRIED: f64 = 1e12;
const PAST_CLUSTER: f64 = 1e13;

/// The cost of moving rows by a route. `through_engine` is the cost without a cluster.
pub fn by_route(sites: &Sites, from: SiteId, route: Route, bytes: f64, through_engine: f64) -> f64 {
    match route {
        Route::Stays => 0.0,
        Route::Asked => CLUSTER_START + bytes,
        Route::Delivered(cluster) if sites.place(Some(cluster)) == from => CLUSTER_START + STAGE_BYTE * bytes,
        Route::Delivered(_) => ONLY_CARRIED + through_engine,
        Route::ThroughEngine => through_engine + if sites.routes.engine.is_some() { PAST_CLUSTER } else { 0.0 },
    }
}

pub fn movement(from: SiteId, to: SiteId, bytes: f64) -> f64 {
    if from == to {
        return 0.0;
    }
    let fetch = if from == ENGINE { 0.0 } else { FETCH_START + bytes };
    fetch + if to == ENGINE { 0.0 } else { STAGE_START + STAGE_BYTE * bytes }
}

/// Rows that go straight into their target need no temporary table.
pub fn insertion(from: SiteId, to: SiteId, bytes: f64) -> f64 {
    if from == to { 0.0 } else { movement(from, ENGINE, bytes) + FETCH_START }
}

/// A scalar that is read at one site and written into the SQL of another.
pub fn value(from: SiteId, to: SiteId) -> f64 {
    if from == to { 0.0 } else { FETCH_START }
}

pub fn work(rel: &Rel, place: SiteId, input_bytes: f64) -> f64 {
    let is_set_wise = match &*rel.op {
        Op::Join(_) | Op::Aggregate { .. } | Op::Window { .. } | Op::Compare(_) => true,
        Op::Sort { keys, .. } => !keys.is_empty(),
        _ => false,
    };
    match (is_set_wise, place == ENGINE) {
        (true, true) => ENGINE_START + SET_WISE_BYTE * input_bytes,
        (true, false) => SET_WISE_BYTE * input_bytes,
        (false, true) if rel.only_picks_columns() || matches!(*rel.op, Op::Sort { .. }) => 1.0,
        (false, true) if rel.stores().next().is_some() => FETCH_START + ASKED_BYTE * input_bytes,
        (false, true) => FETCH_START + ROW_WISE_BYTE * input_bytes,
        (false, false) => 0.0,
    }
}
