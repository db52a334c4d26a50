"""A glance at a CPU tensor's keys, for choices that depend on how they lie.

It reads the memory directly: through torch's operators it would take twice as long.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from torch import Tensor

from fastsort.memory import Sizes, bytes_of, integer_format

PLACES = 16

Findings = tuple[int, int, int, int]
"""At how many places the keys turn, tie and repeat another place; and the bits of their range."""


class Sampler(NamedTuple):
    """Three neighbours along a dimension at each of `PLACES` places, spread over the diagonal."""

    before: slice
    at: slice
    after: slice

    def take(self, keys: Tensor) -> Findings:
        before, at, after = self
        bits = bytes_of(keys, after.stop * keys.itemsize).cast(integer_format(keys.dtype))
        middles = bits[at].tolist()
        turns = ties = 0
        # As integers, negative floats lie in reverse. That adds no turns.
        for first, middle, last in zip(bits[before], middles, bits[after]):  # noqa: B905
            if first == middle:
                ties += 1
            elif middle != last and (first < middle) != (middle < last):
                turns += 1
        return turns, ties, PLACES - len(set(middles)), (max(middles) - min(middles)).bit_length()


@lru_cache(4096)
def plan_sampler(shape: Sizes, strides: Sizes, dim: int) -> Sampler | None:
    """None if the rows are too short, or the places would coincide."""
    spare = [size - 1 for size in shape]
    spare[dim] -= 2
    step = sum(room // (PLACES - 1) * stride for room, stride in zip(spare, strides, strict=True))
    if spare[dim] < 0 or step == 0:
        return None
    reach, beside = step * (PLACES - 1) + 1, strides[dim]
    return Sampler(*(slice(k * beside, k * beside + reach, step) for k in range(3)))
