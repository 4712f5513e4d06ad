#!/usr/bin/env python3
"""Times the 22 TPC-H queries as flows, beside the same SQL in PostgreSQL or in DataFusion's own front end.

Without --postgres the flows read Parquet files, with `--pushdown off`. The first run fills the folder or database with
the data, and later runs use it again.
"""

import argparse
import csv
import json
import math
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from databases import psql
from timing import Trial, argument_parser, median, timed

ROOT = Path(__file__).resolve().parent.parent
MONEY = "decimal(15,2)"
# Each table's key, and its columns without their prefix.
TABLES = {
    "region": ("r_regionkey", "r", "regionkey int; name char(25); comment varchar(152)"),
    "nation": ("n_nationkey", "n", "nationkey int; name char(25); regionkey int; comment varchar(152)"),
    "part": (
        "p_partkey",
        "p",
        f"""partkey int; name varchar(55); mfgr char(25); brand char(10); type varchar(25); size int;
          container char(10); retailprice {MONEY}; comment varchar(23)""",
    ),
    "supplier": (
        "s_suppkey",
        "s",
        f"""suppkey int; name char(25); address varchar(40); nationkey int; phone char(15); acctbal {MONEY};
          comment varchar(101)""",
    ),
    "partsupp": (
        "ps_partkey, ps_suppkey",
        "ps",
        f"partkey int; suppkey int; availqty int; supplycost {MONEY}; comment varchar(199)",
    ),
    "customer": (
        "c_custkey",
        "c",
        f"""custkey int; name varchar(25); address varchar(40); nationkey int; phone char(15); acctbal {MONEY};
          mktsegment char(10); comment varchar(117)""",
    ),
    "orders": (
        "o_orderkey",
        "o",
        f"""orderkey int; custkey int; orderstatus char(1); totalprice {MONEY}; orderdate date; orderpriority char(15);
          clerk char(15); shippriority int; comment varchar(79)""",
    ),
    "lineitem": (
        "l_orderkey, l_linenumber",
        "l",
        f"""orderkey int; partkey int; suppkey int; linenumber int; quantity {MONEY}; extendedprice {MONEY};
          discount {MONEY}; tax {MONEY}; returnflag char(1); linestatus char(1); shipdate date; commitdate date;
          receiptdate date; shipinstruct char(25); shipmode char(10); comment varchar(44)""",
    ),
}
# Without the first, PostgreSQL takes hours over the original queries 17 and 20.
INDEXES = ["lineitem (l_partkey, l_suppkey)", "orders (o_custkey)", "partsupp (ps_suppkey)"]

Contender = Callable[[], Trial]


def queries() -> dict[int, str]:
    """The texts in the `tpchgen` crate, with the specification's validation parameters."""
    cargo = ["cargo", "metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"]
    packages = json.loads(subprocess.check_output(cargo, cwd=ROOT))["packages"]
    manifest = next(Path(package["manifest_path"]) for package in packages if package["name"] == "tpchgen")
    source = (manifest.parent / "src/q_and_a/queries.rs").read_text()
    texts = re.findall(r'pub const Q\d+: &str = r#"(.*?)"#', source, re.DOTALL)
    found = {}
    for number, line in enumerate((ROOT / "tests/tpch_parameters.txt").read_text().splitlines(), 1):
        text = texts[number - 1].replace(" day (3)", " day").replace("revenue:s", "revenue")
        for position, value in reversed(list(enumerate(line.split("|"), 1))):
            text = text.replace(f":{position}", value)
        text = re.sub(r"create view (.*? as)(.*?);(.*?);.*", r"with \1 (\2) \3", text, flags=re.DOTALL)
        found[number] = text.strip().rstrip(";")
    return found


def generate(kind: str, folder: Path, scale: float) -> None:
    subprocess.run(["tpchgen-cli", kind, f"--scale-factor={scale}", f"--output-dir={folder}"], check=True)


def fill(url: str, scale: float) -> None:
    def execute(sql: str) -> str:
        return subprocess.check_output(psql(url), shell=True, input=sql, text=True)

    if execute("SELECT to_regclass('lineitem')").strip():
        return
    with tempfile.TemporaryDirectory() as folder:
        generate("csv", Path(folder), scale)
        script = ["BEGIN;"]
        for table, (key, prefix, columns) in TABLES.items():
            definitions = ", ".join(f"{prefix}_{column.strip()} NOT NULL" for column in columns.split(";"))
            script.append(f"CREATE TABLE {table} ({definitions});")
            script.append(f"\\copy {table} FROM '{folder}/{table}.csv' (FORMAT csv, HEADER, FREEZE)")
            script.append(f"ALTER TABLE {table} ADD PRIMARY KEY ({key});")
        execute("\n".join([*script, *(f"CREATE INDEX ON {index};" for index in INDEXES), "COMMIT; ANALYZE;"]))


