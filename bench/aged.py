"""Workloads of a warehouse that has been in use for years: text keys, old versions, and no order on disk."""

from databases import Database
from workloads import (
    ARTICLES,
    CLOSE,
    DEFINITIONS,
    HISTORY_FLOW,
    NAMES,
    TODAY,
    YESTERDAY,
    Race,
    Setting,
    articles,
    commands,
)


def piped(setting: Setting, table: str, definition: str, *statements: str) -> str:
    """Copies a table of the source into a temporary one of the same name, and runs the statements."""
    stage = (
        f"CREATE TEMP TABLE {table} ({definition})",
        f"COPY {table} FROM STDIN (FORMAT binary)",
        f"ANALYZE {table}",
    )
    send = commands(setting.src, f"COPY {table} TO STDOUT (FORMAT binary)")
    return f"{send} | {commands(setting.dwh, *stage, *statements)}"


# History: the articles again, keyed by a plant and a code. Each has three closed versions.

KEYED = f"plant varchar(4), code varchar(18), {DEFINITIONS}"
KEY_VALUES = "'P' || article % 4, lpad(article::text, 18, '0')"
COMPARED = ["code", *NAMES.split(", ")]
AGED_HISTORY = (
    f"""CREATE TEMP TABLE changed AS SELECT a.*, d.article_sk
      FROM articles a FULL JOIN (SELECT * FROM dim_article WHERE is_current) d ON d.plant = a.plant AND d.code = a.code
      WHERE (a.{", a.".join(COMPARED)}) IS DISTINCT FROM (d.{", d.".join(COMPARED)})""",
    f"{CLOSE} FROM changed WHERE changed.article_sk = dim_article.article_sk",
    f"""INSERT INTO dim_article
      SELECT (SELECT max(article_sk) FROM dim_article) + row_number() OVER (ORDER BY plant, code), plant, code, {NAMES},
        '{TODAY}', '9999-12-31', true
      FROM changed WHERE code IS NOT NULL""",
)


def prepare_aged(setting: Setting, source: Database, keys: str = "NOT NULL") -> None:
    rows = int(ARTICLES * setting.scale)
    setting.dwh.execute(f"""
      CREATE TABLE dim_article (article_sk bigint, plant varchar(4) {keys}, code varchar(18) {keys}, {DEFINITIONS},
        valid_from date NOT NULL, valid_to date NOT NULL, is_current boolean NOT NULL);
      INSERT INTO dim_article
        SELECT article + (3 - age) * {rows}, {KEY_VALUES}, {NAMES}, date '{YESTERDAY}' - 200 * age,
          CASE WHEN age = 0 THEN date '9999-12-31' ELSE date '{YESTERDAY}' - 200 * (age - 1) END, age = 0
        FROM ({articles(1, rows, sqlite=False)}) AS a, generate_series(0, 3) AS age ORDER BY hashint8(article * 4 + age);
      ALTER TABLE dim_article ADD PRIMARY KEY (article_sk);
      CREATE INDEX dim_article_key ON dim_article (plant, code);""")
    source.execute(f"""
      CREATE TABLE articles ({KEYED});
      INSERT INTO articles SELECT {KEY_VALUES}, {NAMES} FROM ({articles(1, rows + rows // 100, sqlite=False)}) AS a
        WHERE article % 100 <> 7 ORDER BY hashint8(-article);
      ALTER TABLE articles ADD PRIMARY KEY (plant, code);
      UPDATE articles SET price = price + 0.25, shelf = 'B' || right(code, 3) WHERE code::int % 20 = 3;""")


def aged_flow(source: str) -> dict[str, str]:
    return {"auto": (HISTORY_FLOW % (source, "auto")).replace("[article]", "[plant, code]")}


def aged(setting: Setting) -> Race:
    prepare_aged(setting, setting.dwh)
    return Race("dim_article", commands(setting.dwh, *AGED_HISTORY), aged_flow("{ table: dwh.articles }"))


def aged_remote(setting: Setting) -> Race:
    prepare_aged(setting, setting.src)
    return Race("dim_article", piped(setting, "articles", KEYED, *AGED_HISTORY), aged_flow("{ table: src.articles }"))


