-- lists_of_a_rows_values:
SELECT s.id, u.*, unnest(ARRAY[s.id, -s.id]) AS signed
FROM src.ships s, unnest(ARRAY[s.id, s.port, 7], ARRAY[s.name, 'x']) WITH ORDINALITY AS u (n, word, place) WHERE s.id > 5

-- series_of_a_rows_values: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT s.id, n, up.place, month, (SELECT count(*) FROM generate_series(seen, seen + INTERVAL '1 day', INTERVAL '7 hours')) AS shifts
FROM src.ships s CROSS JOIN generate_series(s.id, 3, -2) WITH ORDINALITY AS up (n, place)
LEFT JOIN LATERAL generate_series(built + TIME '10:00', built + INTERVAL '200 days', INTERVAL '3 months') AS month ON true

-- text_in_pieces: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, piece, (SELECT string_agg(letter, '.') FROM string_to_table(name, NULL) AS letter) AS letters
FROM src.ships LEFT JOIN unnest(string_to_array(name, 'r')) AS piece ON piece <> 'te'

-- only_arrays_are_opened: engine-on-sqlite engine-on-mysql engine-on-duckdb
WITH docs AS (
  SELECT id, CASE WHEN afloat THEN jsonb_build_array(name, dues, built, seen, jsonb_build_object('p', port)) ELSE to_jsonb(id) END AS doc
  FROM src.ships
)
SELECT id, jsonb_typeof(item) AS kind, item #>> '{}' AS shown, CAST(item.value ->> 'p' AS int) AS port
FROM docs, jsonb_array_elements(doc) AS item WHERE jsonb_typeof(doc) = 'array'

-- documents_of_groups: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT port, f.key, f.value, CAST(names AS text) AS names
FROM (
  SELECT port, jsonb_agg(name ORDER BY id DESC) AS names, jsonb_object_agg(id % 2, dues ORDER BY id) FILTER (WHERE id < 8) AS by_parity
  FROM src.ships GROUP BY port
) g LEFT JOIN jsonb_each_text(by_parity) f ON true

-- items_of_no_array: fails with cannot extract elements from an object
SELECT item FROM src.ships, jsonb_array_elements_text(jsonb_build_object('id', id)) AS item
