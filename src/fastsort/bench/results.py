"""A benchmark's results, and their versioned JSON form."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastsort import files
from fastsort.bench.display import figure
from fastsort.bench.errors import UsageError

FORMAT = files.Format("fastsort benchmark results", version=1)

FASTSORT = "fastsort"
TRITON = "Triton"
TORCH = "torch"
PEERS = (TORCH, "CuPy", "CUB", "NumPy")
"""The contenders that may count as a row's fastest peer: neither ours nor told the key range."""
FEWEST_SAMPLES = 5
WIDEST_RANGE = 1.5
"""A ratio whose bounds are further apart than this factor gets no figure."""


def _check_numbers(record: object) -> None:
    for name, value in vars(record).items():
        if isinstance(value, (int, float)) and not abs(value) < 2**63:
            raise ValueError(f"{name} is out of range")


@dataclass
class Timing:
    seconds: list[float]
    """One entry per sample: the time of one call."""
    how: str = ""
    """The route or recipe that was timed."""
    peak_bytes: int | None = None
    """Device memory at its highest, beyond the input and the outputs."""
    waited: float = 0
    """On a CPU, the seconds that the process's threads waited for a core in the quickest sample."""

    def __post_init__(self) -> None:
        _check_numbers(self)
        if not self.seconds or not all(1e-12 < sample < 1e9 for sample in self.seconds):
            raise ValueError("a timing needs samples, all positive and finite")

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def quartiles(self) -> tuple[float, float]:
        if len(self.seconds) == 1:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return low, high

    @property
    def spread(self) -> float:
        """Half the interquartile range, as a share of the median."""
        low, high = self.quartiles
        return (high - low) / 2 / self.median

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a call may take on an idle machine.

        Load only adds time, and can do so to every sample alike. So the least is the quickest
        sample less its wait for a core. The most is the median's 95% confidence limit, by rank.
        """
        ascending, count = sorted(self.seconds), len(self.seconds)
        if count < FEWEST_SAMPLES:
            return 0, math.inf
        return max(0, ascending[0] - self.waited), ascending[int(count / 2 + math.sqrt(count))]


class Ratio(NamedTuple):
    """A ratio of medians, and the range that the samples leave open."""

    value: float
    low: float
    high: float

    @staticmethod
    def between(theirs: Timing | None, ours: Timing | None) -> "Ratio | None":
        if theirs is None or ours is None:
            return None
        (least, most), (our_least, our_most) = theirs.bounds, ours.bounds
        high = most / our_least if our_least else math.inf
        return Ratio(theirs.median / ours.median, least / our_most, high)

    @property
    def is_sure(self) -> bool:
        return self.high <= WIDEST_RANGE * self.low

    @property
    def figure(self) -> str:
        return figure(self.value, "x") if self.is_sure else "unsure"

    @property
    def range(self) -> str:
        known = self.low > 0 and self.high < math.inf
        return f"{figure(self.low)} to {figure(self.high, 'x')}" if known else "unknown"


@dataclass
class Row:
    name: str
    call: str
    """The function and its input's dtype and shape. Only rows that agree here are compared."""
    keys: int
    timings: dict[str, Timing] = field(default_factory=dict)
    """By contender, with the host's cost."""
    replays: dict[str, Timing] = field(default_factory=dict)
    """By contender, as CUDA graph replays."""
    least_bytes: int = 0
    """The input read once and the outputs written once."""
    shrunk_from: int | None = None
    """The workload's own number of keys, where fewer were timed."""
    target: float | None = None
    failures: dict[str, str] = field(default_factory=dict)
    """Wrong results and errors that fail the benchmark, by contender."""
    notes: dict[str, str] = field(default_factory=dict)
    """Why a contender has no time here, or what to know about its time."""
    facts: dict[str, str] = field(default_factory=dict)
    """Anything else that `compare` should show when it differs, such as bytes sent."""

    def __post_init__(self) -> None:
        _check_numbers(self)

    def speedup(self, over: str | None = TORCH, of: str = FASTSORT) -> Ratio | None:
        return Ratio.between(self.timings.get(over or ""), self.timings.get(of))

    @property
    def fastest_peer(self) -> str | None:
        timed = [peer for peer in PEERS if peer in self.timings]
        return min(timed, key=lambda peer: self.timings[peer].median, default=None)


@dataclass
class Report:
    environment: dict[str, str]
    rows: list[Row]
    copy_bytes_per_second: float | None = None
    """Bytes read plus bytes written by a plain copy, in the same run."""
    missing: dict[str, str] = field(default_factory=dict)
    """Contenders that could not run at all, and why."""
    unfinished: list[str] = field(default_factory=list)
    """Workloads that were asked for and not reached."""

    def __post_init__(self) -> None:
        _check_numbers(self)
        if len({row.name for row in self.rows}) < len(self.rows):
            raise ValueError("two rows share a name")

    @property
    def card(self) -> str:
        return self.environment.get("card", "an unknown device")

    @property
    def on_gpu(self) -> bool:
        return self.environment.get("device") == "cuda"


def save(report: Report, path: Path) -> None:
    FORMAT.write(path, asdict(report))


def load(path: Path) -> Report:
    # Only reading needs it, so a run works on a machine that lacks it.
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Report).validate_json(json.dumps(FORMAT.read(path)), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "file"
        raise UsageError(f"cannot read {path} as {FORMAT.name}: {where}: {fault['msg']}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
