"""The workloads in the tools that people might choose instead. Each tool is installed in an environment of its own."""

import json
import shlex
import subprocess
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from workloads import ATTRIBUTES, CLAIMED, TODAY, YESTERDAY, Setting

ENVIRONMENTS = Path(__file__).resolve().parent.parent / "target/peers"
REQUIREMENTS = {
    "dbt": "dbt-core==1.11.* dbt-postgres==1.11.*",
    "SQLMesh": "sqlmesh[postgres] psycopg2-binary",
    "dlt": "dlt[postgres,sql-database,parquet] connectorx pandas psycopg[binary] pymysql",
    "DuckDB": "duckdb==1.4.4 duckdb-ext-postgres==1.4.4.*",
}
SILENT = "DO_NOT_TRACK=1 SQLMESH__DISABLE_ANONYMIZED_ANALYTICS=true RUNTIME__DLTHUB_TELEMETRY=false"

# The tools choose their own types, so rows are compared in ours.
ARTICLE_COLUMNS = ", ".join(["article::int", *(f"{name}::{kind}" for name, kind in ATTRIBUTES.items())])
CURRENT_ARTICLES = f"(SELECT {ARTICLE_COLUMNS} FROM dim_article WHERE is_current)"
SCAN_COLUMNS = "parcel, leg, depot, weight::decimal(9,3), scanned::timestamp, status"


@dataclass(frozen=True)
class Way:
    """After `command`, the relation `result` must have the rows that the hand-written SQL leaves in `wanted`."""

    name: str
    command: str
    result: str
    wanted: str
    # Loads yesterday's articles into the tool's own history table.
    first_load: str | None = None


def program(tool: str, name: str) -> str:
    home = ENVIRONMENTS / tool
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *REQUIREMENTS[tool].split()], check=True)
        (home / "installed").touch()
    return f"{SILENT} {shlex.quote(str(home / 'bin' / name))}"


def project(setting: Setting, tool: str, files: dict[str, object]) -> str:
    """Writes a tool's files, and gives the command that enters their folder."""
    for name, content in files.items():
        path = setting.folder / tool / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return f"cd {tool}"


def python(setting: Setting, tool: str, code: str, files: dict[str, object] | None = None) -> str:
    return f"{project(setting, tool, {'load.py': code} | (files or {}))} && {program(tool, 'python')} load.py"


def account(url: str) -> dict[str, object]:
    parts = urlsplit(url)
    login: dict[str, object] = {"user": parts.username, "password": unquote(parts.password or "")}
    return {"type": "postgres", "host": parts.hostname, "port": parts.port or 5432, "database": parts.path[1:]} | login


def dbt_snapshot(setting: Setting) -> Way:
    options = {"unique_key": "article", "strategy": "check", "check_cols": "all", "hard_deletes": "invalidate"}
    snapshot = {"name": "dbt_articles", "relation": "source('public', 'articles')", "config": options}
    output = account(setting.dwh.url) | {"schema": "public"}
    files: dict[str, object] = {
        "dbt_project.yml": {"name": "race", "profile": "race"},
        "profiles.yml": {"race": {"target": "default", "outputs": {"default": output}}},
        "models/sources.yml": {"sources": [{"name": "public", "tables": [{"name": "articles"}]}]},
        "snapshots/articles.yml": {"snapshots": [snapshot]},
    }
    command = f"{project(setting, 'dbt', files)} && {program('dbt', 'dbt')} snapshot --quiet"
    result = f"(SELECT {ARTICLE_COLUMNS} FROM dbt_articles WHERE dbt_valid_to IS NULL)"
    return Way("dbt", command, result, CURRENT_ARTICLES, first_load=command)


