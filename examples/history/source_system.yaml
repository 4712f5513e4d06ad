# Plays the source system: gives its table the rows of the day.
steps:
  today:
    source:
      file: data/${as_of:YYYY-MM-DD}.csv
      columns: { customer_id: int, name: varchar(40), city: varchar(20) }
  fill:
    target: { from: today, table: src.customers, mode: replace, create: true }
