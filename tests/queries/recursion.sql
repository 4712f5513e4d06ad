-- rounds_outgrow_their_first_values:
WITH RECURSIVE r (n, big, word, day, total, odd, half) AS (
  SELECT 1, CAST(1 AS bigint), CAST('' AS text), DATE '2024-02-27', CAST(0 AS numeric), true, CAST(1 AS numeric)
  UNION ALL
  SELECT n + 1, big * 1000, word || 'Æ' || n || ' ', day + n, total + 99999.25, NOT odd, half * 0.5 FROM r WHERE n < 6
)
SELECT * FROM r

-- tree_with_the_round_on_either_side:
WITH RECURSIVE below AS (
  SELECT id, CAST(NULL AS text) AS town, CAST(name AS text) AS path FROM src.ships WHERE id = 1
  UNION ALL
  SELECT s.id, CAST(p.town AS text), b.path || '/' || coalesce(s.name, '?')
  FROM src.ships s LEFT JOIN ref.ports p ON p.port = s.port, below b
  WHERE s.id / 2 = b.id AND NOT EXISTS (SELECT 1 FROM src.gauges g WHERE g.id = s.id AND g.b = 0)
)
SELECT a.*, (SELECT count(*) FROM below b WHERE b.id > a.id) AS later FROM below a

-- rounds_match_text_exactly:
WITH RECURSIVE chain AS (
  SELECT port, CAST(flagship AS text) AS ship, 0 AS depth FROM ref.ports
  UNION ALL
  SELECT p.port, CAST(p.flagship AS text), depth + 1
  FROM chain c JOIN src.ships s ON s.name = c.ship JOIN ref.ports p ON p.port = s.port WHERE depth < 2
)
SELECT * FROM chain

-- union_ends_a_cycle: engine-on-sqlite engine-on-postgres engine-on-mysql engine-on-duckdb
WITH RECURSIVE reached AS (
  SELECT port AS n FROM src.ships
  UNION
  SELECT (SELECT max(s.id) FROM src.ships s WHERE s.id < r.n OR r.n = 1) FROM reached r
)
SELECT n FROM reached