def aged_csv(setting: Setting) -> Race:
    """Nothing says that the keys are not NULL, in the file or in the dimension."""
    prepare_aged(setting, setting.src, keys="NULL")
    setting.src.execute(f"\\copy articles TO '{setting.folder}/articles.csv' (FORMAT csv, HEADER)")
    stage = (f"CREATE TEMP TABLE articles ({KEYED})", "COPY articles FROM STDIN (FORMAT csv, HEADER)")
    load = commands(setting.dwh, *stage, "ANALYZE articles", *AGED_HISTORY)
    flows = aged_flow("{ file: articles.csv, columns: { code: varchar(18), barcode: varchar(13) } }")
    return Race("dim_article", f"{load} < articles.csv", flows)


def first_load(setting: Setting) -> Race:
    setting.src.execute(f"""
      CREATE TABLE articles (article integer PRIMARY KEY, {DEFINITIONS});
      INSERT INTO articles {articles(1, int(2 * ARTICLES * setting.scale), sqlite=False)};""")
    setting.dwh.execute(f"""
      CREATE TABLE dim_article (article_sk bigint PRIMARY KEY, article int NOT NULL, {DEFINITIONS},
        valid_from date NOT NULL, valid_to date NOT NULL, is_current boolean NOT NULL);
      CREATE INDEX dim_article_key ON dim_article (article);""")
    versions = f"SELECT row_number() OVER (ORDER BY article), *, date '{TODAY}', date '9999-12-31', true FROM articles"
    send = commands(setting.src, f"COPY ({versions}) TO STDOUT (FORMAT binary)")
    load = commands(setting.dwh, "COPY dim_article FROM STDIN (FORMAT binary)")
    return Race("dim_article", f"{send} | {load}", {"auto": HISTORY_FLOW % ("{ table: src.articles }", "auto")})


# Fact: receipt lines look up their card holder as of their day, their article and their till.

LINE = "line int, card int, code varchar(18), till int, sold date, paid decimal(10,2)"
FACT_FLOW = """steps:
  lines: { source: { table: %s.lines } }
  with_holder:
    lookup:
      from: lines
      table: dwh.dim_holder
      keys: { card: card }
      columns: { holder_sk: holder_sk }
      as_of: sold
      valid_from: valid_from
      valid_to: valid_to
      default: { holder_sk: "0" }
  with_article: { lookup: { from: with_holder, table: dwh.dim_code, keys: { code: code }, columns: { code_sk: code_sk } } }
  with_till: { lookup: { from: with_article, table: dwh.dim_till, keys: { till: till }, columns: { till_sk: till_sk } } }
  sales: { query: "SELECT line, holder_sk, code_sk, till_sk, sold, paid FROM with_till" }
  load: { target: { from: sales, table: dwh.fact_sale } }
"""
FACT_INSERT = """INSERT INTO fact_sale SELECT l.line, coalesce(h.holder_sk, 0), c.code_sk, t.till_sk, l.sold, l.paid
  FROM lines l LEFT JOIN dim_holder h ON h.card = l.card AND h.valid_from <= l.sold AND l.sold < h.valid_to
  LEFT JOIN dim_code c ON c.code = l.code LEFT JOIN dim_till t ON t.till = l.till"""


def prepare_fact(setting: Setting, source: Database) -> None:
    lines, cards, codes = (max(1, int(count * setting.scale)) for count in (1_000_000, 80_000, 25_000))
    source.execute(f"""
      CREATE TABLE lines ({LINE});
      INSERT INTO lines SELECT n, n * 104729 % {cards + cards // 50}, lpad((n * 613 % {codes})::text, 18, '0'), n % 450,
        date '2024-01-01' + (n % 360)::int, n % 20000 / 100.0 FROM generate_series(1, {lines}::bigint) AS n;
      ALTER TABLE lines ADD PRIMARY KEY (line);""")
    setting.dwh.execute(f"""
      CREATE TABLE dim_holder (holder_sk int PRIMARY KEY, card int NOT NULL, valid_from date NOT NULL, valid_to date NOT NULL);
      INSERT INTO dim_holder SELECT 1 + card * 5 + age, card, date '2024-01-01' + 72 * age, date '2024-01-01' + 72 * (age + 1)
        FROM generate_series(0, {cards - 1}) AS card, generate_series(0, 4) AS age ORDER BY hashint4(card * 5 + age);
      CREATE INDEX ON dim_holder (card);
      CREATE TABLE dim_code (code_sk int PRIMARY KEY, code varchar(18) NOT NULL);
      INSERT INTO dim_code SELECT n + 1, lpad(n::text, 18, '0') FROM generate_series(0, {codes - 1}) AS n ORDER BY hashint4(n);
      CREATE INDEX ON dim_code (code);
      CREATE TABLE dim_till (till_sk int PRIMARY KEY, till int NOT NULL UNIQUE);
      INSERT INTO dim_till SELECT n + 1, n FROM generate_series(0, 449) AS n;
      CREATE TABLE fact_sale (line int, holder_sk int, code_sk int, till_sk int, sold date, paid decimal(10,2));""")


