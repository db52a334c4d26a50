"""A card, the kernels built for it, and how many of their blocks it holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from fastsort.backends.cuda.plan.tuning import Card, Tuning

WARP = 32
_RESIDENT_THREADS = 1024  # The sorting kernels take 64 registers, of 65,536.
_RESERVED_SHARED_BYTES = 1024  # The system's part of each block's shared memory.

Footprint = Callable[[int], tuple[int, int]]
"""From a block's threads to the keys that it holds and the shared bytes that it needs."""


@dataclass(frozen=True, eq=False)
class Target:
    """Compared by identity, so that it is a cheap part of a cache key."""

    kernels: ModuleType
    card: Card
    tuning: Tuning
    tuning_source: str

    def blocks_per_multiprocessor(self, threads: int, shared_bytes: int) -> int:
        if shared_bytes > self.card.shared_bytes_per_block:
            return 0
        fit = self.card.shared_bytes_per_multiprocessor // (shared_bytes + _RESERVED_SHARED_BYTES)
        return max(1, min(fit, _RESIDENT_THREADS // threads))

    def resident_blocks(self, threads: int, shared_bytes: int) -> int:
        return self.card.multiprocessors * self.blocks_per_multiprocessor(threads, shared_bytes)

    def most_threads(self, footprint: Footprint) -> int:
        """The largest block that sorts on chip, by its launch bound and its shared memory."""
        limit = self.kernels.most_sorter_threads(self.card.compute_capability)
        return next(
            threads
            for threads in range(limit, 0, -WARP)
            if footprint(threads)[1] <= self.card.shared_bytes_per_block
        )

    def streaming_blocks(self, items: int, tile: int, per_multiprocessor: int = 8) -> int:
        """The grid of a kernel that strides over `items`."""
        return min(divide_up(items, tile), per_multiprocessor * self.card.multiprocessors)


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def bits_for(count: int) -> int:
    """The least power of two that is at least `count`, as its exponent."""
    return (count - 1).bit_length()
