"""Sorting on chip: short rows and short segments, in one launch.

A word is as many key bits as fit above a position, which makes the order stable. Wider keys take
several rounds, lowest bits first: two rounds on 32-bit words cost less than one on 64-bit words.
Only the bits of the tile's own range are sorted.
"""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.kernels.keys import bit_length, order_of
from fastsort.backends.triton.kernels.launch import kernel
from fastsort.backends.triton.kernels.network import sort_groups


@kernel
def sort_rows(
    keys: tl.tensor,
    values: tl.tensor | None,
    indices: tl.tensor | None,
    rows: tl.int64,
    length: tl.int32,
    levels: tl.int32,
    flip: tl.int32,
    BITS: tl.constexpr,
) -> None:
    """Sort rows padded to `2**levels`, several to a program; or each tile of longer rows."""
    row_tiles = ((length - 1) >> BITS) + 1
    first_row = (tl.program_id(0) // row_tiles).to(tl.int64) << (BITS - levels)
    skipped = (tl.program_id(0) % row_tiles) << BITS
    start = first_row * length + skipped
    width = tl.minimum(length - skipped, 1 << BITS)
    size = tl.minimum(rows - first_row, 1 << (BITS - levels)).to(tl.int32) * width

    source, zero = _permutation(keys + start, None, width, size, levels, flip, BITS)
    offset, real = _places(width, size, levels + zero, BITS)
    if values is not None:
        _move(keys + start + offset, values + start + offset, source, real)
    if indices is not None:
        tl.store(indices + start + offset, skipped + (source & ((1 << levels) - 1)), real)


@kernel
def sort_short_segments(
    keys: tl.tensor,
    values: tl.tensor,
    indices: tl.tensor,
    marks: tl.tensor,
    spans: tl.tensor,
    length: tl.int64,
    flip: tl.int32,
    BITS: tl.constexpr,
) -> None:
    """Sort together the short segments that start in one window of half a tile."""
    WINDOW: tl.constexpr = 1 << (BITS - 1)
    window = tl.program_id(0).to(tl.int64)
    edge = window * WINDOW
    start = tl.load(spans + 2 * window)
    end = tl.load(spans + 2 * window + 1)
    if end == 0:  # The offsets are bad.
        return
    start = tl.where(start == edge, edge, end)
    end = length.to(tl.int64)
    if edge + WINDOW < length:
        # The segment across the next edge is ours if it starts before that edge and is short.
        last_start = tl.load(spans + 2 * window + 2)
        last_end = tl.load(spans + 2 * window + 3)
        ours = (last_start < edge + WINDOW) & (last_end - last_start <= WINDOW)
        end = tl.where(ours, last_end, last_start)
    if start >= end:
        return

    size = (end - start).to(tl.int32)
    source, zero = _permutation(keys + start, marks + start, size, size, BITS, flip, BITS)
    start += zero
    slot = tl.arange(0, 1 << BITS)
    real = slot < size + zero
    _move(keys + start + slot, values + start + slot, source, real)
    tl.store(indices + start + slot, start + source, real)


@triton.jit
def _move(keys: tl.tensor, values: tl.tensor, source: tl.tensor, real: tl.tensor) -> None:
    """Permute in shared memory, so that reads and writes are both in order."""
    raw = tl.load(keys, real)
    if raw.dtype == tl.int1:
        raw = raw.to(tl.int8)
    tl.store(values, tl.gather(raw, source, 0), real)


@triton.jit
def _places(
    width: tl.tensor, size: tl.tensor, levels: tl.tensor, BITS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Each slot's offset in memory, and whether it holds a key rather than padding."""
    slot = tl.arange(0, 1 << BITS)
    column = slot & ((1 << levels) - 1)
    offset = (slot >> levels) * width + column
    return offset.to(tl.uint32), (column < width) & (offset < size)


@triton.jit
def _permutation(
    keys: tl.tensor,
    marks: tl.tensor | None,
    width: tl.tensor,
    size: tl.tensor,
    levels: tl.tensor,
    flip: tl.tensor,
    BITS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """For each slot, the slot whose key belongs there, and an opaque zero.

    With `marks`, segments stay apart. Whatever depends on the zero is worked out again where it is
    used, when the compiler would otherwise keep it in registers all through the network.
    """
    offset, real = _places(width, size, levels, BITS)
    order = order_of(tl.load(keys + tl.where(real, offset, 0)), flip)
    lowest = tl.min(order)
    key_bits = bit_length(tl.max(order) - lowest)
    bits = key_bits
    # Padding starts last and ties with the largest key of the last segment, so it stays last.
    distance = tl.where(real, order - lowest, -1)
    distance = distance.to(tl.uint64 if distance.dtype == tl.int64 else tl.uint32)
    if marks is not None:
        segment = tl.cumsum(1 - tl.load(marks + offset, real, other=1).to(tl.int32), 0) - 1
        bits += bit_length(tl.max(segment))

    slot = tl.arange(0, 1 << BITS)
    field = distance.to(tl.int32)
    # The bits that later rounds need travel in one word with the slot that they came from.
    state = (distance >> tl.cast(32 - levels, tl.uint32) << BITS) | slot.to(tl.uint32)
    shift = 0
    while shift < bits:
        group = levels + (shift >> 31)
        if marks is not None:
            # The segment's number lies above the key's bits.
            own = tl.gather(segment, state.to(tl.int32) & ((1 << BITS) - 1), 0)
            below = tl.minimum(tl.maximum(key_bits - shift, 0), 31)
            field = (field & ((1 << below) - 1)) | (own << below >> tl.maximum(shift - key_bits, 0))
        columns = (1 << group) - 1
        words = sort_groups(((field << group) | (slot & columns)).to(tl.uint32), group, BITS)
        state = tl.gather(state, (words.to(tl.int32) & columns) | (slot & ~columns), 0)
        field = (state >> BITS).to(tl.int32)
        state = (state >> BITS >> (32 - group).to(tl.uint32) << BITS) | (state & ((1 << BITS) - 1))
        shift += 32 - group
    return state.to(tl.int32) & ((1 << BITS) - 1), shift >> 31
