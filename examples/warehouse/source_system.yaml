# Plays the ERP system: enters the day's new and changed rows in its database.
for_each:
  - name: regions
    key: [postcode]
    columns: { postcode: varchar(5), region: varchar(20) }
  - name: customers
    key: [customer_id]
    columns: { customer_id: int, name: varchar(40), postcode: varchar(5) }
  - name: orders
    key: [order_id]
    columns:
      { order_id: int, customer_id: int, sku: varchar(8), quantity: int, ordered: date, changed: timestamp(0) }
steps:
  today:
    source: { file: "data/${as_of:YYYY-MM-DD}/erp/${name}.csv", columns: "${columns}", optional: true }
  enter:
    target: { from: today, table: "erp.${name}", mode: upsert, keys: "${key}", create: true, on_drift: alter }
