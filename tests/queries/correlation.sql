-- in_as_a_value:
SELECT id, port IN (SELECT port FROM ref.ports) AS known, name IN (SELECT flagship FROM ref.ports) AS leads, port NOT IN (SELECT port FROM ref.ports WHERE port > 9) AS in_nothing FROM src.ships

-- not_in_for_each_row:
SELECT id FROM src.ships s WHERE name NOT IN (SELECT flagship FROM ref.ports p WHERE p.port = s.port)

-- pairs_in_rows_with_null:
SELECT id, (port, name) IN (SELECT port, flagship FROM ref.ports) AS leads FROM src.ships

-- any_and_all:
SELECT id, dues >= ALL (SELECT dues FROM src.ships o WHERE o.port = s.port) AS dearest, port < ANY (SELECT a FROM src.gauges WHERE id < 6) AS below FROM src.ships s

-- exists_under_or:
SELECT id FROM src.ships s WHERE afloat AND dues > 100 OR NOT EXISTS (SELECT 1 FROM ref.ports p WHERE p.port = s.port) OR EXISTS (SELECT 1 FROM ref.ports WHERE port > 9)

-- count_by_inequality:
SELECT id, (SELECT count(*) FROM src.ships o WHERE o.dues < s.dues OR s.dues IS NULL) AS cheaper FROM src.ships s

-- count_with_having:
SELECT port, (SELECT count(*) + p.port FROM src.ships s WHERE s.port = p.port HAVING count(*) <> 2) AS n FROM ref.ports p

-- value_by_primary_key:
SELECT id, (SELECT coalesce(flagship, 'none') || '/' || s.id FROM ref.ports p WHERE p.port = s.port) AS leader FROM src.ships s

-- first_of_each_by_limit:
SELECT port, (SELECT name FROM src.ships s WHERE s.port = p.port ORDER BY dues DESC, id LIMIT 1 OFFSET 1) AS second FROM ref.ports p

-- two_levels_out:
SELECT port FROM ref.ports p WHERE EXISTS (SELECT 1 FROM src.ships s WHERE s.afloat AND s.id > (SELECT min(g.id) FROM src.gauges g WHERE g.b > p.port AND g.id <> s.id) AND s.port = p.port)

-- union_inside:
SELECT port, (SELECT sum(n) FROM (SELECT id AS n FROM src.ships s WHERE s.port = p.port UNION SELECT b FROM src.gauges g WHERE g.b > p.port) u) AS total FROM ref.ports p

-- outer_joins_inside:
SELECT id, (SELECT count(*) FROM ref.ports p FULL JOIN src.ships s ON s.port = p.port AND s.id > g.id) AS every, (SELECT count(s.id) FROM ref.ports p LEFT JOIN (SELECT * FROM src.ships WHERE id < g.id) s USING (port)) AS earlier FROM src.gauges g

-- lateral_top_two:
SELECT p.port, t.id, t.place FROM ref.ports p LEFT JOIN LATERAL (SELECT id, rank() OVER (ORDER BY dues) AS place FROM src.ships s WHERE s.port = p.port ORDER BY id DESC LIMIT 2) t ON t.id <> 3

-- subquery_in_an_outer_join:
SELECT p.port, s.id FROM ref.ports p LEFT JOIN src.ships s ON s.port = p.port AND s.dues = (SELECT max(dues) FROM src.ships o WHERE o.port = p.port) AND EXISTS (SELECT 1 FROM src.gauges g WHERE g.id = s.id AND g.id >= p.port)

-- subquery_over_groups:
SELECT port, sum((SELECT count(*) FROM src.gauges g WHERE g.id <= s.id)) AS n, (SELECT town FROM ref.ports p WHERE p.port = s.port) AS town FROM src.ships s GROUP BY port HAVING count(*) < (SELECT count(*) FROM src.gauges WHERE b > 3)

-- with_inside_a_subquery:
SELECT port, (WITH own AS (SELECT dues FROM src.ships s WHERE s.port = p.port) SELECT count(*) FROM own WHERE dues = (SELECT max(dues) FROM own)) AS dearest FROM ref.ports p

-- case_protects_a_subquery:
SELECT port, CASE WHEN port > 2 THEN (SELECT id FROM src.ships s WHERE s.port = p.port) END AS only_ship, CASE WHEN port > 9 THEN (SELECT id FROM src.ships) END AS never, CASE WHEN port < 4 THEN (SELECT sum(a / b) FROM src.gauges g WHERE g.id = p.port) END AS ratio FROM ref.ports p

-- rows_of_no_outer_row_cannot_fail:
SELECT port, (SELECT sum(a / b) FROM src.gauges g WHERE g.id = p.port) AS ratio FROM ref.ports p WHERE port < 4

-- one_value_from_a_whole_table: fails with more than one row
SELECT port, (SELECT id FROM src.ships) AS ship FROM ref.ports
