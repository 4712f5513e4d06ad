# stage_orders reads its own target, which must therefore exist. This adds no row.
steps:
  no_orders:
    query: SELECT * FROM erp.orders WHERE false
  create:
    target: { from: no_orders, table: dwh.stg_orders, mode: upsert, keys: [order_id], create: true }
