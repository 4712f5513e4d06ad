//! The cost model, in nanoseconds. `bench/costs.py` times each kind of work on PostgreSQL.
//!
//! The costs of starting something are not times. They only settle small jobs, in favour of SQL, which can be reviewed.

use super::sites::{ENGINE, SiteId, Sites};
use crate::ir::{Op, Rel};
use crate::route::Route;

pub const IMPOSSIBLE: f64 = f64::INFINITY;

const FETCH_START: f64 = 8e3;
const FETCH_BYTE: f64 = 4.4;
/// A temporary table is created, written, analyzed and read again.
const STAGE_START: f64 = 40e3;
const STAGE_BYTE: f64 = 6.0;
const STAGE_ROUND_TRIPS: f64 = 4.0;
const ENGINE_START: f64 = 800e3;
const ROW_WISE_BYTE: f64 = 0.2;
/// The engine sends values to their column's database as literals, and reads their stored forms back.
const ASKED_BYTE: f64 = 3.0 * FETCH_BYTE;
/// A join, group or sort, for each byte of its inputs.
const SET_WISE_BYTE: f64 = 2.0;
/// A comparison reads every value of both sides, which a database does row by row.
const COMPARED_BYTE_IN_SQL: f64 = 6.0;
/// Reading through a link is preferred to a move, and a table's own database to a link.
pub const LINK: f64 = 1.0;
/// One key that is bound and looked up.
const SHIPPED_KEY: f64 = 5.5e3;
const SHIPPED_KEY_BYTES: f64 = 16.0;
/// One query of `row_by_row`.
const PROBE: f64 = 100e3;
pub const SORT_BYTE: f64 = 4.0;
/// A cache takes fresh memory, which the system must clear. A stream uses the same few batches again.
pub const CACHE_BYTE: f64 = 0.8;
/// A join tests whether one version holds at one row's time.
pub const TESTED_PAIR: f64 = 60.0;
/// A row or the start or end of a version is sorted among the others and summed.
pub const SWEPT_ROW: f64 = 1500.0;
/// No advice is given for a move of fewer bytes between two databases.
pub const WORTH_ADVICE: f64 = 10e6;

/// A cluster takes about a second to plan and schedule one read or write.
const CLUSTER_START: f64 = 1e9;
/// Discourages keeping shared relations in a cluster: the target is better at repeated small reads.
pub const KEPT_IN_CLUSTER: f64 = 1e11;
/// Penalties that make a configured cluster win at any size. Computing there is preferred to only moving rows through
/// it, which is preferred to moving them through the engine.
pub const ONLY_CARRIED: f64 = 1e13;
const PAST_CLUSTER: f64 = 1e14;

/// The cost of moving rows by a route. `through_engine` is the cost without a cluster.
pub fn by_route(sites: &Sites, from: SiteId, route: Route, bytes: f64, through_engine: f64) -> f64 {
    match route {
        Route::Stays => 0.0,
        Route::Asked => CLUSTER_START + FETCH_BYTE * bytes,
        Route::Delivered(cluster) if sites.place(Some(cluster)) == from => CLUSTER_START + STAGE_BYTE * bytes,
        Route::Delivered(_) => ONLY_CARRIED + through_engine,
        Route::ThroughEngine => through_engine + if sites.routes.engine.is_some() { PAST_CLUSTER } else { 0.0 },
    }
}

/// What the network between the engine and a site adds.
fn travel(sites: &Sites, place: SiteId, round_trips: f64, bytes: f64) -> f64 {
    let Some(network) = sites.database(place).map(|database| database.network) else { return 0.0 };
    let sending = network.bytes_per_second.map_or(0.0, |rate| bytes / rate as f64);
    1e9 * (round_trips * network.latency.as_secs_f64() + sending)
}

pub fn movement(sites: &Sites, from: SiteId, to: SiteId, bytes: f64) -> f64 {
    if from == to {
        return 0.0;
    }
    let fetch = FETCH_START + FETCH_BYTE * bytes + travel(sites, from, 1.0, bytes);
    let stage = STAGE_START + STAGE_BYTE * bytes + travel(sites, to, STAGE_ROUND_TRIPS, bytes);
    (if from == ENGINE { 0.0 } else { fetch }) + if to == ENGINE { 0.0 } else { stage }
}

/// Rows that go straight into their target need no temporary table.
pub fn insertion(sites: &Sites, from: SiteId, to: SiteId, bytes: f64) -> f64 {
    if from == to { 0.0 } else { movement(sites, from, ENGINE, bytes) + FETCH_START + travel(sites, to, 1.0, bytes) }
}

/// A scalar that is read at one site and written into the SQL of another.
pub fn value(sites: &Sites, from: SiteId) -> f64 {
    FETCH_START + travel(sites, from, 1.0, 0.0)
}

pub fn shipped_keys(sites: &Sites, to: SiteId, keys: f64) -> f64 {
    SHIPPED_KEY * keys + travel(sites, to, 0.0, SHIPPED_KEY_BYTES * keys)
}

/// A query for each row.
pub fn probes(sites: &Sites, place: SiteId, rows: f64) -> f64 {
    PROBE * rows + travel(sites, place, rows, 0.0)
}

pub fn work(rel: &Rel, place: SiteId, input_bytes: f64) -> f64 {
    let is_set_wise = match &*rel.op {
        Op::Join(_) | Op::Aggregate { .. } | Op::Window { .. } | Op::Compare(_) => true,
        Op::Sort { keys, .. } => !keys.is_empty(),
        _ => false,
    };
    match (is_set_wise, place == ENGINE) {
        (true, true) => ENGINE_START + SET_WISE_BYTE * input_bytes,
        (true, false) if matches!(*rel.op, Op::Compare(_)) => COMPARED_BYTE_IN_SQL * input_bytes,
        (true, false) => SET_WISE_BYTE * input_bytes,
        (false, true) if rel.only_picks_columns() || matches!(*rel.op, Op::Sort { .. }) => 1.0,
        (false, true) if rel.stores().next().is_some() => FETCH_START + ASKED_BYTE * input_bytes,
        (false, true) => FETCH_START + ROW_WISE_BYTE * input_bytes,
        (false, false) => 0.0,
    }
}
