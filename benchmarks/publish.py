"""Writes docs/results.md and the docs' figures from benchmarks/results/."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from fastsort.bench import plot, results, summary
from fastsort.bench.display import Table, printable
from fastsort.bench.errors import UsageError
from fastsort.bench.results import Report
from fastsort.bench.tables import tables

ROOT = Path(__file__).resolve().parents[1]

INTRODUCTION = """\
# Results

`python benchmarks/publish.py` writes this page from the files in `benchmarks/results/`, which hold
every sample. [Benchmarks](benchmarks.md) gives the method and the meaning of each column."""

NO_GPU = """\
**There are no GPU results yet.** fastsort's kernels have not been timed on a GPU, so every
speed-up named for one in these docs is modelled or a target. `make gpu-check` on a machine
with a GPU adds its card to `benchmarks/results/`."""

STEPS = {
    "copy and index fill": "#e69f00",
    "histogram": "#999999",
    "pass through memory": "#0072b2",
    "finish on chip": "#009e73",
    "read once, write once": "#cc79a7",
}


def traffic(key: int) -> dict[str, list[tuple[str, int]]]:
    """Bytes read and written in each step, for one key of `key` bytes and its int64 index."""
    prepare, count, sweep, finish, floor = STEPS
    first, middle, last = 2 * key + 4, 2 * key + 8, 2 * key + 12
    return {
        "torch": [(prepare, 2 * key + 8), (count, key), *[(sweep, 2 * key + 16)] * key],
        "fastsort, all passes": [
            (count, key),
            *((sweep, moved) for moved in (first, *[middle] * (key - 2), last)),
        ],
        # The first level stores 16 bits of each index.
        "fastsort, buckets": [(sweep, first - 2), (sweep, middle - 2), (finish, last)],
        "floor": [(floor, 2 * key + 8)],
    }


def draw_traffic(path: Path) -> None:
    picture = Figure(figsize=(8, 4.6), layout="constrained")
    legend = {}
    for axes, key in zip(picture.subplots(2, sharex=True), (4, 8), strict=True):
        for design, steps in traffic(key).items():
            total = 0
            for step, moved in steps:
                legend[step] = axes.barh(design, moved, left=total, color=STEPS[step], ec="white")
                total += moved
            axes.text(total + 3, design, str(total), va="center")
        axes.set_title(f"{8 * key}-bit keys", loc="left", fontsize=10)
        axes.set_xlim(0, 310)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Bytes moved a key, for values and int64 indices (fewer is better)")
    picture.suptitle("Memory traffic of one sort: arithmetic, not a measurement", fontsize=11)
    picture.legend(
        legend.values(), legend, loc="outside lower center", ncols=5, frameon=False, fontsize=8.5
    )
    plot.save(picture, path)


def markdown(table: Table) -> str:
    columns = table.columns
    lines = [
        map(escape_markdown, columns),
        (":--" if table.is_prose(column) else "--:" for column in columns),
        *([escape_markdown(row.get(column, "")) for column in columns] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", printable(text))


def section(report: Report, image: str) -> list[str]:
    lines = [*summary.verdicts(report), *summary.failures(report), *summary.remarks(report)]
    facts = "; ".join(f"{name} {value}" for name, value in report.environment.items())
    return [
        f"## {escape_markdown(report.card)}",
        *([] if report.on_gpu else ["These are times on a CPU. They say nothing about a GPU."]),
        f"![Speed against torch, for each workload]({image})",
        "\n".join(f"- {escape_markdown(line)}" for line in lines),
        *(
            f"### {escape_markdown(table.title)}\n\n{markdown(table)}"
            for table in reversed(tables(report))
        ),
        f"Environment: {escape_markdown(facts)}.",
    ]


def publish(folder: Path, docs: Path) -> None:
    reports = {path.stem: results.load(path) for path in sorted(folder.glob("*.json"))}
    blocks = [INTRODUCTION]
    if not any(report.on_gpu for report in reports.values()):
        blocks.append(NO_GPU)
    stale = set(docs.glob("images/results-*.svg"))
    for stem, report in sorted(reports.items(), key=lambda item: not item[1].on_gpu):
        image = f"images/results-{re.sub(r'[^a-z0-9]+', '-', stem.lower())}.svg"
        plot.draw(report, docs / image)
        stale.discard(docs / image)
        blocks += section(report, image)
    draw_traffic(docs / "images" / "bytes-per-key.svg")
    (docs / "results.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    for path in stale:
        path.unlink()


if __name__ == "__main__":
    try:
        publish(ROOT / "benchmarks" / "results", ROOT / "docs")
    except UsageError as error:
        sys.exit(f"publish: {error}")
    print("Wrote docs/results.md and its figures in docs/images/")
