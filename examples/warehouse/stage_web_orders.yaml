# The web shop delivers a file each night. A row that cannot be read is kept aside, and the others are loaded.
steps:
  web_orders:
    source:
      file: data/${as_of:YYYY-MM-DD}/web_orders.jsonl
      columns: { order_id: int, customer_id: int, sku: varchar(8), quantity: int, ordered: date }
      on_error: reject
      max_failed: 5
  load:
    target: { from: web_orders, table: dwh.stg_web_orders, mode: upsert, keys: [order_id], create: true }
  unreadable:
    query: SELECT current_date AS night, file, line, raw, error FROM web_orders.fail
  keep_aside:
    target: { from: unreadable, table: dwh.unreadable_rows, mode: replace, filter: night = current_date, allow_empty: true, create: true }
