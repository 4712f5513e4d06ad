# Plays the source system: gives its table the rows of the day.
steps:
  today:
    source:
      file: data/${as_of:YYYY-MM-DD}.csv
      columns: { currency: varchar(3), per_euro: "decimal(9,4)" }
  fill:
    target: { from: today, table: src.rates, mode: replace, create: true }
