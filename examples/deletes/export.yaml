steps:
  result:
    query: SELECT * FROM dwh.dim_store ORDER BY store
  write:
    target: { from: result, file: out/dim_store.csv }
