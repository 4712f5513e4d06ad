steps:
  rows:
    query: >
      SELECT id, upper(trim(name)) AS name, amount
      FROM src.items WHERE name LIKE 'é%' OR amount BETWEEN 1 AND 2.5
  changes:
    table_comparison:
      from: rows
      table: dwh.dim
      keys: [id]
      generated_key: sk
      deletes: latest
      max_deletes: 10%
      duplicates: sequence
      order_by: [amount DESC NULLS FIRST]
      method: sorted
  versions:
    history_preserving:
      { from: changes, valid_from: valid_from, valid_to: valid_to, overwrite: [name], open_end: null,
        close: day_before, first_valid_from: 1900-01-01, current_flag: { column: is_current, set: true } }
  keyed: { key_generation: { from: versions, table: dwh.dim, column: sk, increment: 2 } }
  load: { target: { from: keyed, table: dwh.dim, keys: [sk] } }
