"""What changed between two runs, judged against their noise."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from fastsort.bench.display import Table, duration, say, show
from fastsort.bench.errors import UsageError
from fastsort.bench.measure import replay_step
from fastsort.bench.results import FASTSORT, FEWEST_SAMPLES, TORCH, TRITON, Report, Row, Timing

THRESHOLD = 0.1
_DOUBT = 1.5
"""A change must exceed this many times the scatter of both runs' quickest samples."""


class Verdict(Enum):
    SAME = "same"
    FASTER = "faster"
    SLOWER = "SLOWER"
    FAILED = "FAILED"
    NOISE = "within the spread"
    DRIFT = "torch moved too"
    TOO_FEW = "too few samples"
    OTHER_INPUT = "different input"
    ONLY_OLD = "only in old"
    ONLY_NEW = "only in new"


_REGRESSIONS = (Verdict.SLOWER, Verdict.FAILED)
_UNDECIDED = (Verdict.NOISE, Verdict.DRIFT, Verdict.TOO_FEW)


class Change(NamedTuple):
    name: str
    verdict: Verdict
    old: Timing | None = None
    new: Timing | None = None
    drift: float | None = None
    """torch's new time over its old, in the same rounds."""


def judge(old: Timing, new: Timing, drift: float | None, threshold: float) -> Verdict:
    if min(len(old.seconds), len(new.seconds)) < FEWEST_SAMPLES:
        return Verdict.TOO_FEW
    # Other load only ever adds time, so the quickest samples say the most about the code.
    slower = new.quartiles[0] > old.quartiles[0]
    fast, slow = (old, new) if slower else (new, old)
    gap = (min(slow.seconds) - slow.waited) / fast.quartiles[0] - 1
    # A run that was never left alone has no plateau at its best time, which then proves little.
    doubt = _DOUBT * sum(run.quartiles[0] / min(run.seconds) - 1 for run in (old, new))
    if gap <= max(threshold, doubt):
        ratios = (slow.quartiles[0] / fast.quartiles[0], slow.median / fast.median)
        same = all(1 / (1 + threshold) <= ratio <= 1 + threshold for ratio in ratios)
        return Verdict.SAME if same else Verdict.NOISE
    if drift is not None:
        # Load slows different code differently, so a large drift is also an uncertain one.
        beyond_drift = (1 + gap) / (drift if slower else 1 / drift) - 1
        if beyond_drift <= max(threshold, abs(math.log(drift)) / 2):
            return Verdict.DRIFT
    return Verdict.SLOWER if slower else Verdict.FASTER


def changes(old: Report, new: Report, threshold: float = THRESHOLD) -> list[Change]:
    # The same torch on the same card does the same work, so its change is the machine's.
    controlled = all(old.environment.get(k) == new.environment.get(k) for k in ("torch", "card"))
    before = {row.name: row for row in old.rows}
    found = []
    for row in new.rows:
        found += [Change(_label(row, step), Verdict.FAILED) for step in row.failures]
        earlier = before.pop(row.name, None)
        if earlier is None or earlier.call != row.call:
            found.append(Change(row.name, Verdict.OTHER_INPUT if earlier else Verdict.ONLY_NEW))
        else:
            found += _row_changes(earlier, row, controlled, threshold)
    return found + [Change(name, Verdict.ONLY_OLD) for name in before]


def _row_changes(old: Row, new: Row, controlled: bool, threshold: float) -> Iterator[Change]:
    for before, after, step in (
        (old.timings, new.timings, str),
        (old.replays, new.replays, replay_step),
    ):
        drift = None
        if controlled and TORCH in before and TORCH in after:
            drift = min(after[TORCH].seconds) / min(before[TORCH].seconds)
        for name in (FASTSORT, TRITON):
            label = _label(new, step(name))
            if name in before and name in after:
                verdict = judge(before[name], after[name], drift, threshold)
                yield Change(label, verdict, before[name], after[name], drift)
            elif name in after:
                yield Change(label, Verdict.ONLY_NEW, new=after[name])
            elif name in before and not new.failures:
                yield Change(label, Verdict.ONLY_OLD, old=before[name])


def _label(row: Row, step: str) -> str:
    return row.name if step == FASTSORT else f"{row.name}, {step}"


def differences(old: Report, new: Report) -> list[dict[str, str]]:
    """Everything but the times: environments, routes, inputs and the rows' facts."""
    shared = {row.name for row in old.rows} & {row.name for row in new.rows}
    before, after = _facts(old, shared), _facts(new, shared)
    return [
        {"what": name, "old": before.get(name, "-"), "new": after.get(name, "-")}
        for name in before | after
        if before.get(name) != after.get(name) and name != "date"
    ]


def _facts(report: Report, names: set[str]) -> dict[str, str]:
    facts = report.environment | {f"{name} missing": why for name, why in report.missing.items()}
    for row in report.rows:
        if row.name in names:
            route = {"route": row.timings[FASTSORT].how} if FASTSORT in row.timings else {}
            about = {"call": row.call} | route | row.facts
            facts |= {f"{row.name}: {name}": value for name, value in about.items()}
    return facts


def run(old: Report, new: Report, threshold: float) -> int:
    found = changes(old, new, threshold)
    regressions = [change.name for change in found if change.verdict in _REGRESSIONS]
    compared = [change for change in found if change.old and change.new]
    different = differences(old, new)
    show(Table("What differs besides the times", different, ("old", "new")))
    show(
        Table(
            "Best times, with the change in the median and in torch's best",
            [_cells(change) for change in found],
            ("verdict",),
        )
    )
    if not compared and not regressions:
        raise UsageError("the two runs share no workload with the same input: nothing to compare")
    say([""] if different else ["", "The environments and routes are the same."])
    if old.card != new.card:
        say(["These are different devices: a change says little about the code."])
    if few := sum(change.verdict is Verdict.TOO_FEW for change in found):
        say([f"Too few samples to tell on {few}: rerun with --samples {FEWEST_SAMPLES} or more."])
    if noisy := sum(change.verdict in (Verdict.NOISE, Verdict.DRIFT) for change in found):
        say([f"Too noisy to tell on {noisy}: rerun on a quieter machine, or with more --passes."])
    if regressions:
        say([f"Regression: {'; '.join(regressions)}"], "bold red")
        return 1
    decided = sum(change.verdict not in _UNDECIDED for change in compared)
    verdict = f"No regression over {threshold:.0%} in the {decided} that can be judged."
    say([verdict if decided else "Nothing can be judged."], "bold")
    return 0


def _cells(change: Change) -> dict[str, str]:
    old, new = change.old, change.new
    return {
        "workload": change.name,
        "old": duration(min(old.seconds) if old else None),
        "new": duration(min(new.seconds) if new else None),
        "change": f"{min(new.seconds) / min(old.seconds) - 1:+.0%}" if old and new else "",
        "median": f"{new.median / old.median - 1:+.0%}" if old and new else "",
        "spread": f"{old.spread + new.spread:.0%}" if old and new else "",
        "torch": "" if change.drift is None else f"{change.drift - 1:+.0%}",
        "verdict": change.verdict.value,
    }
