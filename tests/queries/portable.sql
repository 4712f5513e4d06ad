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
