-- subtotals:
SELECT port, afloat, grouping(port, afloat) AS level, count(*) AS n, sum(dues) AS total FROM src.ships GROUP BY ROLLUP (port, afloat)

-- grand_total_of_no_rows:
SELECT port, count(*) AS n FROM src.ships WHERE id < 0 GROUP BY GROUPING SETS ((port), ())

-- grouped_by_expression_and_key:
SELECT p.port, p.town, s.id % 2 + 1 AS parity, count(*) AS n FROM ref.ports p JOIN src.ships s ON s.port = p.port GROUP BY 1, s.id % 2

-- repeats_in_set_operations:
(SELECT port FROM src.ships EXCEPT ALL SELECT port FROM ref.ports) UNION ALL (SELECT port FROM src.ships INTERSECT ALL SELECT abs(b) / 4 FROM src.gauges)

-- first_of_each_and_ties:
SELECT id FROM (SELECT DISTINCT ON (port) id, dues FROM src.ships ORDER BY port, id DESC) t ORDER BY abs(dues) FETCH FIRST 2 ROWS WITH TIES

-- rows_compare_in_order:
SELECT id, (port, id) > (1, 2) AS later, (port, afloat) IN ((1, true), (2, NULL)) AS listed, afloat IS NOT TRUE AS idle FROM src.ships

-- sums_of_bigint_divide_exactly: engine-on-sqlite
SELECT sum(id) / 5 AS whole, sum(CAST(id AS bigint)) / 5 AS exact, max(extract(year FROM built)) / 100 AS centuries FROM src.ships

-- frames_by_time:
SELECT id, count(*) OVER (ORDER BY built RANGE BETWEEN INTERVAL '400 days' PRECEDING AND CURRENT ROW) AS recent, first_value(id) OVER w AS first_id FROM src.ships WHERE built IS NOT NULL WINDOW w AS (PARTITION BY port ORDER BY id)

-- a_calendar:
SELECT CAST(day AS date) AS day, n FROM generate_series(DATE '2024-02-27', DATE '2024-03-02', INTERVAL '2 days') AS day, generate_series(20, 1, -9) AS n

-- percentiles: engine-on-sqlite
SELECT port, percentile_cont(0.3) WITHIN GROUP (ORDER BY dues) AS between_two, percentile_disc(0.5) WITHIN GROUP (ORDER BY name DESC) FILTER (WHERE id <> 2) AS middle FROM src.ships GROUP BY ROLLUP (port)

-- ages_and_centuries:
SELECT id, extract(year FROM age(DATE '2001-08-30', built)) AS years, extract(month FROM age(seen, built)) AS months, extract(century FROM built) AS century FROM src.ships

-- made_from_parts: engine-on-sqlite engine-on-mysql
SELECT id, make_timestamp(2024, id, 29, id, 30, 1.5) AS made, to_char(a, 'FM000') AS padded, num_nulls(a, label) AS gaps, label LIKE ANY (ARRAY['5%', '%0']) AS liked FROM src.gauges

-- two_looks_at_a_group: engine-on-sqlite
SELECT afloat, mode() WITHIN GROUP (ORDER BY dues DESC) AS usual, corr(dues, id) AS r, covar_samp(dues, port) AS c, count(DISTINCT (port, dues)) FILTER (WHERE id <> 3) AS kinds FROM src.ships GROUP BY afloat

-- buckets_and_groups_of_patterns: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, name ISNULL AS unnamed, width_bucket(dues, 0, 25.5, 3) AS bucket, date_bin('25 minutes', seen, TIMESTAMP '2025-01-01') AS slot, substring(name FROM 'e(.)n') AS letter, regexp_count(name, '[aeiou]') AS vowels, format('%s: 1%% of %s', name, port) AS label FROM src.ships
