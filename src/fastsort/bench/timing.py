"""Clocks, and the loop that takes interleaved samples."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import torch

Work = Callable[[], object]
Clock = Callable[[Work], float]
Context = Callable[[], AbstractContextManager[object]]

_MOST_CALLS_PER_SAMPLE = 1000


def host_clock(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def device_clock(work: Work) -> float:
    """Events on an idle stream, so that any wait for the host to launch counts too."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    stream = torch.cuda.current_stream()
    torch.cuda.synchronize()
    start.record(stream)
    work()
    end.record(stream)
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def waited_for_cores() -> float:
    """Seconds that this process's threads have been ready to run and kept from it, by Linux.

    Threads that share a core with other work can be slow so steadily that no spread shows it.
    """
    nanoseconds = 0
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            nanoseconds += int((thread / "schedstat").read_bytes().split()[1])
    return nanoseconds / 1e9


@dataclass(frozen=True)
class Method:
    device: torch.device
    clock: Clock
    samples: int
    """For each contender, over all passes."""
    passes: int
    """Trips through the workloads. Several make the spread include the machine's slow drifts."""
    peer_seconds: float
    """A slow peer takes fewer samples, to stay near this in each pass."""
    sample_seconds: float = 0.002
    """Short calls are repeated until a sample lasts this long."""
    replays: bool = True
    waited: Callable[[], float] = float

    @staticmethod
    def default(device: torch.device) -> Method:
        if device.type == "cuda":
            return Method(device, device_clock, samples=15, passes=1, peer_seconds=0.4)
        return Method(
            device, host_clock, samples=24, passes=3, peer_seconds=0.12, waited=waited_for_cores
        )

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def samples_in_pass(self, sample_seconds: float | None = None) -> int:
        """All of them, or for a peer whose sample takes that long, as many as it can afford."""
        most = math.ceil(self.samples / self.passes)
        if sample_seconds is None:
            return most
        affordable = int(self.peer_seconds / sample_seconds)
        return min(most, max(affordable, math.ceil(5 / self.passes)))

    def calls_in_sample(self, call_seconds: float) -> int:
        return min(math.ceil(self.sample_seconds / call_seconds), _MOST_CALLS_PER_SAMPLE)


@dataclass
class Series:
    """The samples of one contender."""

    context: Context
    """Entered around each sample, off the clock."""
    work: Work
    calls: int
    """How many calls `work` makes."""
    wanted: int
    seconds: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)


def interleave(
    clock: Clock, all_series: Sequence[Series], waited: Callable[[], float] = float
) -> None:
    """Fill every series, in rounds, so that heat and other load fall on all alike."""
    rounds = max((series.wanted for series in all_series), default=0)
    with _collector_paused():
        for number in range(rounds):
            shift = number % len(all_series)
            for series in (*all_series[shift:], *all_series[:shift]):
                # A series with fewer samples spaces them over all the rounds.
                if len(series.seconds) * rounds <= number * series.wanted:
                    with series.context():
                        before = waited()
                        series.seconds.append(clock(series.work) / series.calls)
                        series.waits.append(max(0, waited() - before) / series.calls)


@contextmanager
def _collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
