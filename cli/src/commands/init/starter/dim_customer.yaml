# yaml-language-server: $schema=.schemas/flow.json
# Keeps a version of each customer for every change. Run it, edit customers.csv, and run it again.
steps:
  extract:
    source: { file: customers.csv }
  customers:
    query: |
      SELECT id AS customer_id, trim(name) AS name, city, segment
      FROM extract
  load:
    target:
      from: customers
      table: dwh.dim_customer
      create: true
      mode: history
      keys: [customer_id]
      deletes: latest
      generated_key: customer_sk
      valid_from: valid_from
      valid_to: valid_to
      current_flag: is_current
