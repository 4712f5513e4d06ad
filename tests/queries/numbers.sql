-- whole_division:
SELECT id, a / b AS quotient, a % b AS remainder FROM src.gauges WHERE b <> 0

-- division_behind_a_case:
SELECT id, CASE WHEN b <> 0 THEN a / b END AS by_case, a / nullif(b, 0) AS by_nullif FROM src.gauges

-- division_by_zero: fails with division by zero
SELECT id, a / b AS quotient FROM src.gauges

-- text_that_is_no_number: fails with "58 cm"
SELECT id, CAST(label AS int) AS reading FROM src.gauges

-- text_that_is_a_number: engine-on-sqlite engine-on-mysql
SELECT id, CAST(label AS int) AS reading FROM src.gauges WHERE id <> 4

-- parentheses_count:
SELECT id, 1 - (b - a) AS difference, -(-a) AS same, 90 / (b * 3) AS share FROM src.gauges WHERE NOT (id = 6 OR b = 0)

-- cents_add_up:
SELECT sum(dues) AS total, sum(dues) = 0.8 AS is_exact FROM src.ships WHERE id IN (2, 6)

-- scales_add_up:
SELECT id, dues * 1.075 AS raised, dues + 0.001 AS nudged FROM src.ships

-- sevenths: engine-on-sqlite
SELECT id, dues / 7 AS daily FROM src.ships

-- halves_round_away:
SELECT id, round(dues) AS euros, round(dues, 1) AS dimes, CAST(dues AS int) AS as_int, floor(dues) AS down, ceil(dues) AS up, abs(dues) AS size FROM src.ships

-- means: engine-on-sqlite
SELECT port, avg(id) AS of_integers, avg(dues) AS of_decimals FROM src.ships GROUP BY port

-- floating_point: engine-on-sqlite
SELECT id, level * 4 - b AS scaled FROM src.gauges WHERE level > -3

-- extremes_skip_null:
SELECT id, least(a, b) AS lo, greatest(a, b) AS hi, coalesce(a, b) AS known FROM src.gauges

-- unknown_truth:
SELECT id, afloat OR port > 1 AS either, NOT afloat AS sunk, port IS NOT DISTINCT FROM 2 AS second_port FROM src.ships

-- not_in_a_list_with_null:
SELECT id FROM src.ships WHERE port NOT IN (1, NULL) OR id = 8

-- numbers_in_formats: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, to_char(level, 'FM999G990D00') AS shown, to_char(a, '0000MI') AS padded, to_number(label, 'S99') + 1 AS next FROM src.gauges

-- text_that_is_not_in_the_format: engine-on-sqlite engine-on-mysql engine-on-duckdb fails with is not a number in the format | invalid input syntax for type numeric
SELECT id, to_number(name, '999') AS n FROM src.ships
