params:
  least: { type: "decimal(9,2)", default: 1.5 }
  since: date
steps:
  file:
    source: { file: "in/${as_of:YYYYMMDD}.csv", on_error: reject, max_failed: 3, line_column: line, join_rank: 5 }
  rows: { query: "SELECT id, amount, day FROM file WHERE day >= :since" }
  checked: { validation: { from: rows, rules: { large: "amount > :least", known: id IS NOT NULL } } }
  found:
    lookup: { from: checked.pass, table: ref.dim, keys: { id: id }, columns: { sk: sk }, as_of: day,
              valid_from: valid_from, valid_to: valid_to, default: { sk: -1 } }
  split: { case: { from: found, when: { even: id % 2 = 0 }, match: all } }
  moved: { data_transfer: { from: split.even, type: table, datastore: dwh, fetch_size: 100 } }
  load: { target: { from: moved, table: dwh.facts, mode: replace, filter: "day >= :since" } }
  rest: { target: { from: split.default, table: dwh.new, create: true, mode: upsert, keys: id } }
  rejects: { target: { from: file.fail, file: out.jsonl } }
