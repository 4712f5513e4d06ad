steps:
  result:
    query: SELECT * FROM dwh.dim_customer ORDER BY customer_id, valid_from
  write:
    target: { from: result, file: out/dim_customer.csv }
