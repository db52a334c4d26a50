"""What the benchmark needs from anything that it times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastsort.bench.workloads import Job, Workload


class Unavailable(Exception):
    """The contender cannot run here, or has no recipe for this workload. Not a failure."""


class Recipe(NamedTuple):
    """One way to do a job. Of a contender's recipes, the fastest correct one is timed."""

    how: str
    call: Callable[..., Any]
    """From the adopted inputs to one output or a tuple of them."""
    capturable: bool = True
    stable: bool = True
    held_bytes: int = 0
    """Workspace that was allocated ahead."""


class Contender(ABC):
    """Instances are sent to the measuring process, so they hold only plain data."""

    name: str
    ours = False
    """Whether a wrong result or an error fails the benchmark."""
    replans = False
    """Whether the first call in each `context` does set-up that must not be timed."""
    compiles_on_first_call = False
    """Into a cache on disk, which other processes can therefore fill ahead."""

    def build(self, device: torch.device, workloads: Sequence[Workload]) -> None:  # noqa: B027
        """Compile ahead, before any timing starts."""

    def probe(self, device: torch.device) -> dict[str, str]:
        """Versions to record; raises if the contender cannot run on `device`."""
        return {}

    @abstractmethod
    def recipes(self, job: Job, copies: Sequence[tuple[Tensor, ...]]) -> Iterator[Recipe]:
        """Recipes that serve every one of the inputs. Called within `context`."""

    def adopt(self, tensor: Tensor) -> Any:
        """The same memory as the contender's own kind of array."""
        return tensor

    def context(self) -> AbstractContextManager[object]:
        return nullcontext()

    def peak_bytes(self, work: Callable[[], object]) -> int:
        """The most device memory that `work` held at once, outputs included."""
        torch.cuda.reset_peak_memory_stats()
        before = _requested_bytes("current")
        work()
        return _requested_bytes("peak") - before

    def release(self) -> None:  # noqa: B027
        """Give cached device memory back, so that the next workload can have it."""


def _requested_bytes(statistic: str) -> int:
    """Before the allocator's rounding, which would swamp a small call's workspace."""
    return int(torch.cuda.memory_stats()[f"requested_bytes.all.{statistic}"])


def need_gpu(device: torch.device) -> None:
    if device.type != "cuda":
        raise Unavailable("needs a GPU")