def fact(setting: Setting) -> Race:
    prepare_fact(setting, setting.dwh)
    return Race("fact_sale", commands(setting.dwh, FACT_INSERT), {"auto": FACT_FLOW % "dwh"})


def fact_remote(setting: Setting) -> Race:
    prepare_fact(setting, setting.src)
    return Race("fact_sale", piped(setting, "lines", LINE, FACT_INSERT), {"auto": FACT_FLOW % "src"})


def fact_inferred(setting: Setting) -> Race:
    """One article in 100 has not reached its dimension yet, and gets a stub there."""
    prepare_fact(setting, setting.dwh)
    setting.dwh.execute("""
      DELETE FROM dim_code WHERE code_sk % 100 = 42;
      ALTER TABLE dim_code ADD inferred boolean NOT NULL DEFAULT false;""")
    # A query that fills a new table may use several workers, and that of an INSERT may not.
    stubs = """CREATE TEMP TABLE stubs (code_sk, code, inferred) AS
      SELECT (SELECT max(code_sk) FROM dim_code) + row_number() OVER (ORDER BY code COLLATE "C"), code, true
      FROM (SELECT DISTINCT code FROM lines l
        WHERE code IS NOT NULL AND NOT EXISTS (SELECT FROM dim_code c WHERE c.code = l.code)) AS late"""
    by_hand = commands(
        setting.dwh,
        "LOCK TABLE dim_code IN SHARE ROW EXCLUSIVE MODE",
        stubs,
        "INSERT INTO dim_code TABLE stubs",
        FACT_INSERT,
    )
    inferring = "{ code_sk: code_sk }, infer: { generated_key: code_sk, flag: inferred }"
    flow = (FACT_FLOW % "dwh").replace("{ code_sk: code_sk }", inferring)
    return Race("(SELECT * FROM fact_sale LEFT JOIN dim_code USING (code_sk))", by_hand, {"auto": flow})


def wide(setting: Setting) -> Race:
    """A master table of 120 columns is kept equal to another database's. One row in 100 changed."""
    kinds = [
        ("varchar(20)", "'M' || n * {0} % 7001"),
        ("decimal(13,2)", "n % (900 + {0}) / 4.0"),
        ("date", "date '2018-01-01' + n % (500 + {0})"),
    ]
    columns = {f"field_{place}": kinds[place % len(kinds)] for place in range(120)}
    definition = ", ".join(["material int", *(f"{name} {kind}" for name, (kind, _) in columns.items())])
    values = ", ".join(value.format(place + 1) for place, (_, value) in enumerate(columns.values()))
    for database, table in ((setting.src, "materials"), (setting.dwh, "master")):
        database.execute(f"""
          CREATE TABLE {table} ({definition});
          INSERT INTO {table} SELECT n, {values} FROM generate_series(1, {int(100_000 * setting.scale)}) AS n
            ORDER BY hashint4(n);
          ALTER TABLE {table} ADD PRIMARY KEY (material);""")
    setting.src.execute("UPDATE materials SET field_118 = field_118 + 1 WHERE material % 100 = 9")
    by_hand = piped(
        setting,
        "materials",
        definition,
        """CREATE TEMP TABLE changed AS SELECT s.*, m.material AS stored
          FROM materials s FULL JOIN master m ON m.material = s.material WHERE ROW(s.*) IS DISTINCT FROM ROW(m.*)""",
        "DELETE FROM master USING changed WHERE master.material = changed.stored",
        f"INSERT INTO master SELECT material, {', '.join(columns)} FROM changed WHERE material IS NOT NULL",
    )
    flow = "steps: { load: { target: { from: src.materials, table: dwh.master, mode: sync, keys: [material] } } }"
    return Race("master", by_hand, {"auto": flow})
