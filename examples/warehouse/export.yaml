# Sales by day and region, and the orders that need attention, as files for a spreadsheet.
after: [reconcile]
steps:
  result:
    query: |
      SELECT f.ordered, c.region, count(*) AS orders, sum(f.amount) AS amount
      FROM dwh.fact_sales f JOIN dwh.dim_customer c ON c.customer_sk = f.customer_sk
      GROUP BY 1, 2
      ORDER BY 1, 2
  write:
    target: { from: result, file: out/sales_by_region.csv, spreadsheet: true }
  rejected:
    query: SELECT * FROM dwh.rejected_sales ORDER BY channel, order_id
  write_rejected:
    target: { from: rejected, file: out/rejected_sales.csv, spreadsheet: true }
