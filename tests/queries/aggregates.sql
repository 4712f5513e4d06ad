-- arithmetic_on_aggregates_of_constants:
SELECT 100 * count(1) AS a, -sum(2) AS b, abs(count('x')) AS c, CAST(max(2.5) AS int) AS d, 7 / count(*) AS e FROM src.ships

-- arithmetic_on_aggregates_of_constants_in_groups:
SELECT port, 100 * count(1) AS a, 6 / sum(1) AS b FROM src.ships GROUP BY port HAVING 2 * count(1) > 2

-- aggregates_of_constants_over_no_rows:
SELECT 2 * count(1) AS a, sum(1) + 1 AS b, min('x') AS c, count(NULL) AS d FROM src.ships WHERE id < 0

-- an_aggregate_that_null_swallows:
SELECT count(*) + CAST(NULL AS int) AS a FROM src.ships

-- a_total_that_selects_no_aggregate:
SELECT 1 AS one FROM src.ships HAVING count(*) > 0

-- windows_in_three_orders:
SELECT id, sum(1) OVER (ORDER BY id) AS a, count(*) OVER () AS b, rank() OVER (ORDER BY name) AS c,
  count(*) OVER (PARTITION BY port) AS d, max(id) OVER (PARTITION BY afloat ORDER BY id DESC) AS e
FROM src.ships

-- windows_of_constants:
SELECT id, 2 * count(1) OVER () AS a, sum(1) OVER (PARTITION BY 1 ORDER BY id) AS b, rank() OVER (ORDER BY 'x') AS c,
  lag('x'::text) OVER (ORDER BY id) AS d, 10 / sum(2) OVER (PARTITION BY port) AS e
FROM src.ships

-- grouped_and_sorted_by_constants:
SELECT 5 AS five, 'x' AS x, CAST(NULL AS int) AS gap, port, count(*) AS n FROM src.ships GROUP BY 1, 2, 3, port, 1 + 1
ORDER BY 1, 2, 3, 2 + 2, port LIMIT 3

-- no_rows_grouped_by_a_constant:
SELECT 3 AS three, count(*) AS n FROM src.ships WHERE id < 0 GROUP BY 1

-- a_constant_that_a_grouping_set_leaves_out:
SELECT kind, count(*) AS n FROM (SELECT 'ship' AS kind FROM src.ships) s GROUP BY ROLLUP (kind)

-- aggregates_of_outer_columns:
SELECT port, (SELECT max(s.id) + count(*) FROM ref.ports p WHERE p.port = s.port) AS a, (SELECT sum(s.dues)) AS b
FROM src.ships s GROUP BY port

-- aggregates_of_inner_and_outer_columns:
SELECT id, (SELECT sum(s.id + 0 * p.port) FROM ref.ports p) AS a, (SELECT count(s.name) FILTER (WHERE p.port > 2) FROM ref.ports p) AS b
FROM src.ships s

-- a_percentile_of_an_outer_column:
SELECT port, (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY s.id)) AS middle FROM src.ships s GROUP BY port

-- windows_of_outer_columns:
SELECT id, (SELECT sum(s.id) OVER () FROM ref.ports p ORDER BY p.port LIMIT 1) AS fourfold FROM src.ships s

-- distinct_aggregates: engine-on-sqlite
SELECT count(DISTINCT name) AS a, sum(DISTINCT dues) AS b, avg(DISTINCT port) AS c, max(DISTINCT name) AS d,
  count(DISTINCT 1) AS e, sum(DISTINCT 2) AS f, count(DISTINCT 'x') AS g, bool_or(DISTINCT afloat) AS h
FROM src.ships

-- distinct_spreads: engine-on-sqlite engine-on-mysql
SELECT stddev(DISTINCT port) AS a, var_pop(DISTINCT dues) AS b FROM src.ships

-- distinct_pieces: engine-on-sqlite engine-on-mysql
SELECT string_agg(DISTINCT name, '+') AS a, string_agg(DISTINCT name, '+' ORDER BY name DESC) AS b,
  string_agg(DISTINCT upper(name), '') FILTER (WHERE id < 5) AS c, string_agg(DISTINCT 'x', '+') AS d,
  string_agg(DISTINCT CAST(port AS text), '+' ORDER BY CAST(port AS text) NULLS FIRST) AS e
FROM src.ships

-- ordered_pieces: engine-on-sqlite engine-on-mysql
SELECT port, string_agg(name, '+' ORDER BY dues DESC NULLS LAST, id) AS a, string_agg('x', '' ORDER BY 1) AS b,
  sum(id ORDER BY name) AS c
FROM src.ships GROUP BY port
