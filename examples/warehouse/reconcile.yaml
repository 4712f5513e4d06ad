# Every item that was ordered is either sold or rejected.
steps:
  totals:
    query: |
      SELECT (SELECT sum(quantity) FROM dwh.stg_orders) AS erp,
             (SELECT sum(quantity) FROM dwh.stg_web_orders) AS web,
             (SELECT sum(quantity) FROM dwh.fact_sales) AS sold,
             (SELECT coalesce(sum(quantity), 0) FROM dwh.rejected_sales) AS rejected
  reconciled:
    assert: { from: totals, rules: { nothing_lost: erp + web = sold + rejected } }
