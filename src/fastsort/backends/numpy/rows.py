"""Sorting the rows of an array of any rank and strides, a cacheful at a time."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from fastsort.backends.numpy.arrays import Array, dense
from fastsort.backends.numpy.codes import Coder
from fastsort.backends.numpy.threads import each_piece, pieces, share
from fastsort.backends.numpy.words import FALLS, RISES, never, sort_rows, stable_order
from fastsort.plan import cpu

Block: TypeAlias = tuple[int | slice, ...]


def sort_last_axis(
    bits: Array, coder: Coder, values: Array | None, indices: Array | None, threads: int
) -> None:
    """Sort `bits` into one output or both."""
    length = bits.shape[-1]
    blocks = _blocks(bits.shape)
    threads_each = max(1, threads // len(blocks))
    row_starts = None
    if indices is not None and bits[blocks[0]].ndim > 1:
        row_starts = np.arange(0, bits[blocks[0]].size, length).repeat(length)

    def sort_block(block: Block) -> None:
        source = dense(bits[block]).reshape(-1)
        block_values = None if values is None else values[block]
        if indices is not None:
            order = stable_order(encode(source, coder, threads_each), length, threads_each)
            write_sorted(source, order, row_starts, block_values, indices[block], threads_each)
        elif block_values is not None:
            _sort_values(source, coder, block_values, threads_each)

    share(sort_block, blocks, threads)


def _blocks(shape: tuple[int, ...]) -> list[Block]:
    """Index expressions that each select a piece's worth of whole rows, or one longer row."""
    keys = shape[-1]
    for axis in reversed(range(len(shape) - 1)):
        if keys * shape[axis] > cpu.PIECE_KEYS:
            step = cpu.PIECE_KEYS // keys
            parts = pieces(shape[axis], step) if step > 1 else range(shape[axis])
            return [(*outer, part) for outer in np.ndindex(shape[:axis]) for part in parts]
        keys *= shape[axis]
    return [(0,) * (len(shape) - 1) if keys == shape[-1] else ()]


def encode(bits: Array, coder: Coder, threads: int) -> Array:
    """The codes of flat `bits`, in new memory."""
    codes = np.empty(len(bits), bits.dtype)
    each_piece(lambda piece: coder.encode(bits[piece], codes[piece]), len(bits), threads)
    return codes


def write_sorted(
    source: Array,
    order: Array,
    row_starts: Array | None,
    values: Array | None,
    indices: Array | None,
    threads: int,
) -> None:
    """Fill one row of outputs, or with `row_starts` a block of rows, in the flat `order`."""

    def write(piece: slice) -> None:
        if indices is not None:
            indices[piece] = order[piece]
        if values is not None:
            # The default mode checks bounds, and for that it writes through a buffer.
            source.take(order[piece], out=values[piece], mode="wrap")

    if row_starts is None:
        each_piece(write, len(order), threads)
        return
    if values is not None:
        source.take(order.reshape(values.shape), out=values, mode="wrap")
    if indices is not None:
        indices[...] = (order - row_starts[: len(order)]).reshape(indices.shape)


def _sort_values(source: Array, coder: Coder, values: Array, threads: int) -> None:
    rows = (-1, values.shape[-1])
    codes = encode(source, coder, threads)
    if never(FALLS, codes, rows[1]):
        values[...] = source.reshape(values.shape)
        return
    if never(RISES, codes, rows[1]):
        codes = codes.reshape(rows)[:, ::-1].flatten()
    else:
        # Few CPUs have a vectorised sort of anything narrower than 32 bits.
        codes = codes.astype(f"i{max(4, source.itemsize)}", copy=False)
        sort_rows(codes.reshape(rows), threads)
        codes = codes.astype(source.dtype, copy=False)
    direct = values.flags.c_contiguous
    decoded = values.reshape(-1) if direct else codes
    each_piece(lambda piece: coder.decode(codes[piece], decoded[piece]), len(codes), threads)
    coder.restore(decoded.reshape(rows), source.reshape(rows))
    if not direct:
        values[...] = decoded.reshape(values.shape)


def sort_segments(
    bits: Array, offsets: Array, coder: Coder, values: Array, indices: Array, threads: int
) -> None:
    """Sort each stretch of flat `bits` between neighbouring offsets."""
    bounds = np.append(offsets[:-1][offsets[1:] > offsets[:-1]], len(bits))
    # A batch is a run of whole segments that fits in a piece, or one longer segment.
    batches = []
    first = 0
    while first < len(bounds) - 1:
        fitting = int(bounds.searchsorted(int(bounds[first]) + cpu.PIECE_KEYS, "right")) - 1
        last = max(fitting, first + 1)
        batches.append(bounds[first : last + 1])
        first = last

    def sort_batch(batch: Array, threads: int = 1) -> None:
        span = slice(batch[0], batch[-1])
        source = dense(bits[span])
        groups = np.arange(len(batch) - 1).repeat(np.diff(batch)) if len(batch) > 2 else None
        order = stable_order(encode(source, coder, threads), len(source), threads, groups)
        write_sorted(source, order, None, values[span], indices[span], threads)
        indices[span] += batch[0]

    # A segment longer than a thread's fair share would keep the other threads waiting.
    fair = max(cpu.PIECE_KEYS, len(bits) // threads)
    for batch in batches:
        if batch[-1] - batch[0] > fair:
            sort_batch(batch, threads)
    share(sort_batch, [batch for batch in batches if batch[-1] - batch[0] <= fair], threads)
