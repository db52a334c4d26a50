"""Where one call's kernels go, and where its memory comes from."""

from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import Rehearsal
from fastsort.backends.cuda.plan.target import Target
from fastsort.keys import SIGNED, bits_of
from fastsort.memory import Allocator, Sizes, contiguous_strides


class Launcher:
    """Tensors come from the caller's allocator, on the queue's stream, so they may be dropped as
    soon as their kernels are queued."""

    __slots__ = ("allocate", "queue", "target")

    def __init__(self, target: Target, queue: Any, allocate: Allocator) -> None:
        self.target = target
        self.queue = queue
        self.allocate = allocate

    def output(self, shape: int | Sizes, dtype: torch.dtype) -> Tensor:
        if isinstance(shape, int):
            return self.allocate((shape,), (1,), dtype)
        return self.allocate(tuple(shape), contiguous_strides(shape), dtype)

    scratch = output
    """Memory that the caller never sees."""

    def copy(self, sink: Tensor, source: Tensor) -> Tensor:
        """For strides that the kernels do not address."""
        if sink.element_size() in SIGNED:
            bits_of(sink).copy_(bits_of(source))
        else:
            sink.copy_(source)
        return sink

    def contiguous(self, tensor: Tensor) -> Tensor:
        if tensor.is_contiguous():
            return tensor
        return self.copy(self.scratch(tensor.shape, tensor.dtype), tensor)

    def read(self, counts: Tensor, stand_in: list[int]) -> list[int]:
        """Wait for the device. A rehearsal gets `stand_in`."""
        return counts.tolist()

    def note(self, route: str, why: str) -> None:
        """Tell `explain` of a choice."""


class ListingLauncher(Launcher):
    """Lists what a call would do. Nothing is launched, and no memory is taken."""

    def __init__(self, target: Target, rehearsal: Rehearsal) -> None:
        super().__init__(target, target.kernels.Queue.rehearsal(), _allocate_nothing)
        self._rehearsal = rehearsal
        rehearsal.tuning = target.tuning_source

    def scratch(self, shape: int | Sizes, dtype: torch.dtype) -> Tensor:
        tensor = self.output(shape, dtype)
        self._rehearsal.workspace_bytes += tensor.nbytes
        return tensor

    def copy(self, sink: Tensor, source: Tensor) -> Tensor:
        self.note("copy", "torch copies a tensor whose strides the kernels do not address")
        return sink

    def read(self, counts: Tensor, stand_in: list[int]) -> list[int]:
        return stand_in

    def launches(self) -> list[str]:
        return [_launch_line(*launch) for launch in self.queue.rehearsed()]

    def note(self, route: str, why: str) -> None:
        self._rehearsal.notes.setdefault(route, why)


def _launch_line(name: str, blocks: int, threads: int, shared_bytes: int, tile_keys: int) -> str:
    if not blocks:
        return name
    tile = f", tiles of {tile_keys:,} keys" if tile_keys else ""
    return f"{name}: {blocks:,} x {threads} threads, {shared_bytes:,} shared bytes{tile}"


def _allocate_nothing(shape: Sizes, strides: Sizes, dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def address_of(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def width_of(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.element_size()
