"""Finding runs of equal neighbours."""

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.triton.kernels.runs import count_runs, finish_runs, write_runs
from fastsort.backends.triton.plan import STREAM_BLOCK, STREAM_WARPS
from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.keys import bits_of, signed_bits


def find_runs(launcher: Launcher, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
    """`Backend.find_runs`."""
    launcher.note("runs", "one kernel counts the runs, and a second writes every output")
    keys = keys.contiguous()
    order = None if order is None else order.contiguous()
    length = keys.shape[0]
    blocks = -(-length // STREAM_BLOCK)

    def positions(count: int) -> Tensor:
        return keys.new_empty(count, dtype=torch.int64)

    runs_so_far = positions(blocks)
    launcher.launch(count_runs, blocks, STREAM_WARPS)(keys, runs_so_far, length, STREAM_BLOCK)
    if blocks > 1:
        runs_so_far = runs_so_far.cumsum(0)
    total = None if request.size is None else runs_so_far[-1].clone()
    if (size := request.size) is None:
        size = length if launcher.rehearsal else int(runs_so_far[-1])

    values = keys.new_empty(size)
    inverse = positions(length) if request.inverse else None
    index = positions(size) if request.index else None
    counts = positions(size) if request.counts else None
    starts = positions(size + 1) if request.counts else None
    launcher.launch(write_runs, blocks, STREAM_WARPS)(
        keys, order, runs_so_far, values, inverse, index, starts, length, size, STREAM_BLOCK
    )
    if size and (request.counts or total is not None):
        fill = signed_bits(request.fill, keys.dtype)
        launcher.launch(finish_runs, -(-size // STREAM_BLOCK), STREAM_WARPS)(
            runs_so_far[-1],
            starts,
            bits_of(values),
            counts,
            index,
            length,
            size,
            fill,
            STREAM_BLOCK,
        )
    return Runs(values, inverse, counts, index, total)
