"""Where one call's kernels go: to the device, or into a rehearsal's list."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import Rehearsal
from fastsort.backends.triton.kernels.launch import launch
from fastsort.backends.triton.plan import Limits


class Launcher(NamedTuple):
    limits: Limits
    rehearsal: Rehearsal | None

    def launch(
        self, kernel: Any, programs: int, warps: int = 4, registers: int | None = None
    ) -> Callable[..., object]:
        if self.rehearsal:
            return partial(_list, self.rehearsal, kernel.fn, programs, warps)
        return launch(kernel, programs, warps, registers)

    def scratch(self, like: Tensor, count: int, dtype: torch.dtype | None = None) -> Tensor:
        tensor = like.new_empty(count, dtype=dtype)
        if self.rehearsal:
            self.rehearsal.workspace_bytes += tensor.nbytes
        return tensor

    def note(self, route: str, why: str) -> None:
        if self.rehearsal:
            self.rehearsal.notes.setdefault(route, why)


def _list(rehearsal: Rehearsal, function: Any, programs: int, warps: int, *args: Any) -> None:
    arguments = inspect.signature(function).bind(*args).arguments
    sizes = "".join(f", {name} {value:,}" for name, value in arguments.items() if name.isupper())
    rehearsal.kernels.append(f"{function.__name__}: {programs:,} x {32 * warps} threads{sizes}")
