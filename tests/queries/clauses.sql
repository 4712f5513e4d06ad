-- null_sorts_last:
SELECT id FROM src.ships ORDER BY dues, id LIMIT 3

-- null_sorts_first_descending:
SELECT id FROM src.ships ORDER BY dues DESC, id LIMIT 2 OFFSET 2

-- sum_of_a_limit:
SELECT sum(port) AS total FROM (SELECT port FROM src.ships ORDER BY id DESC LIMIT 2) newest

-- filter_after_a_limit:
SELECT id FROM (SELECT id, afloat FROM src.ships ORDER BY id LIMIT 4) oldest WHERE afloat

-- sums_of_no_rows:
SELECT count(*) AS ships, sum(dues) AS dues, min(built) AS oldest FROM src.ships WHERE id > 99

-- groups_that_qualify:
SELECT port, max(dues) AS dearest FROM src.ships GROUP BY port HAVING count(*) >= 2 AND sum(dues) > 0

-- aggregates_with_filters:
SELECT port, count(*) FILTER (WHERE afloat) AS afloat, bool_or(afloat) AS any_afloat FROM src.ships GROUP BY port

-- join_on_exact_text:
SELECT s.id, p.port FROM src.ships s JOIN ref.ports p ON p.flagship = s.name

-- outer_join_then_filter:
SELECT s.id, p.town FROM src.ships s LEFT JOIN ref.ports p ON p.port = s.port WHERE p.flagship IS NULL

-- outer_join_with_conditions:
SELECT s.id, p.town FROM src.ships s LEFT JOIN ref.ports p ON p.port = s.port AND s.afloat AND p.port > 1

-- outer_join_nulls_constants:
SELECT s.id, p.known, p.flagship FROM src.ships s LEFT JOIN (SELECT port, 'yes' AS known, coalesce(flagship, 'none') AS flagship FROM ref.ports) p USING (port)

-- both_sides_kept:
SELECT port, s.id, p.town FROM src.ships s FULL JOIN ref.ports p USING (port)

-- join_without_equality:
SELECT s.id, p.port FROM src.ships s, ref.ports p WHERE p.port > s.port * 2

-- table_with_itself:
SELECT a.id, b.id AS sister FROM src.ships a JOIN src.ships b ON b.built = a.built AND b.id > a.id

-- union_widens_types:
SELECT name, id AS size FROM src.ships UNION ALL SELECT town, 2.5 FROM ref.ports

-- union_of_text:
SELECT name FROM src.ships UNION SELECT flagship FROM ref.ports

-- except_of_text:
SELECT name FROM src.ships EXCEPT SELECT flagship FROM ref.ports

-- intersect_of_text:
SELECT name FROM src.ships INTERSECT SELECT flagship FROM ref.ports

-- with_read_twice:
WITH fleets AS (SELECT port, count(*) AS ships FROM src.ships GROUP BY port) SELECT port FROM fleets WHERE ships = (SELECT min(ships) FROM fleets)

-- literal_table:
SELECT s.id, c.coast FROM src.ships s JOIN (VALUES (1, 'east'), (3, 'west')) c (port, coast) ON c.port = s.port
