# Small tables are copied whole. One more table is one more line, and a new column needs none.
for_each:
  - { name: customers, key: [customer_id] }
  - { name: regions, key: [postcode] }
steps:
  extract:
    source: { table: "erp.${name}" }
  load:
    target: { from: extract, table: "dwh.stg_${name}", mode: sync, keys: "${key}", create: true, on_drift: alter }
