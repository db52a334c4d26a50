"""A glance at a CPU tensor's keys, for choices that depend on how they lie.

It reads the memory directly: through torch's operators it would take twice as long.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastsort.memory import memory_at

PLACES = 16
_SIGNED_FORMATS = {1: "b", 2: "h", 4: "i", 8: "q"}

Findings = tuple[int, int, int, int]
"""At how many places the keys turn, tie and repeat another place; and the bits of their range."""


class Sampler(NamedTuple):
    """Three neighbours along a dimension at each of `PLACES` places, spread over the diagonal."""

    format: Any
    extent: int
    neighbours: tuple[slice, slice, slice]

    def take(self, keys: Tensor) -> Findings:
        bits = memoryview(memory_at(keys.data_ptr())).cast("B")[: self.extent].cast(self.format)
        before, at, after = self.neighbours
        middles = bits[at].tolist()
        turns = ties = 0
        # As integers, negative floats lie in reverse. That adds no turns.
        for first, middle, last in zip(bits[before], middles, bits[after]):  # noqa: B905
            if first == middle:
                ties += 1
            elif middle != last and (first < middle) != (middle < last):
                turns += 1
        return turns, ties, PLACES - len(set(middles)), (max(middles) - min(middles)).bit_length()


def plan_sampler(
    dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...], dim: int
) -> Sampler | None:
    """None if the rows are too short, or the places would coincide."""
    spare = [size - 1 for size in shape]
    spare[dim] -= 2
    step = sum(room // (PLACES - 1) * stride for room, stride in zip(spare, strides, strict=True))
    if spare[dim] < 0 or step == 0:
        return None
    reach, beside = step * (PLACES - 1) + 1, strides[dim]
    before, at, after = (slice(k * beside, k * beside + reach, step) for k in range(3))
    code = _SIGNED_FORMATS[dtype.itemsize]
    extent = after.stop * dtype.itemsize
    return Sampler(code if dtype.is_signed else code.upper(), extent, (before, at, after))
