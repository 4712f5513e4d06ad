#!/usr/bin/env python3
"""Times one kind of work at a time on PostgreSQL, for the constants of the optimizer's cost model."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import argument_parser, timed

ROWS, KEYS, PROBES = 300_000, 30_000, 3_000
# As the optimizer counts a row: 16, and for each value 4 and its length.
ROW_BYTES = 16 + (4 + 4) + 3 * (4 + 33) + (4 + 14) + (4 + 4)
BYTES = ROWS * ROW_BYTES
TABLES = f"""
CREATE TABLE a (id int PRIMARY KEY, x text, y text, z text, n numeric(12,2), day date);
INSERT INTO a SELECT i, md5('x' || i), md5('y' || i), md5('z' || i), i % 9973 / 4.0, date '2020-01-01' + i % 999
  FROM generate_series(1, {ROWS}) i ORDER BY 2;
CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b SELECT * FROM a ORDER BY y;
CREATE TABLE keys AS SELECT id FROM a ORDER BY z LIMIT {KEYS};
CREATE TABLE probes AS SELECT * FROM a ORDER BY z LIMIT {PROBES};
CREATE TABLE one AS SELECT * FROM a LIMIT 1; CREATE TABLE loaded (LIKE a)"""
# It needs every column, and does little with them.
COUNTS = "SELECT count(id) + count(x) + count(y) + count(z) + count(n) + count(day) AS n FROM "

Steps = dict[str, object]


def counting(rows: str, **before: object) -> Steps:
    return {**before, "q": {"query": COUNTS + rows}, "o": {"target": {"from": "q", "file": "out.csv"}}}


def staging(table: str) -> Steps:
    return counting("t", t={"data_transfer": {"from": table, "type": "table", "datastore": "dwh"}})


def loading(table: str) -> Steps:
    return {"o": {"target": {"from": table, "table": "dwh.loaded"}}}


def comparing(table: str, method: str, mode: str = "sync") -> Steps:
    return {"o": {"target": {"from": table, "table": "dwh.b", "mode": mode, "keys": ["id"], "method": method}}}


@dataclass(frozen=True)
class Work:
    """Its time, less that of the work named `beyond`, is divided by `units`."""

    steps: Steps
    beyond: str
    units: int
    unit: str
    options: str = ""


OFF = "--pushdown off"
WORK = {
    "nothing": Work(counting("dwh.one"), "", 1, "run"),
    "fetch": Work(counting("src.a"), "nothing", BYTES, "byte", OFF),
    "start of staging": Work(staging("src.one"), "nothing", 1, "table"),
    "fetch and stage": Work(staging("src.a"), "start of staging", BYTES, "byte"),
    "fetch and load": Work(loading("src.a"), "start of staging", BYTES, "byte"),
    "insert in SQL": Work(loading("dwh.a"), "nothing", BYTES, "byte"),
    "compare in SQL": Work(comparing("dwh.a", "auto"), "nothing", 2 * BYTES, "byte"),
    "fetch and compare, cached": Work(comparing("src.a", "cached"), "start of staging", 2 * BYTES, "byte"),
    "fetch and compare, sorted": Work(comparing("src.a", "sorted"), "start of staging", 2 * BYTES, "byte"),
    "row_by_row": Work(comparing("src.probes", "row_by_row", "upsert"), "start of staging", PROBES, "row"),
    "shipped keys": Work(counting("dwh.keys JOIN src.a USING (id)"), "start of staging", KEYS, "key"),
}


def psql(url: str, *statements: str) -> None:
    arguments = [part for statement in statements for part in ("-c", statement)]
    subprocess.run(["psql", "-Xq", "-v", "ON_ERROR_STOP=1", url, *arguments], check=True)


def measure(binary: str, urls: dict[str, str], repeat: int, folder: Path) -> None:
    (folder / "downdraft.yaml").write_text(json.dumps({"datastores": urls}))
    seconds = {"": 0.0}
    print("| Work | Fastest run, s | Nanoseconds | For each |\n|---|--:|--:|---|")
    for name, work in WORK.items():
        (folder / "flow.yaml").write_text(json.dumps({"steps": work.steps}))
        trials = []
        for _ in range(repeat):
            psql(urls["dwh"], "TRUNCATE loaded")
            trials.append(timed(f"{binary} run flow.yaml {work.options}", folder).seconds)
        seconds[name] = min(trials)
        each = (seconds[name] - seconds[work.beyond]) * 1e9 / work.units
        print(f"| {name} | {seconds[name]:.3f} | {each:,.1f} | {work.unit} |", flush=True)


def main() -> None:
    parser = argument_parser(__doc__, repeat=3)
    parser.add_argument("--postgres", required=True, help="the URL of a database on the server")
    args = parser.parse_args()
    urls = {name: f"{args.postgres.rpartition('/')[0]}/downdraft_costs_{name}" for name in ("src", "dwh")}
    try:
        psql(args.postgres, "CREATE DATABASE downdraft_costs_src")
        psql(urls["src"], TABLES, "VACUUM (FREEZE, ANALYZE)")
        psql(args.postgres, "CREATE DATABASE downdraft_costs_dwh TEMPLATE downdraft_costs_src", "CHECKPOINT")
        with tempfile.TemporaryDirectory() as scratch:
            measure(args.bin, urls, args.repeat, Path(scratch))
    finally:
        psql(args.postgres, *(f"DROP DATABASE IF EXISTS downdraft_costs_{name}" for name in urls))


if __name__ == "__main__":
    main()
