//! What `ANALYZE` found out about a table's columns.

use downdraft_compiler::catalog::{Statistics, Table};
use downdraft_dialects::Type;

/// The first field of each row after the table's.
pub const TAG: &str = "statistics";

/// `pg_stats` has only the columns that the role may read. No value leaves it but the first and the last day.
///
/// A negative `n_distinct` is a share of the rows. It is applied to those that were counted then, since newer rows may
/// all be further versions of the same keys.
pub const QUERY: &str = "
    SELECT t.oid, 'statistics', a.attnum, s.*
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN pg_attribute a ON a.attrelid = t.oid, LATERAL (
      SELECT CASE WHEN n_distinct < 0 THEN -n_distinct * t.reltuples ELSE n_distinct END::text AS distinct_values,
        null_frac::text, most_common_freqs[1]::text AS commonest,
        CASE WHEN a.atttypid = 16 AND most_common_vals IS NOT NULL THEN
          coalesce(most_common_freqs[array_position(most_common_vals::text::boolean[], true)], 0) END::text AS trues,
        avg_width::text, days.*
      FROM pg_stats, LATERAL (
        SELECT min(day[1]) AS first_day, max(day[1]) AS last_day
        FROM regexp_matches(CASE WHEN a.atttypid IN (1082, 1114, 1184)
          THEN concat(most_common_vals::text, histogram_bounds::text) END, '[0-9]{4}-[0-9-]{5}', 'g') AS day) days
      WHERE schemaname = n.nspname AND tablename = t.relname AND attname = a.attname AND inherited = t.relhassubclass
      OFFSET 0) s
    WHERE a.attnum > 0 AND t.oid = ANY ({tables}) ORDER BY 1, 3";

/// A rarer value may have been sampled a few times by chance, which would overstate it many times.
const LEAST_COMMON_SHARE: f64 = 0.002;

/// `fields` are those of the inner SELECT.
pub fn read(table: &Table, position: usize, fields: &[String]) -> Option<Statistics> {
    let [distinct, nulls, commonest, trues, width, first_day, last_day] = fields else { return None };
    let number = |text: &str| text.parse::<f64>().ok();
    let rows = table.rows? as f64;
    let of_rows = |share: f64| Statistics::count(share * rows);
    let ty = &table.columns[position].ty;
    Some(Statistics {
        columns: vec![position],
        distinct: number(distinct).filter(|count| *count > 0.0).map(Statistics::count),
        nulls: number(nulls).filter(|_| table.columns[position].nullable).map(of_rows),
        commonest: number(commonest).filter(|share| *share >= LEAST_COMMON_SHARE).map(of_rows),
        trues: number(trues).map(of_rows),
        bytes: number(width).filter(|_| ty.is_text() || matches!(ty, Type::Binary | Type::Json)).map(Statistics::count),
        days: first_day.parse().ok().zip(last_day.parse().ok()),
    })
}
