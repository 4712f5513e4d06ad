-- Makes a MariaDB server as awkward as it allows. scripts/servers.sh gives it to a server of its own as it starts.

SET GLOBAL sql_mode = 'ORACLE,ANSI,NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE,ONLY_FULL_GROUP_BY,NO_ZERO_DATE,ALLOW_INVALID_DATES';
SET GLOBAL old_mode = 'ZERO_DATE_TIME_CAST', explicit_defaults_for_timestamp = 0;
SET GLOBAL character_set_server = 'swe7', time_zone = '+12:45', lc_time_names = 'tr_TR', lc_messages = 'de_DE';
SET GLOBAL default_week_format = 6, div_precision_increment = 0, default_regex_flags = 'UNGREEDY,EXTENDED,MULTILINE';

SET GLOBAL autocommit = 0, completion_type = 'RELEASE', tx_isolation = 'READ-UNCOMMITTED';
SET GLOBAL foreign_key_checks = 0, unique_checks = 0, check_constraint_checks = 0;
SET GLOBAL default_storage_engine = 'MyISAM', default_tmp_storage_engine = 'MEMORY', innodb_default_row_format = 'redundant';
SET GLOBAL system_versioning_asof = '2001-01-01 00:00:00';

SET GLOBAL sql_select_limit = 1, max_join_size = 1, sql_big_selects = 0, sql_safe_updates = 1, sql_auto_is_null = 1;
SET GLOBAL max_sort_length = 64, sort_buffer_size = 1024, group_concat_max_len = 4, max_recursive_iterations = 1;
SET GLOBAL max_allowed_packet = 1048576, max_error_count = 0, sql_notes = 0;
SET GLOBAL idle_transaction_timeout = 1, net_write_timeout = 1, lock_wait_timeout = 0, innodb_lock_wait_timeout = 0;

SET GLOBAL join_cache_level = 8, sql_buffer_result = 1, tmp_table_size = 1024, query_cache_type = 'ON';
SET GLOBAL optimizer_switch = 'derived_merge=off,semijoin=off,mrr=on', in_predicate_conversion_threshold = 2;
