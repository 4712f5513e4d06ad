"""Flows and data whose cost could grow faster than their size. Each shape makes its tables, and gives its steps."""

from collections.abc import Callable
from dataclasses import dataclass

from databases import Database, Mariadb

Steps = dict[str, object]


@dataclass(frozen=True)
class Shape:
    """`size` is N. The flow reads and writes the datastore `db`."""

    size: int
    make: Callable[[Database, int], Steps]
    options: str = ""


def fill(database: Database, table: str, columns: str, values: str, rows: int) -> None:
    """`values` are expressions of `n`, which counts from 1."""
    if isinstance(database, Mariadb):
        numbers = f"SELECT seq AS n FROM seq_1_to_{rows}"
    else:
        numbers = f"SELECT value AS n FROM generate_series(1, {rows}) AS value"
    database.execute(f"CREATE TABLE {table} ({columns}); INSERT INTO {table} SELECT {values} FROM ({numbers}) AS s;")


def export(step: str, file: str = "out.csv") -> object:
    return {"target": {"from": step, "file": file}}


def query(sql: str) -> Steps:
    return {"q": {"query": sql}, "out": export("q")}


# N is the size of the flow, over a table of 100 rows.


def items(database: Database) -> None:
    fill(database, "items", "id int PRIMARY KEY, kind int, amount int", "n, n % 7 + 1, n", 100)


def chain(link: Callable[[int, str], tuple[Steps, str]], *, loads: bool = False) -> Callable[[Database, int], Steps]:
    """`link` gives the steps that follow an input, and their output. A flow that `loads` may make work tables."""

    def make(database: Database, size: int) -> Steps:
        items(database)
        steps: Steps = {"s0": {"source": {"table": "db.items"}}}
        last = "s0"
        for place in range(1, size + 1):
            added, last = link(place, last)
            steps |= added
        load = {"target": {"from": last, "table": "db.result", "create": True, "mode": "replace"}}
        return steps | {"out": load if loads else export(last)}

    return make


def validation(place: int, last: str) -> tuple[Steps, str]:
    return {f"s{place}": {"validation": {"from": last, "rules": {"r": f"amount / kind <> -{place}"}}}}, f"s{place}.pass"


def validation_with_rejects(place: int, last: str) -> tuple[Steps, str]:
    steps, passed = validation(place, last)
    return steps | {f"rejects{place}": export(f"s{place}.fail", f"rejects{place}.csv")}, passed


def split_and_merge(place: int, last: str) -> tuple[Steps, str]:
    merged = f"SELECT id, kind, amount + 1 AS amount FROM c{place}.hit UNION ALL SELECT * FROM c{place}.default"
    split = {"case": {"from": last, "when": {"hit": f"amount = {place}"}}}
    return {f"c{place}": split, f"s{place}": {"query": merged}}, f"s{place}"


def grouping(place: int, last: str) -> tuple[Steps, str]:
    sql = f"SELECT id, max(kind) AS kind, min(amount) AS amount FROM {last} GROUP BY id"
    return {f"s{place}": {"query": sql}}, f"s{place}"


def lookup(place: int, last: str) -> tuple[Steps, str]:
    found = {"from": last, "table": "db.items", "keys": {"amount": "amount"}, "columns": {f"kind{place}": "kind"}}
    return {f"s{place}": {"lookup": found | {"on_missing": "fail"}}}, f"s{place}"


def full_joins(database: Database, size: int) -> Steps:
    items(database)
    joins = " ".join(f"FULL JOIN db.items i{place} USING (id)" for place in range(size))
    return query(f"SELECT id, i0.amount FROM db.items {joins}")


def union_branches(database: Database, size: int) -> Steps:
    items(database)
    return query(" UNION ALL ".join(f"SELECT id, {place} AS branch FROM db.items" for place in range(size)))


# N is the number of rows.


def repeated_keys(condition: str) -> Callable[[Database, int], Steps]:
    def make(database: Database, size: int) -> Steps:
        fill(database, "visits", "id int, country int", "n, n % 3", size)
        return query(
            f"SELECT count(*) AS n FROM db.visits v WHERE EXISTS (SELECT 1 FROM db.visits w WHERE {condition})"
        )

    return make


def long_value(database: Database, size: int) -> Steps:
    fill(database, "orders", "id int, terms int", "n, 1", size)
    fill(database, "terms", "id int, body text", f"n, '{'x' * 50_000}'", 1)
    return query("SELECT o.id, left(t.body, o.id % 9) AS part FROM db.orders o JOIN db.terms t ON t.id = o.terms")


def versions(database: Database, size: int) -> Steps:
    """Three currencies have a rate for each period."""
    columns = "currency int, starts int, ends int, rate int, PRIMARY KEY (currency, starts)"
    fill(database, "rates", columns, "n % 3, n, n + 3, n", size)
    fill(database, "sales", "currency int, period int", "n % 3, n + 1", size)
    found = {"from": "db.sales", "table": "db.rates", "keys": {"currency": "currency"}, "columns": {"rate": "rate"}}
    period = {"as_of": "period", "valid_from": "starts", "valid_to": "ends"}
    return {"priced": {"lookup": found | period}, "out": export("priced")}


def sync(database: Database, size: int) -> Steps:
    """The keys are text in the source and numbers in the target."""
    fill(database, "source", "code varchar(10) PRIMARY KEY, amount int", "n, n + n % 2", size)
    fill(database, "mirror", "code int PRIMARY KEY, amount int", "n, n", size)
    return {"out": {"target": {"from": "db.source", "table": "db.mirror", "mode": "sync", "keys": ["code"]}}}


def nullable_keys(database: Database, size: int) -> Steps:
    fill(database, "source", "code int, amount int", "n * 2, n", size)
    fill(database, "mirror", "code int, amount int", "n, n", size)
    database.execute("CREATE INDEX mirror_code ON mirror (code)")
    return {"out": {"target": {"from": "db.source", "table": "db.mirror", "mode": "upsert", "keys": ["code"]}}}


def shipped_keys(database: Database, size: int) -> Steps:
    """A few text keys from the engine are looked for in a table without an index."""
    fill(database, "parts", "code varchar(10), amount int", "n, n", size)
    wanted = f"SELECT CAST(n * 50 AS text) AS code FROM generate_series(1, {size // 50}) AS g (n)"
    return query("SELECT code, amount FROM held JOIN db.parts USING (code)") | {
        "wanted": {"query": wanted},
        "held": {"data_transfer": {"from": "wanted", "type": "file"}},
    }


IN_THE_ENGINE = "--pushdown off"
SHAPES = {
    "validations": Shape(30, chain(validation)),
    "rejects": Shape(20, chain(validation_with_rejects)),
    "splits": Shape(10, chain(split_and_merge)),
    "splits-loaded": Shape(10, chain(split_and_merge, loads=True)),
    "groupings": Shape(30, chain(grouping)),
    "groupings-loaded": Shape(30, chain(grouping, loads=True)),
    "lookups": Shape(10, chain(lookup)),
    "full-joins": Shape(4, full_joins),
    "union-branches": Shape(100, union_branches),
    "repeated-keys": Shape(100_000, repeated_keys("w.country = v.country"), IN_THE_ENGINE),
    "later-visits": Shape(100_000, repeated_keys("w.country = v.country AND w.id > v.id"), IN_THE_ENGINE),
    "long-value": Shape(5_000, long_value, IN_THE_ENGINE),
    "versions": Shape(10_000, versions),
    "converted-keys": Shape(10_000, sync),
    "nullable-keys": Shape(10_000, nullable_keys),
    "shipped-keys": Shape(20_000, shipped_keys),
}