def by_downdraft(
    sql: str, source: Callable[[str], dict[str, str]], options: str, args: argparse.Namespace
) -> Contender:
    read = [table for table in TABLES if re.search(rf"\b{table}\b", sql)]
    steps: dict[str, object] = {table: {"source": source(table)} for table in read}
    steps |= {"answer": {"query": sql}, "save": {"target": {"from": "answer", "file": "flow.csv"}}}
    (args.scratch / "flow.yaml").write_text(json.dumps({"steps": steps}))
    return lambda: timed(f"{args.bin} run flow.yaml {options}", args.scratch)


def in_postgres(sql: str, args: argparse.Namespace) -> tuple[Contender, Contender]:
    command = f"{psql(args.postgres)} -c {shlex.quote(f'COPY ({sql}) TO STDOUT (FORMAT csv, HEADER)')} > original.csv"
    return lambda: timed(command, args.scratch), by_downdraft(sql, lambda table: {"table": f"db.{table}"}, "", args)


def in_engine(sql: str, args: argparse.Namespace) -> tuple[Contender, Contender]:
    import datafusion  # type: ignore[import-not-found, unused-ignore]

    def file(table: str) -> str:
        return str(args.data.resolve() / f"{table}.parquet")

    def original() -> Trial:
        """Inside this process, so that Python's start-up does not count against it."""
        start = time.perf_counter()
        context = datafusion.SessionContext(
            datafusion.SessionConfig({"datafusion.sql_parser.parse_float_as_decimal": "true"})
        )
        for table in TABLES:
            context.register_parquet(table, file(table))
        context.sql(sql).write_csv(args.scratch / "original.csv", with_header=True)
        return Trial(time.perf_counter() - start, 0)

    return original, by_downdraft(sql, lambda table: {"file": file(table)}, "--pushdown off", args)


def agree(folder: Path) -> bool:
    """Whether both answers have the same rows, in any order since ties have none."""

    def cell(text: str) -> tuple[float, str]:
        return (float(text), "") if re.fullmatch(r"-?[\d.]+", text) else (0, text.rstrip())

    def table(name: str) -> list[list[tuple[float, str]]]:
        with open(folder / name, newline="") as file:
            return sorted([cell(text) for text in row] for row in list(csv.reader(file))[1:])

    ours, theirs = table("flow.csv"), table("original.csv")
    pairs = (pair for rows in zip(ours, theirs, strict=False) for pair in zip(*rows, strict=True))
    return len(ours) == len(theirs) and all(a[1] == b[1] and math.isclose(a[0], b[0], abs_tol=1e-5) for a, b in pairs)


def main() -> None:
    parser = argument_parser(__doc__, repeat=3)
    parser.add_argument("queries", nargs="*", type=int, default=range(1, 23))
    parser.add_argument("--postgres", metavar="URL", help="a database that is empty, or that an earlier run filled")
    parser.add_argument("--data", type=Path, default=ROOT / "target/tpch", help="the folder of the Parquet files")
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    if args.postgres:
        fill(args.postgres, args.scale)
    elif not args.data.exists():
        generate("parquet", args.data, args.scale)

    texts, totals = queries(), [0.0, 0.0]
    print("| Query | Original, s | Flow, s | Ratio |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        project = {"datastores": {"db": {"url": args.postgres}} if args.postgres else {}}
        (args.scratch / "downdraft.yaml").write_text(json.dumps(project))
        for number in args.queries:
            contenders = (in_postgres if args.postgres else in_engine)(texts[number], args)
            turns = [[contender() for contender in contenders] for _ in range(args.repeat)]
            if not agree(args.scratch):
                sys.exit(f"query {number}: the answers differ")
            original, flow = (median(list(trials)) for trials in zip(*turns, strict=True))
            totals = [totals[0] + original, totals[1] + flow]
            print(f"| {number} | {original:.2f} | {flow:.2f} | {flow / original:.2f} |", flush=True)
    print(f"| all | {totals[0]:.2f} | {totals[1]:.2f} | {totals[1] / totals[0]:.2f} |")


if __name__ == "__main__":
    main()
