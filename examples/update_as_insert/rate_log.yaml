# Keeps every value that a rate has had: an update becomes an insert, and gets a key of its own.
steps:
  rates:
    query: SELECT currency, per_euro, current_date AS seen FROM src.rates
  changes:
    table_comparison:
      from: rates
      table: dwh.rate_log
      keys: [currency]
      compare: [per_euro]
      generated_key: rate_sk # of a currency's rows, the latest is compared
  appended:
    map_operation: { from: changes, update: insert }
  keyed:
    key_generation: { from: appended, table: dwh.rate_log, column: rate_sk }
  load:
    target: { from: keyed, table: dwh.rate_log, create: true }
