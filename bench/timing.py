"""Timing whole commands, and the tables that the benchmarks print."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HEADER = "| Workload | Way | Median, s | Spread, s | Ratio | Memory, MB |\n|---|---|--:|--:|--:|--:|"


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
            sys.exit(f"{command[:200]} failed:\n{log.read()}")
    return Trial(seconds, usage.ru_maxrss // 1024)


def median(trials: list[Trial]) -> float:
    return statistics.median(trial.seconds for trial in trials)


def rows(workload: str, trials: dict[str, list[Trial]]) -> Iterator[str]:
    """A table row for each way. Ratios are to the first."""
    floor = median(next(iter(trials.values())))
    for way, own in trials.items():
        seconds = [trial.seconds for trial in own]
        spread, memory = f"{min(seconds):.2f} to {max(seconds):.2f}", max(trial.megabytes for trial in own)
        yield f"| {workload} | {way} | {median(own):.2f} | {spread} | {median(own) / floor:.2f} | {memory} |"


def argument_parser(description: str | None, repeat: int) -> argparse.ArgumentParser:
    """The options that all benchmarks have. `bin` comes out quoted for the shell."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--bin",
        type=lambda path: shlex.quote(str(Path(path).resolve())),
        default="target/release/downdraft",
        help="default: %(default)s",
    )
    parser.add_argument("--repeat", type=int, default=repeat, help="default: %(default)s")
    return parser
