"""Selection: NumPy's partition finds a bound, and a comparison finds the keys that meet it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import (
    Array,
    as_array,
    as_keys,
    dense,
    highest,
    new_tensor,
    take_rows,
)
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.rows import encode
from fastsort.backends.cpu.threads import pieces, share
from fastsort.backends.cpu.words import FALLS, has_frequent_value, never, sort_rows, stable_order
from fastsort.keys import flushes_denormals


def top(keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype) -> Sorted:
    coder = Coder(keys.dtype, descending)

    def find(bits: Array, block: slice, values: Array, threads: int) -> Array:
        codes = _ordinals(bits, coder, threads)
        if (order := _evident_order(codes)) is not None:
            positions = _starts(codes) + order[:k]
        elif k <= plan.most_rounds(bits.shape[1]):
            positions = _lowest_in_rounds(codes, k)
        elif 4 * k <= bits.shape[1] and not plan.merges_sooner(2 * bits.size, bits.shape[1]):
            positions = _lowest(codes, k)
        else:
            positions = _order(codes, threads)[:, :k]
        take_rows(bits.reshape(-1), positions, values)
        return positions

    return _by_blocks(keys, dim, k, index_dtype, find)


def select(keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
    coder = Coder(keys.dtype)
    table = np.array([[ranks]]) if isinstance(ranks, int) else _as_rows(as_array(ranks), dim)

    def find(bits: Array, block: slice, values: Array, threads: int) -> Array | None:
        codes, wanted = _ordinals(bits, coder, threads), table[block] if len(table) > 1 else table
        if (order := _evident_order(codes)) is not None:
            positions = _starts(codes) + order.take(wanted)
        else:
            bounds = _at_ranks(codes, wanted, threads)
            # Equal zeros, and equal NaNs, may differ in their bits.
            if not indexed and not (coder.nan and ((bounds == 0) | (bounds == coder.nan)).any()):
                if bounds.dtype.kind == "f":
                    values[...] = bounds.view(values.dtype)
                else:
                    coder.decode(bounds, values)
                return None
            positions = np.empty(bounds.shape, np.int64)
            for column in range(bounds.shape[1]):
                part = np.s_[:, column : column + 1]
                positions[part] = _locate(codes, bounds[part], wanted[part])
        take_rows(bits.reshape(-1), positions, values)
        return positions

    return _by_blocks(keys, dim, table.shape[1], torch.int64 if indexed else None, find)


def _as_rows(array: Array, dim: int) -> Array:
    return array.swapaxes(dim, -1).reshape(-1, array.shape[dim])


def _by_blocks(
    keys: Tensor,
    dim: int,
    count: int,
    index_dtype: torch.dtype | None,
    find: Callable[[Array, slice, Array, int], Array | None],
) -> Sorted:
    """`find` writes `count` keys of each row in a block of rows, and gives their flat positions."""
    rows, shape = _as_rows(as_keys(keys), dim), (*keys.shape[:dim], count, *keys.shape[dim + 1 :])
    blocks = pieces(len(rows), max(1, plan.SELECTION_PIECE_KEYS // rows.shape[1]))
    threads = plan.threads_for(rows.size)
    outputs = [new_tensor(shape, dtype) for dtype in (keys.dtype, index_dtype) if dtype]
    tables = [_as_rows(array, dim) for _, array in outputs]

    def fill(block: slice) -> None:
        part = dense(rows[block])
        positions = find(part, block, tables[0][block], max(1, threads // len(blocks)))
        if index_dtype and positions is not None:
            np.subtract(positions, _starts(part), out=tables[1][block])

    share(fill, blocks, threads)
    if keys.ndim > 2 and dim < keys.ndim - 1:  # The tables may be copies.
        for (_, array), table in zip(outputs, tables, strict=True):
            swapped = array.swapaxes(dim, -1)
            swapped[...] = table.reshape(swapped.shape)
    return outputs[0][0], outputs[1][0] if index_dtype else None


def _ordinals(bits: Array, coder: Coder, threads: int) -> Array:
    """Numbers that order and tie as the keys do: their codes, or floats that need none."""
    if bits.itemsize >= 4 and coder.dtype.is_floating_point and not flushes_denormals():
        numbers = bits.view(f"f{bits.itemsize}")
        if not math.isnan(np.maximum.reduce(numbers, None)):
            return -numbers if coder.descending else numbers
    return encode(bits.reshape(-1), coder, threads).reshape(bits.shape)


def _starts(rows: Array) -> Array:
    """The flat position of each row, as a column."""
    return np.arange(0, rows.size, rows.shape[1])[:, None]


def _evident_order(codes: Array) -> Array | None:
    """The stable order of every row, if they all never fall, or all only fall."""
    flat, length = codes.reshape(-1), codes.shape[1]
    falls = length > 1 and flat[1] < flat[0]
    if not never(np.greater_equal if falls else FALLS, flat, length):
        return None
    return np.arange(length)[:: -1 if falls else 1]


def _order(codes: Array, threads: int, groups: Array | None = None) -> Array:
    """The flat positions that sort each row, or each group of one row."""
    if groups is None and plan.merges_sooner(codes.size, codes.shape[1]):
        return codes.argsort(kind="stable") + _starts(codes)
    if groups is not None and plan.merges_sooner(2 * codes.size, codes.size):
        return np.lexsort((codes[0], groups))[None]
    flat = codes.reshape(-1)
    if flat.dtype.kind == "f":
        flat = encode(
            flat.view(f"i{flat.itemsize}"), Coder(getattr(torch, flat.dtype.name)), threads
        )
    order = stable_order(flat, codes.shape[1], np.empty(len(flat), np.int64), threads, groups)
    return order.reshape(codes.shape)


def _at_ranks(codes: Array, ranks: Array, threads: int = 1) -> Array:
    """The codes that a sort of each row would put at its `ranks`, or at one row of them."""
    narrow = codes.itemsize < 4
    rows = codes.astype(f"i{plan.sorted_width(codes.itemsize)}") if narrow else codes.copy()
    long = rows.shape[1] >= plan.SHORTEST_PARTITIONED_ROW and rows.size > plan.MOST_SORTED_KEYS
    cuts = sorted(set(ranks.ravel().tolist())) if long else []
    if not 0 < len(cuts) <= plan.MOST_PARTITIONS or has_frequent_value(rows.reshape(-1)):
        sort_rows(rows, threads)
    else:
        # Given several ranks at once, NumPy's partition is not vectorised.
        for done, cut in zip([-1, *cuts], cuts, strict=False):
            rows[:, done + 1 :].partition(cut - done - 1)
    found = rows.take(ranks[0], 1) if len(ranks) == 1 else rows.take(_starts(rows) + ranks)
    return found.astype(codes.dtype, copy=False)


def _locate(codes: Array, bounds: Array, ranks: Array) -> Any:
    """The position of the copy of each row's bound that a stable sort puts at its rank."""
    copies = (codes == bounds).ravel().nonzero()[0]
    if len(copies) == len(codes):
        return copies[:, None]
    lower = codes < bounds
    if len(codes) == 1:
        return copies.take(ranks - np.count_nonzero(lower))
    below = np.einsum("ij->i", lower.view(np.uint8), dtype=np.int32)[:, None]
    earlier = np.bincount(copies // codes.shape[1])
    return copies.take((earlier.cumsum() - earlier)[:, None] + ranks - below)


def _lowest_in_rounds(codes: Array, k: int) -> Array:
    """`_lowest` by `argmin`, which gives the first of equal codes."""
    left = codes.copy() if k > 1 else codes
    spent = np.inf if codes.dtype.kind == "f" else (1 << 8 * codes.itemsize - 1) - 1
    flat, starts = left.reshape(-1), _starts(codes)[:, 0]
    positions = np.empty((len(codes), k), np.int64)
    found = np.add(left.argmin(1), starts, out=positions[:, 0])
    for number in range(1, k):
        flat[found] = spent
        found = np.add(left.argmin(1), starts, out=positions[:, number])
    # A code as high as the mark of a spent one may have been taken twice.
    return _lowest(codes, k) if k > 1 and highest(flat.take(found) == spent) else positions


def _lowest(codes: Array, k: int) -> Array:
    """The positions of the first `k` of each row's stable sort."""
    count, length = codes.shape
    # Any k codes bound the k lowest. The minima of many strided groups do so closely.
    groups = max(plan.GROUPS_PER_KEY * k, math.isqrt(length) * 4)
    minima = codes
    if length >= 4 * groups:
        whole = length - length % groups
        minima = np.minimum.reduce(codes[:, :whole].reshape(count, -1, groups), 1)
        rest = minima[:, : length - whole]
        np.minimum(rest, codes[:, whole:], out=rest)
    bounds = _at_ranks(minima, np.array([[k - 1]]))
    chosen = codes <= bounds
    if (many := np.count_nonzero(chosen)) > 4 * k * count:
        # Many tie with the bound. Those past a row's first k chosen keys cannot be wanted.
        width = 2 * k * codes.size // many
        while width < length and np.add.reduce(chosen[:, :width], 1).min() < k:
            width *= 2
        np.less(codes[:, width:], bounds, out=chosen[:, width:])
    positions = chosen.ravel().nonzero()[0]
    order = _order(codes.take(positions)[None], 1, positions // length)[0]
    firsts: Array = positions.searchsorted(_starts(codes)) + np.arange(k)
    found: Array = positions.take(order.take(firsts))
    return found
