steps:
  result:
    query: SELECT * FROM dwh.parcels ORDER BY parcel
  write:
    target: { from: result, file: out/parcels.csv }
