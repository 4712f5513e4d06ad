#!/usr/bin/env python3
"""Draws docs/performance.svg from the first table of ratios in docs/performance.md."""

from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib import pyplot  # type: ignore[import-not-found, unused-ignore]
from timing import HEADER

DOCS = Path(__file__).resolve().parent.parent / "docs"


def ratios() -> dict[str, float]:
    """For each workload, that of the flow with no tuning, whose row follows the hand-written SQL's."""
    lines = dropwhile(lambda line: line != HEADER.splitlines()[0], (DOCS / "performance.md").read_text().splitlines())
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in takewhile(bool, lines)][2:]
    return {row[0]: float(row[4]) for row, before in zip(rows[1:], rows, strict=False) if "hand" in before[1]}


def main() -> None:
    found = ratios()
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "downdraft"})
    figure, axes = pyplot.subplots(figsize=(7, 0.35 * len(found) + 0.9), layout="constrained")
    axes.bar_label(axes.barh(list(found), list(found.values()), color="#2f6f9f"), fmt="%.2f", padding=3)
    axes.axvline(1, color="#555555", linestyle="--", linewidth=1, zorder=0)
    axes.set_xlabel("Time as a share of the hand-written SQL's (less is faster)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
