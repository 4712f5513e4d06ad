#!/usr/bin/env python3
"""Times `downdraft run` beside hand-written SQL, as whole commands that take turns on equal databases."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from databases import Database, Postgres, Sqlite
from workloads import TODAY, WORKLOADS, Race, Setting

BY_HAND = "hand-written SQL"


@dataclass(frozen=True)
class Trial:
    seconds: float
    megabytes: int


def timed(command: str, folder: Path) -> Trial:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"a command failed:\n{log.read()}")
    return Trial(seconds, usage.ru_maxrss // 1024)


def contenders(race: Race, setting: Setting, args: argparse.Namespace) -> dict[str, str]:
    project = {"datastores": {"src": {"url": setting.src.url}, "dwh": {"url": setting.dwh.url}}}
    (setting.folder / "downdraft.yaml").write_text(json.dumps(project))
    found = {BY_HAND: race.by_hand}
    for number, (label, flow) in enumerate(race.flows.items()):
        if number == 0 or args.variants:
            (setting.folder / f"flow_{number}.yaml").write_text(flow)
            binary = shlex.quote(str(args.bin.resolve()))
            found[label] = f"{binary} run flow_{number}.yaml --as-of {TODAY} {args.options}"
    return found


def measure(name: str, args: argparse.Namespace) -> dict[str, list[Trial]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def scratch(role: str) -> Database:
            on_sqlite = name.endswith("sqlite")
            database = Sqlite(folder / f"{role}.db") if on_sqlite else Postgres(args.postgres, f"bench_{os.getpid()}_{role}")
            stack.callback(database.drop)
            return database

        setting = Setting(scratch("src"), scratch("dwh"), folder, args.scale)
        race = WORKLOADS[name](setting)
        setting.src.settle()
        setting.dwh.settle()
        setting.dwh.save()
        commands = contenders(race, setting, args)
        trials: dict[str, list[Trial]] = {label: [] for label in commands}
        wanted = None
        for _ in range(args.repeat):
            for label, command in commands.items():
                setting.dwh.restore()
                trials[label].append(timed(command, folder))
                found = setting.dwh.fingerprint(race.table)
                wanted = wanted or found
                if found != wanted:
                    sys.exit(f"{name}, {label}: {race.table} differs from what the hand-written SQL leaves")
        return trials


def rows(name: str, trials: dict[str, list[Trial]]) -> Iterator[str]:
    floor = statistics.median(trial.seconds for trial in trials[BY_HAND])
    for label, own in trials.items():
        seconds = [trial.seconds for trial in own]
        median, spread = statistics.median(seconds), f"{min(seconds):.2f} to {max(seconds):.2f}"
        memory = max(trial.megabytes for trial in own)
        yield f"| {name} | {label} | {median:.2f} | {spread} | {median / floor:.2f} | {memory} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=f"of: {', '.join(WORKLOADS)}")
    parser.add_argument("--postgres", metavar="URL", help="a server on which it may create databases")
    parser.add_argument("--bin", type=Path, default=Path("target/release/downdraft"), help="default: %(default)s")
    parser.add_argument("--options", default="", help="for `downdraft run`, as in --options='--memory-limit 256MB'")
    parser.add_argument("--variants", action="store_true", help="also each comparison method and choice of ranks")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--repeat", type=int, default=7)
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"no such workload: {', '.join(unknown)}")
    if not args.postgres and args.workloads != ["history-sqlite"]:
        parser.error("every workload but history-sqlite needs --postgres")
    print("| Workload | Way | Median, s | Spread, s | Ratio | Memory, MB |\n|---|---|--:|--:|--:|--:|")
    for name in args.workloads:
        print(*rows(name, measure(name, args)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
