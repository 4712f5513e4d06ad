# What no step does is written in the database's own SQL.
after: [fact_sales]
steps:
  by_channel:
    script:
      datastore: dwh
      transaction: false
      text: |
        DROP VIEW IF EXISTS sales_by_channel;
        CREATE VIEW sales_by_channel AS SELECT channel, sum(quantity) AS items FROM fact_sales GROUP BY channel
