steps:
  result:
    query: SELECT * FROM dwh.dim_product ORDER BY sku
  write:
    target: { from: result, file: out/dim_product.csv }
