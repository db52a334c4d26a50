"""The route and launch shapes of the unique family."""

from functools import lru_cache
from typing import NamedTuple

import torch

from fastsort.backends.cuda.plan.sort import block_capacity, plan_sample
from fastsort.backends.cuda.plan.structs import SamplePlan
from fastsort.backends.cuda.plan.target import Target
from fastsort.keys import narrowest_index_dtype

_LEAST_TALLY_ENTRIES = 4096
_PART_BITS = 12  # So few writes a block that those of all running blocks fit L2.


class TallyShape(NamedTuple):
    entries: int
    blocks: int
    always_holds: bool


class ThinShape(NamedTuple):
    sample: SamplePlan
    least_copies: int
    blocks: int


class WindowShape(NamedTuple):
    tile_bits: int
    window_bits: int
    part_bits: int


class UniquePlan(NamedTuple):
    tally: TallyShape | None
    """The table in which to count the keys, if one is worth trying."""
    order_dtype: torch.dtype | None = None
    """Of the positions that the sort carries, if any."""
    windows: WindowShape | None = None
    """How to group an inverse's writes."""
    thinning: ThinShape | None = None
    """How to look for frequent keys."""


@lru_cache(4096)
def plan_unique(
    target: Target, dtype: torch.dtype, length: int, inverse: bool, index: bool
) -> UniquePlan:
    tally = None if dtype.is_floating_point else _tally(target, dtype, length)
    if not inverse and not index:
        return UniquePlan(tally)
    order_dtype = narrowest_index_dtype(length)
    groups = inverse and length >= target.tuning.grouped_inverse_keys
    windows = _windows(target, length) if groups else None
    # Thinning loses the input's order, which first positions need.
    thins = (
        windows
        and not index
        and not dtype.is_floating_point
        and length >= target.tuning.thinning_keys
    )
    return UniquePlan(tally, order_dtype, windows, _thinning(target, length) if thins else None)


def _tally(target: Target, dtype: torch.dtype, length: int) -> TallyShape | None:
    blocks = target.streaming_blocks(
        length, target.kernels.TALLY_TILE_KEYS, target.kernels.TALLY_BLOCKS
    )
    if dtype.itemsize <= 2:
        return TallyShape(1 << 8 * dtype.itemsize, blocks, True)
    if length <= block_capacity(target, dtype.itemsize, 0):
        return None
    # The table is cleared and read twice, so it stays small beside the keys.
    entries = 1 << max(length // 4, _LEAST_TALLY_ENTRIES).bit_length() - 1
    return TallyShape(min(entries, target.tuning.tally_entries), blocks, False)


def _windows(target: Target, length: int) -> WindowShape | None:
    """None past about 1.6e9 keys, where an entry's two fields would outgrow its word."""
    kernels, room = target.kernels, target.card.shared_bytes_per_block
    tile_bits = next(bits for bits in (14, 13) if kernels.invert_shared_bytes(bits, bits) <= room)
    most_windows = kernels.most_windows(tile_bits)
    # A larger window has a longer share of each tile, but leaves room for one block only.
    is_wide = length >> tile_bits > most_windows // 3
    on_chip = tile_bits + (
        is_wide and kernels.invert_shared_bytes(tile_bits, tile_bits + 1) <= room
    )
    if length <= most_windows << on_chip:
        return WindowShape(tile_bits, on_chip, 0)
    widest = 32 - tile_bits
    if length <= most_windows << widest:
        return WindowShape(tile_bits, widest, widest - _PART_BITS)
    return None


def _thinning(target: Target, length: int) -> ThinShape:
    sample = plan_sample(target, length)
    least_copies = max(1, sample.size * target.tuning.thinning_percent // 100)
    blocks = target.streaming_blocks(
        length, target.kernels.THIN_TILE_KEYS, target.kernels.THIN_BLOCKS
    )
    return ThinShape(sample, least_copies, blocks)


def run_search_blocks(target: Target, length: int) -> int:
    resident = target.kernels.run_blocks(target.card.compute_capability)
    return target.streaming_blocks(length, target.kernels.RUN_TILE_KEYS, resident)
