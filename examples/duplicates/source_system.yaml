# Plays the source system: gives its table the rows of the day.
steps:
  today:
    source:
      file: data/${as_of:YYYY-MM-DD}.csv
      columns: { parcel: int, scanned: timestamp(0), place: varchar(20) }
  fill:
    target: { from: today, table: src.scans, mode: replace, create: true }
