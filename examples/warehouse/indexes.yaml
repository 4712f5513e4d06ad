# What no step does is written in the database's own SQL.
after: [fact_sales]
steps:
  by_customer:
    script:
      datastore: dwh
      text: CREATE INDEX IF NOT EXISTS fact_sales_by_customer ON fact_sales (customer_sk)
