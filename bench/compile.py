#!/usr/bin/env python3
"""Times `downdraft sql` on generated flows of 500 and 5,000 steps, beside Python importing sqlglot."""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from timing import HEADER, Trial, argument_parser, rows, timed

STEPS_A_LOAD = 50
QUERIES = [
    "SELECT id, kind, trim(label) AS label, amount + {n} AS amount FROM {input}",
    "SELECT * FROM {input} WHERE amount <> {n}",
    "SELECT s.id, s.kind, coalesce(k.label, s.label) AS label, s.amount FROM {input} s LEFT JOIN db.kinds k USING (kind)",
    "SELECT id, kind, CASE WHEN amount > {n} THEN label || '+' ELSE label END AS label, amount FROM {input}",
    "SELECT id, kind, max(label) AS label, sum(amount) AS amount FROM {input} GROUP BY id, kind",
]


def flow(size: int) -> str:
    """Chains of queries, each of which ends in a table that is kept in sync."""
    steps: dict[str, object] = {}
    for n in range(size):
        chain, place = divmod(n, STEPS_A_LOAD)
        if place == 0:
            step: object = {"source": {"table": "db.items"}}
        elif place == STEPS_A_LOAD - 1:
            step = {"target": {"from": f"s{n - 1}", "table": f"db.result_{chain}", "mode": "sync", "keys": ["id"]}}
        else:
            step = {"query": QUERIES[n % len(QUERIES)].format(n=n, input=f"s{n - 1}")}
        steps[f"s{n}"] = step
    return json.dumps({"steps": steps}, indent=2)


def main() -> None:
    args = argument_parser(__doc__, repeat=9).parse_args()
    commands = {"import sqlglot": f"{sys.executable} -c 'import sqlglot'"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "downdraft.yaml").write_text("datastores: { db: { url: 'sqlite:db.db' } }")
        with closing(sqlite3.connect(folder / "db.db")) as database:
            database.execute("CREATE TABLE kinds (kind integer PRIMARY KEY, label text)")
            for table in ["items", *(f"result_{chain}" for chain in range(5000 // STEPS_A_LOAD))]:
                database.execute(f"CREATE TABLE {table} (id integer PRIMARY KEY, kind int, label text, amount bigint)")
        for size in (500, 5000):
            (folder / f"flow_{size}.yaml").write_text(flow(size))
            commands[f"{size:,} steps"] = f"{args.bin} sql flow_{size}.yaml > /dev/null"
        trials: dict[str, list[Trial]] = {way: [] for way in commands}
        for _ in range(args.repeat):
            for way, command in commands.items():
                trials[way].append(timed(command, folder))
    print(HEADER, *rows("compile", trials), sep="\n")


if __name__ == "__main__":
    main()
