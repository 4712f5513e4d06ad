//! Session settings whose server defaults could change a result or needlessly stop a run.

use super::Flavor;
use crate::sql::Statement;

/// MariaDB sorts text and bytes by no more than this many of their first characters, of up to four bytes each.
pub(super) const SORTED_CHARACTERS: i64 = 16_384;

pub(super) fn statements(flavor: Flavor) -> Vec<Statement> {
    let modes = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_UNSIGNED_SUBTRACTION,NO_ENGINE_SUBSTITUTION";
    let rounding = if flavor == Flavor::Mariadb { ",TIME_ROUND_FRACTIONAL" } else { "" };
    let mode = format!("sql_mode = '{modes}{rounding}'");
    // MariaDB wants room for 15 rows, with each key at its longest.
    let buffer = if flavor == Flavor::Mariadb { 64 << 20 } else { 16 << 20 };
    let sorting = format!("max_sort_length = {}, sort_buffer_size = {buffer}", 4 * SORTED_CHARACTERS);
    let mut lines = vec![
        mode.as_str(),
        "time_zone = '+00:00', lc_time_names = 'en_US', lc_messages = 'en_US'",
        "autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1",
        "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0",
        "group_concat_max_len = 1073741824, div_precision_increment = greatest(@@div_precision_increment, 4) DIV 1",
        sorting.as_str(),
        "join_buffer_size = 67108864",
    ];
    match flavor {
        Flavor::Mariadb => lines.extend([
            "check_constraint_checks = 1, default_regex_flags = 0, system_versioning_asof = DEFAULT",
            // A script tells by a note whether it created a table.
            "sql_notes = 1",
            // A recursive query would stop at the limit with only a warning.
            "max_recursive_iterations = 4294967295",
            // The subquery cache treats parameters that differ only in case as equal.
            "optimizer_switch = 'subquery_cache=off'",
            // Higher levels allow a hash join, which misses some NULLs that `<=>` should match.
            "join_cache_level = 2",
            // Trying every order of a dozen tables that are joined by one key takes minutes.
            "optimizer_search_depth = 4",
        ]),
        Flavor::Mysql => lines.push("windowing_use_high_precision = 1, cte_max_recursion_depth = 4294967295"),
    }
    vec![
        format!("SET NAMES utf8mb4 COLLATE {}", flavor.exact_collation()).into(),
        format!("SET {}", lines.join(",\n  ")).into(),
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ".into(),
    ]
}
