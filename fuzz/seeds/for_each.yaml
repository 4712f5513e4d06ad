description: 'It''s one flow for each table.'
for_each:
  - &first { name: a, keys: [id], test: "id <> 0" }
  - { <<: *first, name: b, keys: [id, name] }
steps:
  native: { sql: { datastore: src, text: "SELECT * FROM ${name} WHERE ${test}" } }
  changes: { table_comparison: { from: native, table: "dwh.${name}", keys: "${keys}", deletes: all, ignore: [day] } }
  soft:
    map_operation:
      from: changes
      update: { set: { amount: before(amount) + amount } }
      delete: { to: update, set: { is_current: "false" } }
  load: { target: { from: soft, table: "dwh.${name}" } }
