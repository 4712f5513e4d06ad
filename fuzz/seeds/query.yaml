steps:
  rows:
    query: |
      WITH totals AS (
        SELECT id, sum(amount) AS total, count(DISTINCT name) AS names FROM src.sales GROUP BY id HAVING max(day) > DATE '2020-01-01'
      )
      SELECT t.id, CAST(t.total / nullif(t.names, 0) AS decimal(9,2)) AS amount,
             CASE WHEN r.name IN ('a', 'b') THEN substr(r.name, 1, 2) || 'x' ELSE coalesce(r.name, '') END AS name,
             row_number() OVER (PARTITION BY r.name ORDER BY t.id) AS sk
      FROM totals t LEFT JOIN ref.items r USING (id)
      WHERE NOT EXISTS (SELECT 1 FROM dwh.gone g WHERE g.id = t.id AND g.day + INTERVAL '1 day' < current_date)
        AND t.id > (SELECT max(id) FROM dwh.dim)
      UNION ALL
      SELECT * FROM (VALUES (1, 2.5, 'z', extract(year FROM current_timestamp))) v
      ORDER BY 1 DESC LIMIT 10 OFFSET 1
  load:
    target: { from: rows, table: dwh.new, create: true, mode: history, keys: [id], track: [name], current_flag: is_current }