def sqlmesh_model(setting: Setting) -> Way:
    kind = "SCD_TYPE_2_BY_COLUMN (unique_key article, columns *, invalidate_hard_deletes true)"
    files: dict[str, object] = {
        "config.yaml": {
            "gateways": {"dwh": {"connection": account(setting.dwh.url)}},
            "model_defaults": {"dialect": "postgres", "start": "2025-05-31"},
        },
        "models/articles.sql": f"MODEL (name race.articles, kind {kind}); SELECT {ARTICLE_COLUMNS} FROM public.articles",
    }
    code = f"""import sys
from sqlmesh import Context
if "first" in sys.argv:
    Context().plan(auto_apply=True, no_prompts=True, execution_time="{YESTERDAY}")
else:
    Context().run(execution_time="{TODAY}")
"""
    command = python(setting, "SQLMesh", code, files)
    result = f"(SELECT {ARTICLE_COLUMNS} FROM race.articles WHERE valid_to IS NULL)"
    return Way("SQLMesh", command, result, CURRENT_ARTICLES, first_load=f"{command} first")


def dlt_pipeline(setting: Setting, table: str, refinement: str = "") -> str:
    """Arrow tables from ConnectorX, loaded by COPY, which dlt's manual gives as its fastest way."""
    source, target = (database.url.replace("postgres:", "postgresql:") for database in (setting.src, setting.dwh))
    # dlt insists on a password.
    target = target if urlsplit(target).password else target.replace("@", ":none@", 1)
    code = f"""import dlt, tempfile
from dlt.sources.helpers import transform
from dlt.sources.sql_database import sql_table
table = sql_table({source.replace("mysql:", "mysql+pymysql:")!r}, "{table}", backend="connectorx",
                  backend_kwargs=dict(conn={source!r}))
{refinement}
with tempfile.TemporaryDirectory() as folder:
    pipeline = dlt.pipeline(pipelines_dir=folder, destination=dlt.destinations.postgres({target!r}), dataset_name="dlt")
    pipeline.run(table, loader_file_format="csv")
"""
    return python(setting, "dlt", code)


def dlt_history(setting: Setting) -> Way:
    merge = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "digest"}
    refinement = f"table.add_map(transform.add_row_hash_to_table('digest')).apply_hints(write_disposition={merge})"
    command = dlt_pipeline(setting, "articles", refinement)
    result = f"(SELECT {ARTICLE_COLUMNS} FROM dlt.articles WHERE _dlt_valid_to IS NULL)"
    return Way("dlt", command, result, CURRENT_ARTICLES, first_load=command)


def dlt_copy(setting: Setting) -> Way:
    return Way("dlt", dlt_pipeline(setting, "scans"), f"(SELECT {SCAN_COLUMNS} FROM dlt.scans)", "all_scans")


def duckdb_insert(setting: Setting, table: str, query: str) -> Way:
    attach = "".join(
        f"ATTACH '{url}' AS {name} (TYPE postgres);"
        for name, url in [("src", setting.src.url), ("dwh", setting.dwh.url)]
    )
    code = f"""import duckdb, pathlib, sys
duckdb.load_extension(str(next(pathlib.Path(sys.prefix).rglob("postgres*.duckdb_extension"))))
duckdb.execute({f"{attach} INSERT INTO dwh.{table} {query}"!r})
"""
    return Way("DuckDB", python(setting, "DuckDB", code), table, table)


def duckdb_join(setting: Setting) -> Way:
    query = CLAIMED.replace("FROM scans", "FROM src.scans").replace("JOIN claims", "JOIN dwh.claims")
    return duckdb_insert(setting, "claimed_scans", query)


def duckdb_copy(setting: Setting) -> Way:
    return duckdb_insert(setting, "all_scans", "SELECT * FROM src.scans")


PEERS: dict[str, list[Callable[[Setting], Way]]] = {
    "history": [dbt_snapshot, sqlmesh_model],
    "history-remote": [dlt_history],
    "join": [duckdb_join],
    "copy": [duckdb_copy, dlt_copy],
    "copy-mariadb": [dlt_copy],
}
