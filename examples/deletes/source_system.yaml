# Plays the source system: gives its table the rows of the day.
steps:
  today:
    source:
      file: data/${as_of:YYYY-MM-DD}.csv
      columns: { store: int, town: varchar(20) }
  fill:
    target: { from: today, table: src.stores, mode: replace, create: true }
