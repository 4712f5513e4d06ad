# Plays the source system: gives its table the rows of the day.
steps:
  today:
    source:
      file: data/${as_of:YYYY-MM-DD}.csv
      columns: { sku: varchar(8), name: varchar(40), price: "decimal(7,2)" }
  fill:
    target: { from: today, table: src.products, mode: replace, create: true }
