//! The settings that a session pins, whatever the server, the database or the role has. All others are honoured.

use crate::sql::Statement;

/// The settings that affect query results.
pub(crate) const SETTINGS: &[(&str, &str)] = &[
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "1"),
    ("bytea_output", "hex"),
    ("array_nulls", "on"),
    ("xmloption", "content"),
    ("transform_null_equals", "off"),
    ("quote_all_identifiers", "off"),
    ("gin_fuzzy_search_limit", "0"),
];

/// A failed check must not close the connection, and a target sits idle while its source is read.
const ENDURANCE: [&str; 2] = ["SET exit_on_error = off", "SET idle_in_transaction_session_timeout = 0"];

/// JIT costs a comparison more than it saves, and ANALYZE needs only 3,000 rows of a work table.
const SPEED: [&str; 2] = ["SET jit = off", "SET default_statistics_target = 10"];

/// A path that does not name `pg_temp` and `pg_catalog` searches them first. So no table hides a work table, no
/// function hides a built-in one, and no new target is temporary. The query gives no row, so a script prints nothing.
pub(super) const SEARCH_PATH: &str = "\
SELECT FROM unnest(current_schemas(false)) AS name
WHERE name !~ '^pg_'
HAVING set_config('search_path', coalesce(string_agg(quote_ident(name), ', '), ''), false) IS NULL";

pub(super) fn session() -> Vec<Statement> {
    let meaning = SETTINGS.iter().map(|(name, value)| format!("SET {name} = '{value}'").into());
    meaning.chain(ENDURANCE.into_iter().chain(SPEED).chain([SEARCH_PATH]).map(Statement::from)).collect()
}
