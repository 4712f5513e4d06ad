# yaml-language-server: $schema=.schemas/test.json
# `downdraft test` runs this in memory.
tests:
  a move makes a new version:
    as_of: 2025-03-01
    given:
      extract:
        - { id: 1, name: Harbour Bakery, city: Oslo }
      dwh.dim_customer:
        - customer_sk: 1
          customer_id: 1
          name: Harbour Bakery
          city: Bergen
          valid_from: 2024-01-01
          valid_to: 9999-12-31
          is_current: true
    expect:
      dwh.dim_customer:
        - { customer_sk: 1, city: Bergen, valid_to: 2025-03-01, is_current: false }
        - { customer_sk: 2, city: Oslo, valid_to: 9999-12-31, is_current: true }
