# Each order gets the customer and the price that held on its day. One that breaks a rule waits in rejected_sales
# until its source is mended.
steps:
  orders:
    query: |
      SELECT 'erp' AS channel, order_id, customer_id, sku, quantity, ordered FROM dwh.stg_orders
      UNION ALL
      SELECT 'web', order_id, customer_id, sku, quantity, ordered FROM dwh.stg_web_orders
  with_customer:
    use: { file: lib/with_customer.yaml, inputs: { facts: orders } }
  with_product:
    lookup:
      from: with_customer
      table: dwh.dim_product
      keys: { sku: sku }
      columns: { product_sk: product_sk, price: price }
      as_of: ordered
      valid_from: valid_from
      valid_to: valid_to
  checked:
    validation:
      from: with_product
      rules:
        known_product: product_sk IS NOT NULL
        positive_quantity: quantity > 0
      max_failed: 40%
  sales:
    query: |
      SELECT channel, order_id, ordered, customer_sk, product_sk, quantity,
             line_amount(quantity, price) AS amount, current_date AS first_loaded
      FROM checked.pass
  load:
    target:
      from: sales
      table: dwh.fact_sales
      create: true
      mode: sync
      keys: [channel, order_id]
      insert_only: [first_loaded]
  rejected:
    query: SELECT channel, order_id, sku, quantity, failed_rules FROM checked.fail
  keep_aside:
    target: { from: rejected, table: dwh.rejected_sales, mode: replace, allow_empty: true, create: true }
