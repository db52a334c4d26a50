"""The tile shapes and route thresholds of the Triton backend. All are reasoned, not timed."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import Thresholds
from fastsort.backends.compose.plan import torch_wastes_memory

KEYS_PER_THREAD = 16
"""A sorting network keeps this many words in each thread, so four stages need no exchange."""
TILE = 2048
"""The keys of one program. Twice as many would take 78 stages, not 66, and spill registers."""
RADIX = 256
"""Wider digits cost the network nothing, but would scatter runs shorter than a memory sector."""
SHORT_SEGMENT = TILE // 2
"""The segments up to this length that start within this many positions fit one tile."""

STREAM_BLOCK = 2048
STREAM_WARPS = 8
"""The block of the kernels that only read and write."""
SEARCH_BLOCK = 2048
SEARCH_WARPS = 16
"""The block of the kernels that search: many threads, as each waits on one load after another."""
SURVEY_PROGRAMS = 1024
TRANSPOSE_SIDE = 64
TRANSPOSE_MIN_SIDE = 16
"""A matrix narrower than this would leave most of each transposed tile empty."""
_FEWEST_WORDS = 1 << 18


class Limits(NamedTuple):
    """Where one route ends and the next begins. They change speed and never results."""

    tile_length: int = 4 * TILE
    """The longest row that one program sorts, where its registers allow."""
    merge_length: int = 1 << 16
    """Up to this length, merging tiles takes fewer instructions than four radix passes."""
    launch_bound_keys: int = 1 << 19
    """Per byte of key: up to this many keys, a radix sort's time is its launches."""
    narrow_scan_tiles: int = 1024
    """From this many tiles in a row, each scan program takes few digits, so that many run."""


class Plan(NamedTuple):
    """How contiguous rows are sorted."""

    route: str
    """One of tile, merge and radix."""
    why: str
    tile: int = TILE
    ways: tuple[int, ...] = ()
    """How many sorted runs each merge joins."""


@lru_cache(maxsize=1024)
def plan_rows(rows: int, length: int, dtype: torch.dtype, limits: Limits) -> Plan:
    width, keys = dtype.itemsize, rows * length
    tile = TILE if length <= TILE else min(largest_tile(dtype), limits.tile_length)
    if length <= tile:
        return Plan("tile", f"a row fits a tile of {tile:,} keys", tile)
    runs = -(-length // tile)
    if width > 1 and keys <= width * limits.launch_bound_keys:
        # Wide merges spend instructions to save launches.
        ways = merge_ways(runs, 8 if keys <= limits.launch_bound_keys else 4)
        return Plan("merge", "there are too few keys to hide launches", tile, ways)
    if width > 2 and length <= limits.merge_length:
        return Plan("merge", "a row is a few tiles", tile, merge_ways(runs, 2))
    return Plan("radix", "the rows are long")


def largest_tile(dtype: torch.dtype) -> int:
    """The most keys that one program sorts without spilling."""
    return 4 * TILE if dtype.itemsize < 8 else 2 * TILE


def merge_ways(runs: int, most: int) -> tuple[int, ...]:
    """The fewest merges of at most `most` runs that join them all, as even as they can be."""
    levels = 1
    while most**levels < runs:
        levels += 1
    ways: list[int] = []
    while runs > 1:
        ways.append(min(most, ceil(runs ** (1 / max(1, levels - len(ways))))))
        runs = -(-runs // ways[-1])
    return tuple(ways)


def warps_for(tile: int) -> int:
    return tile // (32 * KEYS_PER_THREAD)


def registers_for(tile: int, held_bytes: int) -> int | None:
    """The most registers for a thread of a network that moves words of `held_bytes` too.

    With 168, three programs share a multiprocessor, and two sort while the third loads.
    """
    if tile > TILE:
        return None
    return 168 if held_bytes < 8 else 255


def radix_for(dtype: torch.dtype) -> int:
    return 2 if dtype == torch.bool else RADIX


def scan_shape(row_tiles: int, radix: int, limits: Limits) -> tuple[int, int]:
    """The tiles and the digits that a scan program takes at a time."""
    digits = min(radix, 4 if row_tiles >= limits.narrow_scan_tiles else 32)
    return 2 * TILE // digits, digits


class TritonThresholds(Thresholds):
    """Where bytes, instructions and launches all favour Triton. A doubtful case goes to torch."""

    def sort(self, keys: Tensor, dim: int, descending: bool, indexed: bool) -> bool:
        count = keys.numel()
        if torch_wastes_memory(count, indexed):
            return True
        if count and keys.ndim and (length := keys.shape[dim]) <= largest_tile(keys.dtype):
            # torch's one-block radix sort, at its best on 4,096 keys, is a match for the network.
            return count >= 1 << 22 and keys.stride(dim) == 1 and not 1024 < length <= 4096
        return self.unique(keys, indexed)

    def unique(self, keys: Tensor, indexed: bool) -> bool:
        if keys.dtype is torch.bool:
            return keys.numel() >= 1 << 24
        # These are usually of a narrow range, and torch makes eight passes whatever the range.
        return keys.dtype in (torch.int64, torch.uint64) and keys.numel() >= _FEWEST_WORDS

    def sort_segments(self, keys: Tensor) -> bool:
        return keys.numel() >= 1 << 21

    def lexsort(self, length: int) -> bool:
        return length >= _FEWEST_WORDS

    def unique_rows(self, count: int) -> bool:
        return count >= _FEWEST_WORDS
