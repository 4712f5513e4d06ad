-- signs_after_operators:
SELECT id, a*-1 AS b, a+-b AS c, a- -b AS d, 7/-2 AS e, a=-11 AS f FROM src.gauges WHERE a>-12 AND a>=-11 AND a<>-1 AND b<+7

-- comments_after_operators:
SELECT id, a+/* one /* two */ */1 AS b, a>--three
0 AS c FROM src.gauges

-- a_sign_binds_tighter_than_a_power: engine-on-sqlite
SELECT id, -b ^ 2 AS a, 2 ^ -1 ^ 2 AS b, 2 ^ 3 ^ 2 AS c, 2 * -3 ^ 2 AS d FROM src.gauges

-- a_match_binds_tighter_than_a_comparison:
SELECT id, afloat = name ~~ 't%' AS a, NOT afloat IS NULL AS b, id = 1 IS TRUE AS c, 'n' || id + 1 AS d FROM src.ships

-- signs_of_signs:
SELECT id, -(-b) AS a, b - (-1) AS b, - - 1 AS c, -b % 3 AS d, b - (b - 1) AS e, 24 / (2 * 3) * b AS f FROM src.gauges

-- strings_in_every_form:
SELECT 'a'
  'b' AS a, E'\x41\101\u00e9\'\q' AS b, U&'d\0061t!' AS c, U&'!0061' UESCAPE '!' AS d, $x$it's $$ --$x$ AS e, 1.e1 AS f, .5 AS g
