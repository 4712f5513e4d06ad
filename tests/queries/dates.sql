-- year_month_day:
SELECT id, extract(year FROM built) AS y, extract(month FROM built) AS m, extract(day FROM built) AS d FROM src.ships

-- days_between:
SELECT id, built - 1 AS eve, DATE '2030-01-01' - built AS days FROM src.ships

-- date_meets_timestamp:
SELECT id, CAST(seen AS date) AS seen_on FROM src.ships WHERE seen BETWEEN DATE '2025-01-15' AND TIMESTAMP '2025-01-15 22:45:10.5'

-- shorter_months: engine-on-sqlite
SELECT id, CAST(built + INTERVAL '6' MONTH AS date) AS survey, date_trunc('month', seen) AS month_start FROM src.ships

-- dates_as_text:
SELECT id, to_char(built, 'YYYYMMDD') AS day_key, to_char(seen, 'DD.MM.YYYY HH24:MI:SS') AS stamp FROM src.ships

-- text_as_dates: engine-on-sqlite engine-on-mysql engine-on-duckdb
SELECT id, to_date(to_char(built, 'MM/DD/YYYY'), 'MM/DD/YYYY') AS built FROM src.ships

-- weeks_and_quarters: engine-on-sqlite
SELECT id, extract(week FROM built) AS week, extract(isodow FROM built) AS weekday, extract(quarter FROM built) AS quarter FROM src.ships

-- named_zones:
SELECT id, seen AT TIME ZONE 'UTC' AT TIME ZONE 'australia/sydney' AS sydney, built AT TIME ZONE 'America/Denver' AS denver,
  seen AT TIME ZONE 'Asia/Kolkata' AT TIME ZONE 'Europe/Paris' AS paris, to_timestamp(id) AT TIME ZONE 'Asia/Tokyo' AS tokyo
FROM src.ships
