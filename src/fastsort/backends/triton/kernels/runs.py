"""Runs of equal neighbours: count them by block, then write them."""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.kernels.keys import distinct
from fastsort.backends.triton.kernels.launch import kernel


@kernel
def count_runs(keys: tl.tensor, found: tl.tensor, length: tl.int64, BLOCK: tl.constexpr) -> None:
    _, _, heads = _heads(keys, length, BLOCK)
    tl.store(found + tl.program_id(0), tl.sum(heads.to(tl.int32)))


@kernel
def write_runs(
    keys: tl.tensor,
    order: tl.tensor | None,
    runs_so_far: tl.tensor,
    values: tl.tensor,
    inverse: tl.tensor | None,
    index: tl.tensor | None,
    starts: tl.tensor | None,
    length: tl.int64,
    size: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Write the first `size` runs, and one more start, which ends the last of them."""
    block = tl.program_id(0)
    position, raw, heads = _heads(keys, length, BLOCK)
    earlier = tl.where(block > 0, tl.load(runs_so_far + tl.maximum(block - 1, 0)), 0)
    run = earlier - 1 + tl.cumsum(heads.to(tl.int32), 0)
    kept = heads & (run < size)
    tl.store(values + run, raw, kept)
    if starts is not None:
        tl.store(starts + run, position, heads & (run <= size))
    real = position < length
    if order is not None:
        position = tl.load(order + position, real, other=0).to(tl.int64)
    if index is not None:
        tl.store(index + run, position, kept)
    if inverse is not None:
        tl.store(inverse + position, run, real)


@kernel
def finish_runs(
    total: tl.tensor,
    starts: tl.tensor | None,
    values: tl.tensor,
    counts: tl.tensor | None,
    index: tl.tensor | None,
    length: tl.int64,
    size: tl.int64,
    fill: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Turn starts into counts, and pad the outputs up to `size`. `values` is viewed as integers."""
    run = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    runs = tl.load(total)
    real = run < size
    padding = real & (run >= runs)
    tl.store(values + run, fill, padding)
    if index is not None:
        tl.store(index + run, -1, padding)
    if counts is not None:
        # A run that does not exist starts at `length`, so its count comes out as 0.
        start = tl.load(starts + run, real & (run < runs), other=length)
        end = tl.load(starts + run + 1, real & (run + 1 < runs), other=length)
        tl.store(counts + run, end - start, real)


@triton.jit
def _heads(
    keys: tl.tensor, length: tl.tensor, BLOCK: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's positions, their keys, and which of them start a run."""
    first = tl.program_id(0).to(tl.int64) * BLOCK
    slot = tl.arange(0, BLOCK)
    real = slot < tl.minimum(length - first, BLOCK).to(tl.int32)
    opens = slot < tl.where(first == 0, 1, 0)
    raw = tl.load(keys + first + slot, real)
    previous = tl.load(keys + (first - 1) + slot, real & ~opens)
    return first + slot, raw, tl.where(real, tl.where(opens, True, distinct(raw, previous)), False)
