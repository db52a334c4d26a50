"""A report as a picture: every contender's speed against torch's, a line for each workload."""

from __future__ import annotations

import importlib.util
import io
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from fastsort import files
from fastsort.bench import summary
from fastsort.bench.display import printable
from fastsort.bench.errors import UsageError
from fastsort.bench.results import FASTSORT, TORCH, Report, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")
_OURS = "#0072b2"
_MARKS = {
    "Triton": ("v", "#56b4e9"),
    "CuPy": ("s", "#e69f00"),
    "NumPy": ("s", "#e69f00"),
    "CUB": ("D", "#d55e00"),
    "CUB+end_bit": ("d", "#cc79a7"),
}


def check(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"cannot plot to {path}: end its name with {', '.join(_SUFFIXES)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: pip install matplotlib")


def draw(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    rows = report.rows
    picture = Figure(figsize=(8, 2.2 + 0.27 * len(rows)), layout="constrained")
    axes = picture.subplots()
    axes.set_xscale("log")
    axes.axvline(1, color="black", linewidth=1, label=TORCH)
    _bars(axes, report)
    _marks(axes, report)
    names = [printable(row.name) + ("*" if row.shrunk_from else "") for row in rows]
    axes.set_yticks(range(len(rows)), names, parse_math=False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.45), max(high, 2.2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 3000 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    shrunk = "\n* shrunk from the workload's full size" if any(r.shrunk_from for r in rows) else ""
    axes.set_xlabel(f"Speed against torch, further right is faster (log scale){shrunk}")
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    title = [*textwrap.wrap(summary.heading(report), 90), *summary.verdicts(report)[:1]]
    picture.suptitle("\n".join(map(printable, title)), fontsize=10, parse_math=False)
    picture.legend(loc="outside lower center", ncols=7, frameon=False, fontsize=9, columnspacing=1)
    save(picture, path)


def save(picture: Figure, path: Path) -> None:
    """The same figure gives the same bytes, so that regenerated docs show no false change."""
    import matplotlib

    undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "fastsort", "svg.fonttype": "none"}):
        picture.savefig(content, format=path.suffix[1:], dpi=130, metadata=undated)
    files.write(path, content.getvalue())


def _sure_speedup(row: Row, of: str = FASTSORT) -> float | None:
    ratio = row.speedup(of=of)
    return ratio.value if ratio and ratio.is_sure else None


def _bars(axes: Axes, report: Report) -> None:
    ratios = {y: ratio for y, row in enumerate(report.rows) if (ratio := _sure_speedup(row))}
    widths = [ratio - 1 for ratio in ratios.values()]
    axes.use_sticky_edges = False
    if ratios:
        axes.barh(list(ratios), widths, 0.6, left=1, color=_OURS, label=FASTSORT)
    for y, row in enumerate(report.rows):
        label = found.figure if (found := row.speedup()) else "failed" if row.failures else ""
        margin = axes.get_yaxis_transform()
        axes.text(1.1, y, label, transform=margin, ha="right", va="center", color=_OURS)


def _marks(axes: Axes, report: Report) -> None:
    marks = {
        name: (style, [_sure_speedup(row, name) for row in report.rows])
        for name, style in _MARKS.items()
    }
    marks["target"] = (("|", "black"), [summary.target(report, row) for row in report.rows])
    for name, ((marker, colour), ratios) in marks.items():
        points = [(ratio, y) for y, ratio in enumerate(ratios) if ratio]
        if points:
            x, y = zip(*points, strict=True)
            edge, size = ("black", 14) if name == "target" else ("white", 7)
            axes.plot(x, y, marker, color=colour, markeredgecolor=edge, markersize=size, label=name)
