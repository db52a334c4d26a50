"""Selection: NumPy's partition finds a bound, and a comparison finds the keys that meet it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import Array, as_array, as_keys, dense, new_tensor, take_rows
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.rows import encode
from fastsort.backends.cpu.threads import pieces, share
from fastsort.backends.cpu.words import FALLS, has_frequent_value, never, sort_rows, stable_order
from fastsort.keys import flushes_denormals


def top(keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype) -> Sorted:
    coder = Coder(keys.dtype, descending)

    def find(bits: Array, block: slice, values: Array, threads: int) -> Array:
        rounds = plan.takes_rounds(bits.shape[1], bits.itemsize, k)
        compared = rounds or plan.bounds_top(bits.size, bits.shape[1], bits.itemsize, k)
        codes = _ordinals(bits, coder, threads) if compared else _codes(bits, coder, threads)
        if k > 1 and (order := _evident_order(codes)) is not None:
            positions = _starts(codes) + order[:k]
        elif compared:
            positions = _first_in_rounds(codes, k) if rounds else _first_by_bound(codes, k)
        else:
            positions = _first(codes, k, threads)
        take_rows(bits.reshape(-1), positions, values)
        return positions

    return _by_blocks(keys, dim, k, index_dtype, find)


def select(keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
    coder = Coder(keys.dtype)
    table = np.array([[ranks]]) if isinstance(ranks, int) else _as_rows(as_array(ranks), dim)

    def find(bits: Array, block: slice, values: Array, threads: int) -> Array | None:
        wanted = table[block] if len(table) > 1 else table
        sorts = indexed and plan.sorts_for_ranks(bits.size, bits.shape[1], bits.itemsize)
        codes = _codes(bits, coder, threads) if sorts else _ordinals(bits, coder, threads)
        if (order := _evident_order(codes)) is not None:
            positions = _starts(codes) + order.take(wanted)
        elif sorts:
            positions = _first(codes, bits.shape[1], threads).take(_starts(codes) + wanted)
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
    bits = as_keys(keys)
    rows, shape = _as_rows(bits, dim), (*bits.shape[:dim], count, *bits.shape[dim + 1 :])
    blocks = pieces(len(rows), max(1, plan.selection_piece(rows.itemsize) // rows.shape[1]))
    threads = plan.threads_for(rows.size)
    outputs = [new_tensor(shape, dtype) for dtype in (keys.dtype, index_dtype) if dtype]
    tables = [_as_rows(array, dim) for _, array in outputs]

    def fill(block: slice) -> None:
        part = dense(rows[block])
        positions = find(part, block, tables[0][block], max(1, threads // len(blocks)))
        if index_dtype and positions is not None:
            np.subtract(positions, _starts(part), out=tables[1][block])

    share(fill, blocks, threads)
    if bits.ndim > 2 and dim < bits.ndim - 1:  # The tables may be copies.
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
    return _codes(bits, coder, threads)


def _codes(bits: Array, coder: Coder, threads: int) -> Array:
    if bits.size <= plan.PIECE_KEYS and not coder.changes_nothing:
        return coder.encode(bits)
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


def _first(codes: Array, k: int, threads: int) -> Array:
    """The flat positions of the first `k` of each row's stable sort."""
    length, position_bits = codes.shape[1], (codes.size - 1).bit_length()
    word_bits = 8 * codes.itemsize + position_bits
    if word_bits > 64:
        if plan.merges_sooner(codes.size, length):
            return codes.argsort(kind="stable")[:, :k] + _starts(codes)
        order = stable_order(codes.reshape(-1), length, np.empty(codes.size, np.int64), threads)
        return order.reshape(codes.shape)[:, :k]
    words: Array = np.left_shift(codes, position_bits, dtype="i4" if word_bits <= 32 else "i8")
    words += np.arange(codes.size, dtype=words.dtype).reshape(codes.shape)
    if length >= plan.SHORTEST_PARTITIONED_ROW and 2 * k <= length:
        words.partition(k - 1)
        words = words[:, :k]
    sort_rows(words, threads)
    words &= (1 << position_bits) - 1
    return words[:, :k]


def _as_integers(codes: Array) -> Array:
    if codes.dtype.kind != "f":
        return codes
    return _codes(codes.view(f"i{codes.itemsize}"), Coder(getattr(torch, codes.dtype.name)), 1)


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


def _first_in_rounds(codes: Array, k: int) -> Array:
    """`_first` by `argmin`, which gives the first of equal codes."""
    left = codes.copy() if k > 1 else codes
    spent = np.inf if codes.dtype.kind == "f" else (1 << 8 * codes.itemsize - 1) - 1
    flat, starts = left.reshape(-1), _starts(codes)[:, 0]
    positions = np.empty((len(codes), k), np.int64)
    found = np.add(left.argmin(1), starts, out=positions[:, 0])
    for number in range(1, k):
        flat[found] = spent
        found = np.add(left.argmin(1), starts, out=positions[:, number])
    # A code as high as the mark of a spent one may have been taken twice.
    doubtful = k > 1 and np.count_nonzero(flat.take(found) == spent)
    return _first(_as_integers(codes), k, 1) if doubtful else positions


def _first_by_bound(codes: Array, k: int) -> Array:
    """`_first`, by sorting only the keys within a bound."""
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
        if 8 * np.count_nonzero(chosen) > codes.size:
            return _first(_as_integers(codes), k, 1)
    positions = chosen.ravel().nonzero()[0]
    kept, rows = codes.take(positions), positions // length
    if plan.merges_sooner(2 * len(kept), len(kept)):
        order = np.lexsort((kept, rows))
    else:
        order = stable_order(_as_integers(kept), len(kept), np.empty_like(rows), 1, rows)
    firsts: Array = positions.searchsorted(_starts(codes)) + np.arange(k)
    found: Array = positions.take(order.take(firsts))
    return found
