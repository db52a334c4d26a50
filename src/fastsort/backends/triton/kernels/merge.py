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
    flip: tl.int32,
    WAYS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Merge each `WAYS` neighbouring runs of `run` keys in every row. Both are powers of two."""
    row_blocks = tl.cdiv(length, BLOCK)
    row = (tl.program_id(0) // row_blocks).to(tl.int64) * length
    first = tl.program_id(0) % row_blocks * BLOCK
    position = first + tl.arange(0, BLOCK)
    real = position < length
    raw = tl.load(keys + row + tl.minimum(position, length - 1))
    if indices is not None:
        index = tl.load(order + row + position, real)

    mine = order_of(raw, 0)
    own, other = first & -run, first & -(run * WAYS)
    place = other + position - own
    end = tl.minimum(other + run * WAYS, length)
    while other < end:
        if other != own:
            # Count the keys up to `bound` from the run's low end. Earlier runs win ties.
            bound = mine - (((other > own).to(tl.int32) ^ flip) & 1)
            size = tl.minimum(run, length - other)
            before_low_end = keys + row + (other + tl.where(flip == 0, -1, size))
            below = tl.full((BLOCK,), 0, tl.int32)
            left = size
            while left > 0:
                probe = below + (left - (left >> 1)) * (flip | 1)
                theirs = order_of(tl.load(before_low_end + probe), 0)
                below = tl.where(theirs <= bound, probe, below)
                left >>= 1
            below = tl.where(bound > mine, 0, below)  # The lowest integer's bound has wrapped.
            place += tl.where(flip == 0, 0, size) + below
        other += run

    if values is not None:
        tl.store(values + row + place, raw, real)
    if indices is not None:
        tl.store(indices + row + place, index, real)
