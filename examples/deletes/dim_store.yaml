# Finds the stores that left the source, and marks them instead of deleting them, since facts still point at them.
steps:
  stores:
    query: SELECT store, town, true AS is_open FROM src.stores
  changes:
    table_comparison:
      from: stores
      table: dwh.dim_store
      keys: [store]
      deletes: all
      max_deletes: 50% # more than that is a broken extract
  marked:
    map_operation:
      from: changes
      delete: { to: update, set: { is_open: "false" } }
  load:
    target: { from: marked, table: dwh.dim_store, create: true }
