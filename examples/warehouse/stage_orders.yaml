# An incremental extract: the subquery is read from the warehouse first, and goes to the ERP as a value.
steps:
  changed_orders:
    query: |
      SELECT * FROM erp.orders
      WHERE changed > (SELECT coalesce(max(changed), TIMESTAMP '2000-01-01 00:00:00') FROM dwh.stg_orders)
  load:
    target:
      from: changed_orders
      table: dwh.stg_orders
      create: true
      columns: { changed: timestamp(0) }
      on_drift: alter
      mode: upsert
      keys: [order_id]
