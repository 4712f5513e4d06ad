# A type 1 load: a new product is inserted, a changed one is overwritten, and an unchanged one is not touched.
steps:
  products:
    source: { table: src.products }
  load:
    target: { from: products, table: dwh.dim_product, mode: upsert, keys: [sku], create: true }
