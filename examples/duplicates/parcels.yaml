# A parcel is scanned several times a day. Without `duplicates`, a repeated key would fail the run.
steps:
  scans:
    source: { table: src.scans }
  changes:
    table_comparison:
      from: scans
      table: dwh.parcels
      keys: [parcel]
      duplicates: sequence # each scan is compared with what the one before it left
      order_by: [scanned]
  load:
    target: { from: changes, table: dwh.parcels, create: true }
