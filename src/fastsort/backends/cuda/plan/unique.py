"""The route and launch shapes of the unique family."""

from __future__ import annotations

from typing import NamedTuple

import torch

from fastsort.backends.base import narrowest_index_dtype
from fastsort.backends.cuda.plan.sort import block_capacity, plan_sample
from fastsort.backends.cuda.plan.structs import SamplePlan
from fastsort.backends.cuda.plan.target import Target, bits_for, divide_up

_LEAST_TALLY_ENTRIES = 4096
_TALLY_TILE = 4096
_THIN_TILE = 4096
_RUN_TILE = 2048


class TallyShape(NamedTuple):
    entries: int
    blocks: int
    always_holds: bool


def plan_tally(target: Target, dtype: torch.dtype, length: int) -> TallyShape | None:
    """The table in which to count the keys, if one is worth trying."""
    if dtype.is_floating_point:
        return None
    blocks = min(divide_up(length, _TALLY_TILE), 2 * target.card.multiprocessors)
    if dtype.itemsize <= 2:
        return TallyShape(1 << 8 * dtype.itemsize, blocks, True)
    if length <= block_capacity(target, dtype.itemsize, 0):
        return None
    # The table is cleared and read twice, so it stays small beside the keys.
    entries = 1 << max(length // 4, _LEAST_TALLY_ENTRIES).bit_length() - 1
    return TallyShape(min(entries, target.tuning.tally_entries), blocks, False)


class ThinShape(NamedTuple):
    sample: SamplePlan
    least_copies: int
    blocks: int


def plan_thinning(target: Target, dtype: torch.dtype, length: int) -> ThinShape | None:
    """How to look for frequent keys, for a `unique` with an inverse and no first positions."""
    if dtype.is_floating_point or not inverse_group_shift(target, length):
        return None
    sample = plan_sample(target, length)
    least_copies = max(1, sample.size * target.tuning.thinning_percent // 100)
    blocks = min(divide_up(length, _THIN_TILE), 2 * target.card.multiprocessors)
    return ThinShape(sample, least_copies, blocks)


def run_search_blocks(target: Target, length: int) -> int:
    return min(divide_up(length, _RUN_TILE), 3 * target.card.multiprocessors)


def inverse_group_shift(target: Target, length: int) -> int:
    """The position bits below the digit that groups an inverse's writes; 0 for no grouping."""
    if length < target.tuning.grouped_inverse_keys or narrowest_index_dtype(length) != torch.int32:
        return 0
    return max(bits_for(length) - 8, 0)
