"""Runs workloads one after another, and carries on past whatever fails."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from fastsort.bench import environment
from fastsort.bench.contenders.base import Contender
from fastsort.bench.errors import UsageError
from fastsort.bench.measure import blank_row, measure, probe, record, replay_step, survey
from fastsort.bench.results import Report, Row
from fastsort.bench.timing import Method
from fastsort.bench.worker import Crash, Worker
from fastsort.bench.workloads import Workload

_PATIENCE_PER_STEP = 60
"""Seconds that one step may waste on crashes and hangs before it is left out for good."""


class Session:
    """One device, and the process that drives it."""

    def __init__(self, method: Method, worker: Worker) -> None:
        self.method, self._worker = method, worker
        self._wasted: Counter[str] = Counter()
        try:
            self.machine = worker.call(survey, method)
        except Crash as crash:
            raise UsageError(f"cannot use {method.device}: {crash.cause}") from None

    def fit(self, workload: Workload, most_keys: int | None) -> Workload:
        if most_keys is None and self.method.device.type == "cpu":
            most_keys = workload.cpu_keys
        return workload.at_most(most_keys or workload.keys).within(self.machine.free_bytes)

    def open_report(self, contenders: Sequence[Contender]) -> Report:
        """A report with no rows yet, which names the contenders that cannot run."""
        facts = environment.describe(self.method.device)
        report = Report(facts, [], self.machine.copy_bytes_per_second)
        for contender in contenders:
            try:
                found = self._worker.call(probe, self.method, contender)
            except Crash as crash:
                found = crash.cause
            if isinstance(found, str):
                report.missing[contender.name] = found
            else:
                facts |= found
        return report

    def fill(
        self,
        report: Report,
        workloads: Sequence[Workload],
        contenders: Sequence[Contender],
        seconds: float = math.inf,
    ) -> Iterator[Workload]:
        """Yields each workload before timing it, with `report` up to date.

        A pass after the first is dropped if it would end more than `seconds` from now.
        """
        start = time.monotonic()
        report.unfinished = [workload.name for workload in workloads]
        for number in range(self.method.passes):
            if number and (time.monotonic() - start) * (number + 1) / number > seconds:
                return
            for position, workload in enumerate(workloads):
                yield workload
                row = self.measure(workload, contenders)
                if number == 0:
                    report.rows.append(row)
                    report.unfinished.remove(workload.name)
                else:
                    _merge(report.rows[position], row)

    def measure(self, workload: Workload, contenders: Sequence[Contender]) -> Row:
        """A step that crashes is recorded, and the workload is run again without it."""
        owners = {step: each for each in contenders for step in (each.name, replay_step(each.name))}
        troubles = {
            step: "left out after crashing or hanging on earlier workloads"
            for step in owners
            if self._wasted[step] > _PATIENCE_PER_STEP
        }
        row = None
        while row is None:
            start = time.monotonic()
            try:
                row = self._worker.call(measure, self.method, workload, contenders, set(troubles))
            except Crash as crash:
                if crash.step in owners and crash.step not in troubles:
                    troubles[crash.step] = crash.cause
                    self._wasted[crash.step] += round(time.monotonic() - start)
                else:
                    row = blank_row(workload)
                    row.failures["setup"] = crash.cause
        for step, trouble in troubles.items():
            record(row, owners[step], step, trouble)
        return row


def _merge(row: Row, later: Row) -> None:
    row.failures = later.failures | row.failures
    row.notes = later.notes | row.notes
    for timings, more in ((row.timings, later.timings), (row.replays, later.replays)):
        for name in list(timings):
            if name in more:
                quickest = min(timings[name], more[name], key=lambda timing: min(timing.seconds))
                timings[name].waited = quickest.waited
                timings[name].seconds += more[name].seconds
            else:
                del timings[name]  # It has failed since: a time that is right only sometimes.
