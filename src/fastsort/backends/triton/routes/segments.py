"""Sorting ragged segments. The host knows only how many keys and segments there are."""

import torch
from torch import Tensor

from fastsort.backends.base import OFFSETS_RULE
from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.segments import locate_segments, mark_segments
from fastsort.backends.triton.kernels.tiles import sort_short_segments
from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.backends.triton.routes.radix import radix_sort
from fastsort.torch_internals import assert_on_device


def sort_segments(
    launcher: Launcher,
    keys: Tensor,
    offsets: Tensor,
    descending: bool,
    values: Tensor,
    indices: Tensor,
) -> None:
    launcher.note("segments", "the device sends each long segment to the radix sort")
    keys, offsets = keys.contiguous(), offsets.contiguous()
    length, bounds = keys.shape[0], offsets.shape[0]
    marks = launcher.scratch(keys, length + 1, torch.int8).fill_(1)
    launcher.launch(mark_segments, -(-bounds // plan.STREAM_BLOCK), plan.STREAM_WARPS)(
        offsets, marks, bounds, length, plan.STREAM_BLOCK
    )
    # Unlike Triton's own assertions, this one does not depend on TRITON_DEBUG.
    assert_on_device(marks[length], OFFSETS_RULE)

    windows = -(-length // plan.SHORT_SEGMENT)
    spans = launcher.scratch(keys, 2 * windows, torch.int64)
    launcher.launch(locate_segments, -(-windows // plan.SEARCH_BLOCK))(
        offsets, marks, spans, bounds, length, plan.SHORT_SEGMENT, plan.SEARCH_BLOCK
    )
    # The long segments go first, as they use all of `indices` for scratch.
    if length > plan.SHORT_SEGMENT:
        radix_sort(launcher, keys, windows, length, spans, descending, values, indices)
    launcher.launch(sort_short_segments, windows, plan.warps_for(plan.TILE), plan.MORE_REGISTERS)(
        keys, values, indices, marks, spans, length, -int(descending), plan.TILE.bit_length() - 1
    )
