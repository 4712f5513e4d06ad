//! `AT TIME ZONE` in a form that needs no zone tables.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use chrono_tz::Tz;
use downdraft_dialects::values::zone;
use downdraft_dialects::{Function, Value};

use super::offsets::Offsets;
use super::{Occurrence, is_instant};
use crate::bind::query::coerce::cast;
use crate::ir::{Expr, ExprKind, Ids};

/// Finding a zone's transitions takes thousands of probes, and placing asks for them often.
static KNOWN: LazyLock<Mutex<HashMap<Tz, Arc<Offsets>>>> = LazyLock::new(Mutex::default);

/// The same value by the zone's rules, if it is a conversion to or from a zone that is a literal.
pub fn by_zone_rules(expr: &Expr, ids: &Ids) -> Option<Expr> {
    let ExprKind::Call(Function::InZone, operands) = &expr.kind else { return None };
    let Some(Value::Text(name)) = operands[1].as_literal() else { return None };
    let (zone, time) = (zone::named(name).ok()?, operands[0].clone());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let offsets = known.entry(zone).or_insert_with(|| Arc::new(Offsets::of(zone))).clone();
    drop(known);
    let moved = match is_instant(&time.ty) {
        true => offsets.local_time(time, ids),
        false => offsets.utc_time(time, Occurrence::Last, ids),
    };
    Some(cast(moved, &expr.ty))
}
