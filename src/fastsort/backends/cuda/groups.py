"""Groups of ids whose range is known."""

import torch
from torch import Tensor

from fastsort.backends.cuda.keyed import UNSIGNED, column_of
from fastsort.backends.cuda.launcher import Launcher, address_of
from fastsort.backends.cuda.plan.structs import GroupJob
from fastsort.backends.cuda.sorting import sort_vector

_RADIX = 256


def group_by(
    launcher: Launcher, ids: Tensor, size: int, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """`Backend.group_by`."""
    length, kernels = len(ids), launcher.target.kernels
    order, offsets = launcher.output(length, index_dtype), launcher.output(size + 1, index_dtype)
    dtype = next(each for width, each in UNSIGNED.items() if size <= _RADIX**width)
    narrow = launcher.scratch(length, dtype)
    blocks = launcher.target.streaming_blocks(length, kernels.GROUP_TILE_KEYS, kernels.GROUP_BLOCKS)
    is_counted = size <= _RADIX and length < 1 << 32
    counts = launcher.scratch(blocks * _RADIX, torch.uint32) if is_counted else None
    job = GroupJob(
        column_of(ids),
        length,
        size,
        blocks,
        narrow.data_ptr(),
        dtype.itemsize,
        address_of(counts),
        order.data_ptr(),
        offsets.data_ptr(),
        index_dtype.itemsize,
    )
    launcher.queue.read_ids(job)
    if is_counted:
        launcher.note("counting", "one kernel counts each group, and a second places its members")
        launcher.queue.place_ids(job)
    else:
        ascending = launcher.scratch(length, dtype)
        sort_vector(launcher, narrow, ascending, order)
        launcher.queue.find_offsets(job._replace(narrow_ids=ascending.data_ptr()))
    return order, offsets
