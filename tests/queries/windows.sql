-- newest_of_each_group:
SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY port ORDER BY built DESC, id) AS age FROM src.ships) aged WHERE age = 1

-- ranks_of_text:
SELECT id, rank() OVER (ORDER BY name DESC) AS by_name, dense_rank() OVER (ORDER BY dues) AS by_dues, count(*) OVER (PARTITION BY name) AS namesakes FROM src.ships

-- sums_so_far:
SELECT id, sum(dues) OVER (ORDER BY id) AS so_far, sum(port) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS last_three FROM src.ships

-- neighbours:
SELECT id, lead(name) OVER (ORDER BY id) AS next_name, lag(port, 3, 0) OVER (ORDER BY id) AS earlier_port FROM src.ships

-- window_before_filter:
SELECT id, fleet FROM (SELECT id, afloat, count(*) OVER (PARTITION BY port) AS fleet FROM src.ships) counted WHERE NOT afloat

-- case_protects_beside_a_window:
SELECT id, CASE WHEN row_number() OVER (ORDER BY id) > 1 THEN 100 / (id - 1) END AS share FROM src.ships

-- case_protects_beside_an_aggregate:
SELECT port, CASE WHEN count(*) = 1 THEN 100 / (port - 1) END AS share FROM src.ships GROUP BY port

-- having_protects_its_select_list:
SELECT port, 100 / (port - 1) AS share FROM src.ships GROUP BY port HAVING count(*) < 3

-- a_window_reads_the_column_and_not_the_item_of_its_name:
SELECT -port AS port, rank() OVER (ORDER BY port) AS place FROM src.ships

-- places_may_go_below_zero:
SELECT id, row_number() OVER w * -1 AS a, rank() OVER w + -9 AS b, dense_rank() OVER w * -id AS c, ntile(2) OVER w / -1 AS d FROM src.ships WINDOW w AS (ORDER BY id)
