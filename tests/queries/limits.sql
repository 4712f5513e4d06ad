-- a_product_past_64_bits: engine-on-sqlite
SELECT id, CAST(dues * dues * dues * dues * dues AS text) AS a FROM src.ships

-- a_sum_past_64_bits_on_its_way: engine-on-sqlite
SELECT CAST(sum(CAST(sign(5 - id - 0.5) AS bigint) * 4000000000000000000) AS bigint) AS a FROM src.ships

-- a_quotient_of_many_digits: engine-on-sqlite engine-on-duckdb
SELECT id, CAST(round(id * 100000000000000000000000000.0 / 50000000000000000000.0, 1) AS text) AS a FROM src.ships

-- days_past_the_year_9999: engine-on-sqlite engine-on-mysql
SELECT id, built + 3000000 > DATE '9999-12-31' AS a, extract(year FROM make_date(9995 + id, 1, 1)) AS b FROM src.ships

-- the_case_of_new_and_growing_letters: engine-on-sqlite engine-on-mysql
SELECT id, upper('ɐა' || name) AS a, lower('ȺᲐ' || name) AS b FROM src.ships

-- products_past_38_digits: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, CAST(huge AS text) AS a, huge > 5 AS b, CAST(round(huge, -3) % 7 AS int) AS c, CAST(sign(-huge) AS int) AS d,
  CAST(floor(abs(huge)) - ceil(-huge) + trunc(huge, 1) AS text) AS e, round(huge / nullif(huge * 8, 0), 4) AS f
FROM (SELECT id, dues * 1234567890123456789012.5 * 98765432109876543210.1 AS huge FROM src.ships) s

-- sums_past_38_digits: engine-on-sqlite engine-on-duckdb
SELECT port, CAST(sum(huge) AS text) AS a, CAST(coalesce(max(huge), 0) > 0 AS int) AS b, count(DISTINCT huge) AS c,
  CAST(sum(sum(huge)) OVER (ORDER BY port ROWS 1 PRECEDING) AS text) AS d
FROM (
  SELECT port, dues * 1234567890123456789012 * 98765432109876543210 AS huge FROM src.ships
  UNION ALL SELECT port, 0.25 FROM ref.ports
) s
GROUP BY port
