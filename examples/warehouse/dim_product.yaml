# The price list is saved from a spreadsheet, with a title, semicolons and decimal commas. None of that needs a setting.
steps:
  price_list:
    source:
      file: data/${as_of:YYYY-MM-DD}/price_list.csv
      columns: { sku: varchar(8), product: varchar(40), price: "decimal(7,2)" }
  load:
    target:
      from: price_list
      table: dwh.dim_product
      create: true
      mode: history
      keys: [sku]
      generated_key: product_sk
      track: [price]
      valid_from: valid_from
      valid_to: valid_to
      first_valid_from: 2000-01-01
