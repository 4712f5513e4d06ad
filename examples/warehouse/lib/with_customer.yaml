# Gives any fact the customer that held on its day. A customer who has not arrived yet gets a stub.
inputs: [facts]
output: keyed
steps:
  keyed:
    lookup:
      from: facts
      table: dwh.dim_customer
      keys: { customer_id: customer_id }
      columns: { customer_sk: customer_sk }
      as_of: ordered
      valid_from: valid_from
      valid_to: valid_to
      default: { customer_sk: "0" }
      infer:
        generated_key: customer_sk
        flag: is_inferred
        set: { region: "'Not known yet'", is_current: "true" }
