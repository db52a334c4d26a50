"""A report as tables."""

from fastsort.bench import summary
from fastsort.bench.display import Table, duration, figure, say, show
from fastsort.bench.results import FASTSORT, TORCH, Ratio, Report, Row, Timing


def print_report(report: Report) -> None:
    say([summary.heading(report)], "bold")
    for table in tables(report):
        show(table)
    say(["", *summary.remarks(report)])
    say(summary.verdicts(report), "bold")
    say(summary.failures(report), "bold red")


def tables(report: Report) -> list[Table]:
    """From the details to the headline, which then stays on the screen."""
    rows = report.rows
    copy = report.copy_bytes_per_second
    rate = (
        f"; GB/s is input plus output, and a copy runs at {figure(copy / 1e9)} GB/s" if copy else ""
    )
    others = [row for row in rows if row.timings.keys() - {FASTSORT, TORCH}]
    every = [
        Table("Calls", [_call(row) for row in rows], ("call", "fastsort's route", "facts")),
        Table(
            "Peak memory beyond input and outputs, in bytes a key",
            [_memory(row) for row in rows if _measured_memory(row)],
        ),
        Table(
            "Small calls as CUDA graph replays, without the host's cost",
            [_replays(row) for row in rows if row.replays],
        ),
        Table(
            "Other contenders, and fastsort's speed-up over the best peer",
            [_peers(report, row) for row in others],
            ("peer",),
        ),
        Table(f"Median time a call{rate}", [_headline(report, row) for row in rows]),
    ]
    return [table for table in every if len(table.columns) > 1]


def _name(row: Row) -> dict[str, str]:
    return {"workload": row.name + ("*" if row.shrunk_from else "")}


def _median(timing: Timing | None) -> str:
    return duration(timing.median if timing else None)


def _speedup(ratio: Ratio | None) -> dict[str, str]:
    return {"speed-up": ratio.figure if ratio else "", "range": ratio.range if ratio else ""}


def _call(row: Row) -> dict[str, str]:
    ours = row.timings.get(FASTSORT)
    return _name(row) | {
        "call": row.call,
        "fastsort's route": ours.how if ours else "",
        "facts": ", ".join(f"{name} {value}" for name, value in row.facts.items()),
    }


def _headline(report: Report, row: Row) -> dict[str, str]:
    ours = row.timings.get(FASTSORT)
    aim = summary.target(report, row)
    speed = row.least_bytes / ours.median if ours and row.least_bytes else None
    copy = report.copy_bytes_per_second
    return _name(row) | {
        FASTSORT: _median(ours) or ("FAILED" if row.failures else ""),
        "±": f"{ours.spread:.0%}" if ours and len(ours.seconds) > 1 else "",
        TORCH: _median(row.timings.get(TORCH)),
        **_speedup(row.speedup()),
        "target": f"{aim:g}x" if aim else "",
        "Mkeys/s": figure(row.keys / ours.median / 1e6 if ours else None),
        "GB/s": figure(speed / 1e9 if speed else None),
        "of copy": f"{speed / copy:.0%}" if speed and copy else "",
    }


def _peers(report: Report, row: Row) -> dict[str, str]:
    names = dict.fromkeys(name for each in report.rows for name in each.timings)
    return _name(row) | {
        **{name: _median(row.timings.get(name)) for name in names if name not in (FASTSORT, TORCH)},
        "best peer": row.fastest_peer or "",
        **_speedup(row.speedup(row.fastest_peer)),
    }


def _measured_memory(row: Row) -> dict[str, int]:
    peaks = {name: timing.peak_bytes for name, timing in row.timings.items()}
    return {name: peak for name, peak in peaks.items() if peak is not None}


def _memory(row: Row) -> dict[str, str]:
    peaks = _measured_memory(row)
    return _name(row) | {name: f"{peak / max(row.keys, 1):.1f}" for name, peak in peaks.items()}


def _replays(row: Row) -> dict[str, str]:
    ratio = Ratio.between(row.replays.get(TORCH), row.replays.get(FASTSORT))
    times = {name: _median(timing) for name, timing in row.replays.items()}
    return _name(row) | {FASTSORT: "", TORCH: ""} | _speedup(ratio) | times
