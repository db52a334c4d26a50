"""Sorting ragged segments. The host knows only how many keys and segments there are."""

from __future__ import annotations

import torch
from torch import Tensor

from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.launch import launch
from fastsort.backends.triton.kernels.segments import locate_segments, mark_segments
from fastsort.backends.triton.kernels.tiles import sort_short_segments
from fastsort.backends.triton.routes.radix import Tiling, radix_sort


def sort_segments(
    keys: Tensor,
    offsets: Tensor,
    descending: bool,
    values: Tensor,
    indices: Tensor,
    limits: plan.Limits,
) -> None:
    keys, offsets = keys.contiguous(), offsets.contiguous()
    length, bounds = keys.shape[0], offsets.shape[0]
    marks = keys.new_ones(length + 1, dtype=torch.int8)
    launch(mark_segments, -(-bounds // plan.STREAM_BLOCK), plan.STREAM_WARPS)(
        offsets, marks, bounds, length, plan.STREAM_BLOCK
    )
    # Unlike Triton's own assertions, this one does not depend on TRITON_DEBUG.
    torch._assert_async(
        marks[length], "offsets must start at 0, never fall, and end at the length of input"
    )

    windows = -(-length // plan.SHORT_SEGMENT)
    spans = keys.new_empty(2 * windows, dtype=torch.int64)
    launch(locate_segments, -(-windows // plan.SEARCH_BLOCK), plan.SEARCH_WARPS)(
        offsets, marks, spans, bounds, length, plan.SHORT_SEGMENT, plan.SEARCH_BLOCK
    )
    # The long segments go first, as they use all of `indices` for scratch.
    if length > plan.SHORT_SEGMENT:
        radix_sort(keys, Tiling(windows, 1, length, spans), descending, values, indices, limits)
    registers = plan.registers_for(plan.TILE, keys.element_size())
    launch(sort_short_segments, windows, plan.warps_for(plan.TILE), registers)(
        keys, values, indices, marks, spans, length, -int(descending), plan.TILE.bit_length() - 1
    )
