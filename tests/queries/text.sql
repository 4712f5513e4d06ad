-- equality_is_exact:
SELECT id, name = 'tern' AS same, name <> 'Tern' AS other, name IN ('TERN', 'tern ', '') AS listed FROM src.ships

-- filter_on_text:
SELECT id FROM src.ships WHERE name = 'tern'

-- order_by_code_point:
SELECT id FROM src.ships WHERE name >= 'V' AND name < 'u'

-- like_minds_case:
SELECT id, name LIKE 't%' AS lower_t, name LIKE '_gir' AS one_letter, name LIKE '9#%#_%' ESCAPE '#' AS escaped FROM src.ships

-- backslash_and_quote:
SELECT id, '\n' || '''' AS literal FROM src.ships WHERE name = '9%_c:\tmp' OR name = 'Vår''s Wake'

-- distinct_names:
SELECT DISTINCT name FROM src.ships

-- groups_of_text:
SELECT town, count(*) AS ports FROM ref.ports GROUP BY town

-- counts_and_extremes:
SELECT count(*) AS ships, count(name) AS named, count(DISTINCT name) AS names, min(nullif(name, '')) AS lo, max(name) AS hi FROM src.ships

-- first_by_name:
SELECT id FROM src.ships ORDER BY name, id LIMIT 5

-- joined_text:
SELECT id, name || '.' AS with_null, concat(port, ':', name) AS without_null FROM src.ships

-- parts_of_text:
SELECT id, length(name) AS letters, substr(name, 2, 3) AS middle, trim(name) AS bare, replace(name, 't', '+') AS swapped, position('t' IN name) AS at FROM src.ships

-- letter_case: engine-on-sqlite
SELECT id, upper(name) AS big, lower(name) AS small FROM src.ships

-- padded_and_cut: engine-on-sqlite
SELECT id, lpad(name, 6, '.') AS padded, left(name, 3) AS head, right(name, 1) AS tail FROM src.ships

-- patterns: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, split_part(name, ':', 1) AS drive, regexp_replace(name, '[er]', '-', 'g') AS masked, md5(name) AS digest FROM src.ships WHERE name ~ '^[0-9t]' OR name ILIKE 'v%'

-- names_in_a_list: engine-on-sqlite engine-on-mysql
SELECT port, string_agg(name, ';' ORDER BY name DESC) AS names FROM src.ships GROUP BY port

-- values_as_text:
SELECT id, CAST(dues AS text) AS dues, CAST(port AS text) AS port, CAST(built AS text) AS built FROM src.ships

-- sha256_digests: engine-on-sqlite
SELECT id, encode(sha256(convert_to(name, 'UTF8')), 'hex') AS digest, encode(sha256('abc'), 'hex') AS known FROM src.ships
