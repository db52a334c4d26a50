"""A report in a few sentences."""

from collections import defaultdict
from math import prod

from fastsort.bench.results import FASTSORT, FEWEST_SAMPLES, TORCH, TRITON, Ratio, Report, Row
from fastsort.bench.workloads import SELECTIONS


def speedups(report: Report, of: str = FASTSORT, over: str | None = TORCH) -> dict[str, Ratio]:
    """By workload, selection aside. With `over` None, against each row's fastest peer."""
    rows = [row for row in report.rows if not row.call.startswith(SELECTIONS)]
    ratios = {row.name: row.speedup(over or row.fastest_peer, of) for row in rows}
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
        columns = zip(*ratios.values(), strict=True)
        mean = Ratio(*(prod(each ** (1 / len(ratios)) for each in column) for column in columns))
        line = f"{of} over {over or 'the fastest peer'}: {mean.figure} (range {mean.range})"
        if len(ratios) > 1:
            worst = min(ratios, key=ratios.__getitem__)
            line += f", geometric mean of {len(ratios)}; worst {ratios[worst].figure}, {worst}"
        lines.append(line)
    aims = {row.name: aim for row in report.rows if (aim := target(report, row))}
    if aims:
        ratios = speedups(report)
        met = sum(name in ratios and ratios[name].low >= aim for name, aim in aims.items())
        lines.append(f"Targets, which are set for an H100 or H200: {met} of {len(aims)} met")
    return lines


def remarks(report: Report) -> list[str]:
    lines = []
    if any(row.shrunk_from for row in report.rows):
        lines.append("* Shrunk from the workload's full size; --max-keys sets the limit.")
    ratios = [row.speedup(peer) for row in report.rows for peer in (TORCH, row.fastest_peer)]
    if any(ratio and not ratio.is_sure for ratio in ratios):
        lines.append(
            f"unsure: under {FEWEST_SAMPLES} samples, or other work disturbed them. Try an idle "
            "machine, more --samples or, on a CPU, --threads 1."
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
