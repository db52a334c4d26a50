"""Times each knob's values on this card, and saves the winners for the plan."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import NamedTuple

from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.tuning import Card, Knob, Tuning
from fastsort.bench import custom, inputs, summary
from fastsort.bench.contenders.fastsort import Fastsort
from fastsort.bench.display import Table, duration, progress, say, show
from fastsort.bench.results import Report, Row
from fastsort.bench.suite import Session
from fastsort.bench.workloads import Job, Workload, select

_SMALLEST_GAIN = 0.01
"""A GPU's spread can round to nothing, while its clocks drift by about this much between runs."""


@dataclass
class Variant(Fastsort):
    fields: dict[str, int]
    replans = True

    @contextmanager
    def context(self) -> Iterator[None]:
        with super().context(), table.override(**self.fields):
            yield


class Standing(NamedTuple):
    """One value against the default, over all of a knob's probes."""

    time: float
    spread: float

    @property
    def wins(self) -> bool:
        return 1 - self.time > max(self.spread, _SMALLEST_GAIN)


@dataclass
class Tuner:
    session: Session
    card: Card
    backend: str
    most_keys: int | None = None
    now: Callable[[], float] = time.monotonic

    def run(self, knobs: Mapping[str, Knob], budget: float, save: bool) -> Report:
        """One knob at a time, each with the earlier winners in force. Returns every timing."""
        report = self.session.open_report([])
        measured = table.saved(self.card)
        deadline = self.now() + budget
        for name, knob in knobs.items():
            default = Tuning._field_defaults[name]
            values = sorted({default, *knob.values})
            fields = Tuning()._asdict() | measured
            variants = [
                Variant(_label(name, value), self.backend, fields | {name: value})
                for value in values
            ]
            rows = []
            for workload in self._probes(knob):
                if self.now() < deadline:
                    progress(f"{name}: {workload.call}")
                    rows.append(self.session.measure(workload, variants))
                    rows[-1].name = f"{name} {len(rows)}"
            report.rows += rows
            complete = len(rows) == len(knob.probes)
            standings = rank(name, rows, values, default) if complete else {}
            if standings:
                measured[name] = winner(standings, default)
                if save:
                    table.save(self.card, measured)
            if not complete:
                report.unfinished.append(name)
            progress("")
            show(_table(name, rows, values, default, standings))
        return report

    def _probes(self, knob: Knob) -> Iterator[Workload]:
        for probe in knob.probes:
            if isinstance(probe, str):
                (workload,) = select([probe])
            else:
                function, dtype, shape = probe
                workload = custom.generated(Job(function), inputs.DTYPES[dtype], shape, "uniform")
            yield self.session.fit(workload, self.most_keys)


def rank(
    name: str, rows: Sequence[Row], values: Sequence[int], default: int
) -> dict[int, Standing]:
    """Only for values that were right on every probe; empty if the default was not."""
    right = [value for value in values if all(_label(name, value) in row.timings for row in rows)]
    if not rows or default not in right:
        return {}
    standings = {}
    for value in right:
        labels = _label(name, value), _label(name, default)
        pairs = [(row.timings[labels[0]], row.timings[labels[1]]) for row in rows]
        standings[value] = Standing(
            geometric_mean(ours.median / base.median for ours, base in pairs),
            fmean(ours.spread + base.spread for ours, base in pairs),
        )
    return standings


def winner(standings: Mapping[int, Standing], default: int) -> int:
    winners = [value for value, standing in standings.items() if standing.wins]
    return min(winners, key=lambda value: standings[value].time, default=default)


def conclude(report: Report, card: Card, saved: bool) -> int:
    say([""])
    if report.unfinished:
        names = " ".join(report.unfinished)
        say([f"The budget ran out. For the rest, run: tune --only {names}"])
    path = table.path_for(card)
    say([f"The plan now reads {path}" if saved and path.exists() else "Nothing was saved."])
    failures = summary.failures(report)
    say(failures, "bold red")
    return 1 if failures else 0


def _label(name: str, value: int) -> str:
    return f"{name}={_spelt(value)}"


def _spelt(value: int) -> str:
    return (
        f"2^{value.bit_length() - 1}" if value > 99_999 and value.bit_count() == 1 else str(value)
    )


def _table(
    name: str,
    rows: Sequence[Row],
    values: Sequence[int],
    default: int,
    standings: Mapping[int, Standing],
) -> Table:
    def cell(row: Row, value: int) -> str:
        timing = row.timings.get(_label(name, value))
        return f"{duration(timing.median)} ±{timing.spread:.0%}" if timing else "FAILED"

    heads = {value: _spelt(value) + (" (default)" if value == default else "") for value in values}
    lines = [
        {"probe": row.call + (" (shrunk)" if row.shrunk_from else "")}
        | {head: cell(row, value) for value, head in heads.items()}
        for row in rows
    ]
    if not standings:
        return Table(f"{name}: undecided", lines, ("probe",))
    against = {heads[value]: f"{each.time - 1:+.1%}" for value, each in standings.items()}
    lines.append({"probe": "against the default"} | against)
    best = winner(standings, default)
    verdict = (
        "keeps its default" if best == default else f"{_spelt(best)} wins by more than the spread"
    )
    return Table(f"{name}: {verdict}", lines, ("probe",))
