"""Merging sorted runs: a key's place is the sum of its ranks in the runs of its group."""

from __future__ import annotations

import triton.language as tl

from fastsort.backends.triton.kernels.keys import order_of
from fastsort.backends.triton.kernels.launch import kernel


@kernel
def merge_runs(
    keys: tl.tensor,
    order: tl.tensor | None,
    values: tl.tensor | None,
    indices: tl.tensor | None,
    length: tl.int32,
    run: tl.int32,
    ways: tl.int32,
    flip: tl.int32,
    BLOCK: tl.constexpr,
) -> None:
    """Merge each `ways` neighbouring runs of `run` keys, a multiple of `BLOCK`, in every row."""
    row_blocks = (length - 1) // BLOCK + 1
    row = (tl.program_id(0) // row_blocks).to(tl.int64) * length
    first = tl.program_id(0) % row_blocks * BLOCK
    own = first // run * run
    group = first // (run * ways) * (run * ways)
    position = first + tl.arange(0, BLOCK)
    real = position < length
    raw = tl.load(keys + row + tl.minimum(position, length - 1))
    mine = order_of(raw, flip)

    place = group + position - own
    other = group
    while other < tl.minimum(group + run * ways, length):
        if other != own:
            # Of equal keys, those of earlier runs go first. Every search takes the same steps.
            rank = tl.full((BLOCK,), 0, tl.int32)
            left = tl.minimum(run, length - other)
            while left > 0:
                step = (left + 1) // 2
                theirs = order_of(tl.load(keys + (row + other + step - 1) + rank), flip)
                if other < own:
                    rank += tl.where(theirs <= mine, step, 0)
                else:
                    rank += tl.where(theirs < mine, step, 0)
                left -= step
            place += rank
        other += run

    if values is not None:
        tl.store(values + row + place, raw, real)
    if indices is not None:
        tl.store(indices + row + place, tl.load(order + row + position, real), real)
