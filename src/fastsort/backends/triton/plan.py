"""The tile shapes and route thresholds of the Triton backend, from a model of an H100."""

from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import Thresholds
from fastsort.backends.compose.plan import torch_wastes_memory

KEYS_PER_THREAD = 16
"""A sorting network keeps this many words in each thread, so four stages need no exchange."""
REGISTERS = 128
"""For a thread of a network, so that four programs share a multiprocessor; and of a merge, whose
loads ptxas would otherwise issue one by one to save registers."""
MORE_REGISTERS = 168
"""Three programs, for a network that also holds segments or 64-bit indices."""
TILE = 2048
"""The keys of one program. Twice as many would take 78 stages, not 66."""
SHORT_SEGMENT = TILE // 2
"""The segments up to this length that start within this many positions fit one tile."""
MERGE_WAYS = 4
STREAM_BLOCK = 2048
STREAM_WARPS = 8
"""The block of the kernels that only read and write."""
SEARCH_BLOCK = 256
"""The block of the kernels that search: few keys a thread, as each step waits for a load."""
TRANSPOSE_SIDE = 64
TRANSPOSE_MIN_SIDE = 16
"""A matrix narrower than this would leave most of each transposed tile empty."""


class Limits(NamedTuple):
    """Where one route ends and the next begins. They change speed and never results."""

    tile_bytes: int = 1 << 15
    """The longest row that one program sorts without spilling. A key takes at least four bytes."""
    merge_keys: int = 1 << 16
    """Per byte of key: up to this many keys, merging beats a radix sort."""
    count_programs: int = 1024
    """Enough to fill a card. Past this many tiles, each program counts several."""


class Plan(NamedTuple):
    """How contiguous rows are sorted."""

    route: str
    """One of tile, merge and radix."""
    why: str
    tile: int = TILE


def plan_rows(rows: int, length: int, width: int, limits: Limits) -> Plan:
    """For keys of `width` bytes."""
    largest = limits.tile_bytes // max(width, 4)
    if length <= largest:
        tile = max(TILE, 1 << (length - 1).bit_length())
        return Plan("tile", f"a row fits a tile of {tile:,} keys", tile)
    if width > 1 and rows * length <= limits.merge_keys * width:
        return Plan("merge", "there are too few keys to hide a radix sort's launches")
    if width >= 4 and length <= MERGE_WAYS * largest:
        return Plan("merge", "one merge joins a row's tiles", largest)
    return Plan("radix", "the rows are long")


def warps_for(tile: int) -> int:
    return tile // (32 * KEYS_PER_THREAD)


def group_for(rows: int, row_tiles: int, limits: Limits) -> int:
    """The tiles that one program counts: a power of two, and no more than cover a row."""
    return 1 << min((rows * row_tiles - 1) // limits.count_programs, row_tiles - 1).bit_length()


def scan_digits(rows: int, ragged: bool) -> int:
    """The digits that one program scans: few, where few rows must keep the card busy."""
    return 64 if ragged or 4 < rows <= 64 else 4 if rows <= 4 else 256


FEWEST_KEYS = 1 << 22
"""Triton wins on the device well below this, but its launches would keep the device waiting."""
MERGED_WORDS = range(1 << 18, (3 << 17) + 1)
"""For this many 64-bit integers, five launches stand against torch's twenty."""


class TritonThresholds(Thresholds):
    """Where Triton is no slower than torch, whatever the keys hold."""

    def sort(self, keys: Tensor, dim: int, descending: bool, indexed: bool) -> bool:
        count, width = keys.numel(), keys.element_size()
        length = keys.shape[dim] if keys.ndim else 1
        if count < FEWEST_KEYS and not torch_wastes_memory(count, indexed):
            return count == length and _wins_vector(keys)
        # Between these lengths torch sorts on chip about as fast, or makes few passes.
        short, long = (1024, 4096) if width >= 4 else (512, 16_384)
        if length <= long:
            return length <= short and keys.stride(dim) == 1
        # From a million keys, torch sorts each row as a vector.
        return length < 10**6 or not indexed or _wins_vector(keys)

    def unique(self, keys: Tensor, indexed: bool) -> bool:
        # Without positions, torch moves keys alone. It need not sort bools at all.
        return indexed and keys.dtype is not torch.bool and _wins_vector(keys)

    def sort_segments(self, keys: Tensor) -> bool:
        return keys.numel() >= FEWEST_KEYS // 2

    def lexsort(self, length: int) -> bool:
        # More words would lose if all their bits varied, which the host cannot know.
        return length in MERGED_WORDS

    def unique_rows(self, count: int) -> bool:
        return self.lexsort(count)


def _wins_vector(keys: Tensor) -> bool:
    count, floating = keys.numel(), keys.is_floating_point()
    if keys.element_size() == 8:
        # The radix sort loses if all 64 bits vary, and a merge maps a float at every step.
        return count in MERGED_WORDS and not floating
    # Narrower keys tie, which is enough for those that the torch backend must map to integers.
    return count >= FEWEST_KEYS and (floating or keys.dtype is torch.bool)
