# A type 2 load. One customer moves, and another leaves and comes back.
steps:
  customers:
    query: SELECT customer_id, trim(name) AS name, city FROM src.customers
  changes:
    table_comparison:
      from: customers
      table: dwh.dim_customer
      keys: [customer_id]
      generated_key: customer_sk
      deletes: latest
  versions:
    history_preserving:
      from: changes
      valid_from: valid_from
      valid_to: valid_to
      current_flag: { column: is_current }
  keyed:
    key_generation: { from: versions, table: dwh.dim_customer, column: customer_sk }
  load:
    target: { from: keyed, table: dwh.dim_customer, create: true }
