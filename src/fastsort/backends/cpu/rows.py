"""Sorting the rows of an array of any rank and strides, a cacheful at a time."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np

from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import UNSIGNED, Array, dense, take_rows
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.threads import each_piece, pieces, share
from fastsort.backends.cpu.words import FALLS, RISES, never, sort_rows, stable_order
from fastsort.keys import SIGNED

Block: TypeAlias = tuple[int | slice, ...]


def sort_last_axis(
    bits: Array, coder: Coder, values: Array | None, indices: Array | None, threads: int
) -> None:
    """Sort `bits` into one output or both."""
    blocks = _blocks(bits.shape)
    threads_each = max(1, threads // len(blocks))

    def sort_block(block: Block) -> None:
        source = dense(bits[block]).reshape(-1)
        block_values = None if values is None else values[block]
        if indices is not None:
            _sort_with_positions(source, coder, block_values, indices[block], threads_each)
        elif block_values is not None:
            _sort_values(source, coder, block_values, threads_each)

    share(sort_block, blocks, threads)


def _blocks(shape: tuple[int, ...]) -> list[Block]:
    """Index expressions that each select a piece's worth of whole rows, or one longer row."""
    keys = shape[-1]
    for axis in reversed(range(len(shape) - 1)):
        if keys * shape[axis] > plan.PIECE_KEYS:
            step = plan.PIECE_KEYS // keys
            parts = pieces(shape[axis], step) if step > 1 else range(shape[axis])
            return [(*outer, part) for outer in np.ndindex(shape[:axis]) for part in parts]
        keys *= shape[axis]
    return [(0,) * (len(shape) - 1) if keys == shape[-1] else ()]


def encode(bits: Array, coder: Coder, threads: int) -> Array:
    """The codes of flat `bits`, which may be `bits` itself."""
    if coder.changes_nothing:
        return bits
    codes = np.empty(len(bits), bits.dtype)
    each_piece(lambda piece: coder.encode(bits[piece], codes[piece]), len(bits), threads)
    return codes


def gather(source: Array, order: Array, values: Array, threads: int) -> None:
    each_piece(lambda piece: take_rows(source, order[piece], values[piece]), len(order), threads)


def _sort_with_positions(
    source: Array, coder: Coder, values: Array | None, indices: Array, threads: int
) -> None:
    length = indices.shape[-1]
    # The words are then sorted where the indices will be, with no memory of their own.
    direct = indices.itemsize == 8 and indices.flags.c_contiguous
    order = indices.reshape(-1) if direct else np.empty(len(source), np.int64)
    stable_order(encode(source, coder, threads), length, order, threads)
    if values is not None and values.ndim == 1:
        gather(source, order, values, threads)
    elif values is not None:
        take_rows(source, order.reshape(values.shape), values)
    if len(order) > length:
        order -= _row_starts(length, plan.PIECE_KEYS)[: len(order)]
    if not direct:
        indices[...] = order.reshape(indices.shape)


@lru_cache(4)
def _row_starts(length: int, keys: int) -> Array:
    return np.arange(0, keys, length).repeat(length)


def _sort_values(source: Array, coder: Coder, values: Array, threads: int) -> None:
    rows = (-1, values.shape[-1])
    if not (coder.dtype.is_signed or coder.descending):  # NumPy orders these with no code.
        source, values = (each.view(UNSIGNED[each.itemsize]) for each in (source, values))
        coder = Coder(SIGNED[source.itemsize])
    direct = values.flags.c_contiguous and values.flags.aligned
    # The keys are sorted where they will stay.
    codes = values.reshape(-1) if direct else np.empty_like(source)
    if coder.changes_nothing:
        codes[...] = source
    else:
        each_piece(lambda piece: coder.encode(source[piece], codes[piece]), len(codes), threads)
    if never(FALLS, codes, rows[1]):
        values[...] = source.reshape(values.shape)
        return
    if never(RISES, codes, rows[1]):
        codes[...] = codes.reshape(rows)[:, ::-1].ravel()
    elif source.itemsize == 1 and rows[1] >= plan.SHORTEST_RADIX_ROW:
        codes.reshape(rows).sort(kind="stable")  # One radix pass.
    else:
        wide = codes.astype(f"{codes.dtype.kind}{plan.sorted_width(codes.itemsize)}", copy=False)
        sort_rows(wide.reshape(rows), threads)
        if wide is not codes:
            codes[...] = wide
    if not coder.changes_nothing:
        each_piece(lambda piece: coder.decode(codes[piece], codes[piece]), len(codes), threads)
    coder.restore(codes.reshape(rows), source.reshape(rows))
    if not direct:
        values[...] = codes.reshape(values.shape)


def sort_segments(
    bits: Array, offsets: Array, coder: Coder, values: Array, indices: Array, threads: int
) -> None:
    """Sort each stretch of flat `bits` between neighbouring offsets."""
    bounds = np.append(offsets[:-1][offsets[1:] > offsets[:-1]], len(bits))
    # A batch is a run of whole segments that fits in a piece, or one longer segment.
    batches = []
    first = 0
    while first < len(bounds) - 1:
        fitting = int(bounds.searchsorted(int(bounds[first]) + plan.PIECE_KEYS, "right")) - 1
        last = max(fitting, first + 1)
        batches.append(bounds[first : last + 1])
        first = last

    def sort_batch(batch: Array, threads: int = 1) -> None:
        span = slice(batch[0], batch[-1])
        source = dense(bits[span])
        groups = np.arange(len(batch) - 1).repeat(np.diff(batch)) if len(batch) > 2 else None
        stable_order(encode(source, coder, threads), len(source), indices[span], threads, groups)
        gather(source, indices[span], values[span], threads)
        indices[span] += batch[0]

    # A segment longer than a thread's fair share would keep the other threads waiting.
    fair = max(plan.PIECE_KEYS, len(bits) // threads)
    for batch in batches:
        if batch[-1] - batch[0] > fair:
            sort_batch(batch, threads)
    share(sort_batch, [batch for batch in batches if batch[-1] - batch[0] <= fair], threads)
