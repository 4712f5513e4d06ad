steps:
  result:
    query: SELECT * FROM dwh.rate_log ORDER BY rate_sk
  write:
    target: { from: result, file: out/rate_log.csv }
