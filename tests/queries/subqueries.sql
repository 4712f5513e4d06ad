-- some_row_exists:
SELECT port FROM ref.ports p WHERE EXISTS (SELECT 1 FROM src.ships s WHERE s.port = p.port AND s.dues > 5)

-- no_row_exists:
SELECT id FROM src.ships s WHERE NOT EXISTS (SELECT 1 FROM ref.ports p WHERE p.port = s.port)

-- not_in_rows_with_null:
SELECT port FROM ref.ports WHERE port NOT IN (SELECT port FROM src.ships) OR port = 2

-- in_rows_of_text:
SELECT id FROM src.ships WHERE name IN (SELECT flagship FROM ref.ports)

-- count_for_each_row:
SELECT port, (SELECT count(*) FROM src.ships s WHERE s.port = p.port) AS ships FROM ref.ports p

-- least_of_its_group:
SELECT id FROM src.ships s WHERE dues = (SELECT min(dues) FROM src.ships t WHERE t.port = s.port)

-- one_value_from_many_rows: fails with more than one row
SELECT port, (SELECT name FROM src.ships s WHERE s.port = p.port) AS ship FROM ref.ports p
