"""A report in a few sentences."""

from collections import defaultdict
from statistics import geometric_mean, median

from fastsort.bench.results import FASTSORT, TORCH, TRITON, Report, Row

_BUSY_SPREAD = 0.1


def speedups(report: Report, of: str = FASTSORT, over: str | None = TORCH) -> dict[str, float]:
    """By workload. With `over` None, against each row's fastest peer."""
    ratios = {row.name: row.speedup(over or row.fastest_peer, of) for row in report.rows}
    return {name: ratio for name, ratio in ratios.items() if ratio is not None}


def target(report: Report, row: Row) -> float | None:
    """Targets hold for a GPU at full size."""
    return row.target if report.on_gpu and row.shrunk_from is None else None


def heading(report: Report) -> str:
    facts = report.environment
    threads = [] if report.on_gpu else ["threads"]
    shown = [
        f"{name} {facts[name]}" for name in (*threads, "torch", "driver", "commit") if name in facts
    ]
    return f"{report.card} ({', '.join(shown)})"


def verdicts(report: Report) -> list[str]:
    lines = []
    for of, over in ((FASTSORT, TORCH), (FASTSORT, None), (TRITON, TORCH)):
        ratios = speedups(report, of, over)
        if not ratios:
            continue
        line = f"{of} over {over or 'the fastest peer'}: {geometric_mean(ratios.values()):.2f}x"
        if len(ratios) > 1:
            worst = min(ratios, key=ratios.__getitem__)
            line += f" (geometric mean of {len(ratios)}); worst {ratios[worst]:.2f}x, {worst}"
        lines.append(line)
    aims = {row.name: aim for row in report.rows if (aim := target(report, row))}
    if aims:
        ratios = speedups(report)
        met = sum(ratios.get(name, 0) >= aim for name, aim in aims.items())
        lines.append(f"Targets, which are set for an H100 or H200: {met} of {len(aims)} met")
    return lines


def remarks(report: Report) -> list[str]:
    lines = []
    if any(row.shrunk_from for row in report.rows):
        lines.append("* Shrunk from the workload's full size; --max-keys sets the limit.")
    spreads = [row.timings[FASTSORT].spread for row in report.rows if FASTSORT in row.timings]
    if spreads and median(spreads) > _BUSY_SPREAD:
        lines.append(
            "The spread (±) is wide: other work was probably running, so trust these less."
        )
    absent = defaultdict(list)
    for name, reason in report.missing.items():
        absent[reason].append(name)
    lines += [f"Not timed: {', '.join(names)} ({reason})." for reason, names in absent.items()]
    noted = defaultdict(list)
    for row in report.rows:
        for name, note in row.notes.items():
            noted[name, note].append(row.name)
    lines += [f"{name} on {', '.join(rows)}: {note}." for (name, note), rows in noted.items()]
    if report.unfinished:
        lines.append(f"Stopped before: {', '.join(report.unfinished)}.")
    return lines


def failures(report: Report) -> list[str]:
    return [
        f"FAILED {row.name}, {name}: {cause}"
        for row in report.rows
        for name, cause in row.failures.items()
    ]
