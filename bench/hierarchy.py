"""A hierarchy of a million accounts is flattened to each one's top account, depth and path."""

from workloads import Race, Setting, commands

ACCOUNTS = 1_000_000
TOP_ACCOUNTS = 10
FLATTENED = """WITH RECURSIVE tree AS (
    SELECT id, id AS top, 0 AS depth, CAST(code AS text) AS path FROM {accounts} WHERE parent IS NULL
    UNION ALL
    SELECT a.id, t.top, t.depth + 1, t.path || '/' || a.code FROM tree t JOIN {accounts} a ON a.parent = t.id
  ) SELECT * FROM tree"""
FLOW = f"""steps:
  flattened: {{ query: "{FLATTENED.format(accounts="dwh.accounts").replace(chr(10), " ")}" }}
  load: {{ target: {{ from: flattened, table: dwh.account_paths }} }}
"""


def hierarchy(setting: Setting) -> Race:
    """An account has four children on average, and the rows are in no order on disk."""
    setting.dwh.execute(f"""
      CREATE TABLE accounts (id int PRIMARY KEY, parent int, code varchar(12) NOT NULL);
      INSERT INTO accounts
        SELECT n, CASE WHEN n > {TOP_ACCOUNTS} THEN n / 5 + hashint4(n) % (n / 10 + 1) * sign(hashint4(n))::int END,
          'A' || n
        FROM generate_series(1, {int(ACCOUNTS * setting.scale)}) n ORDER BY hashint4(-n);
      CREATE INDEX accounts_parent ON accounts (parent);
      CREATE TABLE account_paths (id int, top int, depth int, path text);""")
    by_hand = f"INSERT INTO account_paths {FLATTENED.format(accounts='accounts')}"
    return Race("account_paths", commands(setting.dwh, "SET jit = off", by_hand), {"auto": FLOW})
