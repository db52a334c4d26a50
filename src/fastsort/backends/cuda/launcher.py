"""Where one call's kernels go, and where its memory comes from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastsort.compose.keys import SIGNED, bits_of
from fastsort.plan.cuda.target import Target

Gate = tuple[int, int] | None
"""The address of a 32-bit word on the device, and the value for which a launch does its work."""


class Launcher:
    """Tensors come from torch's allocator, on the queue's stream, so they may be dropped as soon
    as their kernels are queued."""

    __slots__ = ("device", "queue", "target")

    def __init__(self, target: Target, queue: Any, device: torch.device) -> None:
        self.target = target
        self.queue = queue
        self.device = device

    def output(self, shape: int | Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def scratch(self, shape: int | Sequence[int], dtype: torch.dtype = torch.uint8) -> Tensor:
        return self.output(shape, dtype)

    def copy(self, sink: Tensor, source: Tensor) -> Tensor:
        """For strides that the kernels do not address."""
        if sink.element_size() in SIGNED:
            bits_of(sink).copy_(bits_of(source))
        else:
            sink.copy_(source)
        return sink

    def read(self, counts: Tensor, stand_in: list[int]) -> list[int]:
        """Wait for the device. A rehearsal gets `stand_in`."""
        return counts.tolist()

    def note(self, route: str, why: str) -> None:
        """Tell `explain` of a choice."""


class PoisoningLauncher(Launcher):
    """For the emulator: memory that a kernel fails to write does not look right by chance."""

    def output(self, shape: int | Sequence[int], dtype: torch.dtype) -> Tensor:
        tensor = super().output(shape, dtype)
        tensor.view(-1).view(torch.uint8).fill_(0xA5)
        return tensor


class Rehearsal(Launcher):
    """Lists what a call would do. Nothing is launched, and no memory is taken."""

    def __init__(self, target: Target) -> None:
        super().__init__(target, target.kernels.Queue.rehearsal(), torch.device("meta"))
        self.scratch_bytes = 0
        self.notes: dict[str, str] = {}

    def scratch(self, shape: int | Sequence[int], dtype: torch.dtype = torch.uint8) -> Tensor:
        tensor = super().scratch(shape, dtype)
        self.scratch_bytes += tensor.nbytes
        return tensor

    def copy(self, sink: Tensor, source: Tensor) -> Tensor:
        self.note("copy", "torch copies a tensor whose strides the kernels do not address")
        return sink

    def read(self, counts: Tensor, stand_in: list[int]) -> list[int]:
        return stand_in

    def note(self, route: str, why: str) -> None:
        self.notes.setdefault(route, why)


def address_of(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def width_of(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.element_size()
