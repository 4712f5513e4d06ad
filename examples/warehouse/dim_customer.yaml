# A move makes a version. A corrected name is written to all versions.
steps:
  customers:
    query: |
      SELECT c.*, coalesce(r.region, 'Unknown') AS region
      FROM dwh.stg_customers c LEFT JOIN dwh.stg_regions r ON r.postcode = c.postcode
  load:
    target:
      from: customers
      table: dwh.dim_customer
      create: true
      on_drift: alter
      mode: history
      keys: [customer_id]
      generated_key: customer_sk
      overwrite: [name]
      valid_from: valid_from
      valid_to: valid_to
      first_valid_from: 2000-01-01
      current_flag: { column: is_current }
      deletes: latest
      max_deletes: 20%
      unknown_member: { customer_sk: 0, name: Unknown, region: Unknown }
      inferred_flag: is_inferred
