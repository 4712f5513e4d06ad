#!/usr/bin/env python3
"""Parses the SQL of the dialects that no server runs. Run it after the tests, which write that SQL.

sqlglot reads every statement. It knows no procedural blocks and no clients' commands, so those are
taken off here and the queries inside them are parsed. It has no dialect for SAP HANA, whose
statements it reads as generic SQL.
"""

import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import sqlglot
from sqlglot import exp

SQLGLOT_DIALECTS = {"sqlserver": "tsql", "oracle": "oracle", "hana": "", "snowflake": "snowflake"}

# Whole lines that are not SQL statements, or that sqlglot has no grammar for.
FRAME = {
    "sqlserver": [r"(SET ([A-Z_, ]+ (ON|OFF)|DATEFIRST 1); ?)+", r"SET IDENTITY_INSERT .* (ON|OFF);"],
    "oracle": [r"WHENEVER .*", r"SET \w+ (ON|OFF)", r"ALTER SESSION .*;", r"LOCK TABLE .*;", r"/"],
    "hana": [
        r"DO BEGIN SEQUENTIAL EXECUTION",
        r"DECLARE EXIT HANDLER .*",
        r"(EXEC '|SET '|SET TRANSACTION |LOCK TABLE ).*;",
        r"END;",
    ],
    "snowflake": [r"EXECUTE IMMEDIATE \$\$", r"BEGIN", r"EXCEPTION WHEN .*", r"  RAISE;", r"END;", r"\$\$;"],
}

# What stands for a construct that sqlglot lacks.
REWRITES = {
    "oracle": [
        (r"\b(\d[\d.]*(?:e-?\d+)?)[df]\b", r"\1"),
        (r"(?s)BEGIN\nFOR failure IN (\(.*?\)) LOOP\n.*?END LOOP;\nEND;", r"\1;"),
        (r"(?s)CREATE PRIVATE (TEMPORARY TABLE .*?) ON COMMIT DROP DEFINITION", r"CREATE GLOBAL \1"),
    ],
    "hana": [
        (r"(?s)(?:DO )?BEGIN\nDECLARE failure .*?;\n(SELECT .*?) INTO failure(.*?;)\nIF :.*?END IF;", r"\1\2"),
        (r"CREATE LOCAL TEMPORARY COLUMN TABLE", "CREATE TEMPORARY TABLE"),
        (r"(?<![\w\"])#(?=\w)", "temporary_"),
        (r"\bLIKE_REGEXPR\b", "LIKE"),
        (r"substr_regexpr\((\s*'[^']*') IN ", r"substr_regexpr(\1, "),
        (r"\bX'(\w*)'", r"'\1'"),
    ],
    "snowflake": [(r"\) DEFAULT_DDL_COLLATION = ''", ")")],
}


def scripts(dialect: str) -> Iterator[tuple[Path, str]]:
    """The script of each fixture and example, and the snapshot of all functions without its header."""
    repository = Path(__file__).parent.parent
    written = repository / os.environ.get("CARGO_TARGET_DIR", "target") / "tmp" / "scripts"
    paths = sorted(written.rglob(f"{dialect}.sql"))
    if not paths:
        sys.exit(f"{written} has no scripts; write them with `scripts/test --test e2e snapshots`")
    for path in paths:
        yield path, path.read_text(encoding="utf-8")
    functions = repository / "snapshots" / "functions" / f"{dialect}.snap"
    yield functions, functions.read_text(encoding="utf-8").split("\n---\n", 1)[1]


def statements(script: str, dialect: str) -> int:
    """How many statements the script has. Raises an error at the first that is not understood."""
    for pattern, replacement in REWRITES.get(dialect, []):
        script = re.sub(pattern, replacement, script)
    script = re.sub(f"(?m)^({'|'.join(FRAME[dialect])})$", "", script)
    parsed = [statement for statement in sqlglot.parse(script, read=SQLGLOT_DIALECTS[dialect]) if statement]
    for statement in parsed:
        # sqlglot keeps what it cannot parse as an opaque command.
        if statement.find(exp.Command):
            raise sqlglot.ParseError(f"not understood: {statement.sql()[:200]}")
    return len(parsed)


def main() -> int:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    failures = 0
    for dialect in SQLGLOT_DIALECTS:
        count = 0
        for path, script in scripts(dialect):
            try:
                count += statements(script, dialect)
            except sqlglot.errors.SqlglotError as error:
                failures += 1
                print(f"{path}: {error}", file=sys.stderr)
        print(f"{dialect}: {count} statements parsed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
