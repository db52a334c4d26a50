"""The route and launch shapes of the unique family."""

from functools import lru_cache
from typing import NamedTuple

import torch

from fastsort.backends.cuda.plan.sort import block_capacity, plan_sample
from fastsort.backends.cuda.plan.structs import SamplePlan
from fastsort.backends.cuda.plan.target import Target, bits_for
from fastsort.keys import narrowest_index_dtype

_LEAST_TALLY_ENTRIES = 4096


class TallyShape(NamedTuple):
    entries: int
    blocks: int
    always_holds: bool


class ThinShape(NamedTuple):
    sample: SamplePlan
    least_copies: int
    blocks: int


class UniquePlan(NamedTuple):
    tally: TallyShape | None
    """The table in which to count the keys, if one is worth trying."""
    order_dtype: torch.dtype | None = None
    """Of the positions that the sort carries, if any."""
    group_shift: int = 0
    """The position bits below the digit that groups an inverse's writes; 0 for no grouping."""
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
    groups = inverse and length >= target.tuning.grouped_inverse_keys and order_dtype is torch.int32
    shift = max(bits_for(length) - 8, 0) if groups else 0
    # Thinning loses the input's order, which first positions need.
    thins = shift and not index and not dtype.is_floating_point
    return UniquePlan(tally, order_dtype, shift, _thinning(target, length) if thins else None)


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
