"""Selection: the keys at a few ranks of each row's stable sort, without that sort."""

import math
from collections.abc import Callable
from functools import lru_cache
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
from fastsort.backends.cpu.words import has_frequent_value, sort_rows, stable_order
from fastsort.keys import flushes_denormals

_PRECEDES = {False: np.less, True: np.greater}
"""By whether the order is descending."""
Find = Callable[[Array, Array, Array, int], Array | None]
"""From rows, their ranks, their output and threads, to the place of each rank in its row.
None means that it wrote the output itself."""


def top(keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype) -> Sorted:
    coder = Coder(keys.dtype)

    def find(bits: Array, ranks: Array, values: Array, threads: int) -> Array:
        rounds = plan.takes_rounds(bits.shape[1], bits.itemsize, k)
        partly = rounds or plan.bounds_top(bits.size, bits.shape[1], bits.itemsize, k)
        codes = (_ordinals if partly else _codes)(bits, coder, threads)
        if k > 1 and (places := _if_ordered(codes, ranks, descending, partly)) is not None:
            return places
        if partly:
            places = (_first_in_rounds if rounds else _first_by_bound)(codes, k, descending)
            if places is not None:
                return places
        return _first(_as_integers(codes), k, descending, threads)

    return _by_blocks(keys, dim, np.arange(k)[None], descending, index_dtype, find)


def select(keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
    coder = Coder(keys.dtype)

    def find(bits: Array, ranks: Array, values: Array, threads: int) -> Array | None:
        sorts = indexed and plan.sorts_for_ranks(bits.size, bits.shape[1], bits.itemsize)
        codes = (_codes if sorts else _ordinals)(bits, coder, threads)
        if (places := _if_ordered(codes, ranks, False, True)) is not None:
            return places
        if sorts:
            return _take(_first(codes, bits.shape[1], False, threads), ranks)
        bounds = _at_ranks(codes, ranks, threads)
        # Equal zeros, and equal NaNs, may differ in their bits.
        if indexed or (coder.nan and ((bounds == 0) | (bounds == coder.nan)).any()):
            columns = pieces(ranks.shape[1], 1)
            return np.concatenate([_locate(codes, bounds[:, c], ranks[:, c]) for c in columns], 1)
        if bounds.dtype.kind == "f":
            values[...] = bounds.view(values.dtype)
        else:
            coder.decode(bounds, values)
        return None

    table = np.array([[ranks]]) if isinstance(ranks, int) else _as_rows(as_array(ranks), dim)
    table = table if table.strides[0] else table[:1]
    return _by_blocks(keys, dim, table, False, torch.int64 if indexed else None, find)


def _as_rows(array: Array, dim: int) -> Array:
    if array.ndim < 3:  # These calls would show in the time of a small selection.
        return array[None] if array.ndim == 1 else array if dim else array.T
    return array.swapaxes(dim, -1).reshape(-1, array.shape[dim])


def _by_blocks(
    keys: Tensor,
    dim: int,
    ranks: Array,
    descending: bool,
    index_dtype: torch.dtype | None,
    find: Find,
) -> Sorted:
    """The keys at each row's `ranks`, or at one row of them."""
    bits = as_keys(keys)
    rows, shape = _as_rows(bits, dim), (*bits.shape[:dim], ranks.shape[1], *bits.shape[dim + 1 :])
    count, length = rows.shape
    blocks = pieces(count, max(1, plan.RUN_PIECE_KEYS // length))
    threads = plan.threads_for(rows.size)
    outputs = [new_tensor(shape, dtype) for dtype in (keys.dtype, index_dtype) if dtype]
    tables = [_as_rows(array, dim) for _, array in outputs]

    def fill(block: slice) -> None:
        wanted, values = ranks[block] if len(ranks) > 1 else ranks, tables[0][block]
        if plan.counts_ranks(count, length, rows.itemsize, ranks.shape[1]):
            columns = dense(rows[block].T)
            places = _count_ranks(_ordinals(columns, Coder(keys.dtype), 1), wanted.T, descending)
            found = columns.take(places * len(values) + np.arange(len(values)))
            for table, result in zip(tables, (found, places), strict=False):
                np.positive(result, out=table[block].T, order="C")  # Assigning goes row by row.
            return
        part = dense(rows[block])
        if (chosen := find(part, wanted, values, max(1, threads // len(blocks)))) is not None:
            take_rows(part.reshape(-1), chosen + _starts(part), values)
            if index_dtype:
                tables[1][block] = chosen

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
            return numbers
    return _codes(bits, coder, threads)


def _codes(bits: Array, coder: Coder, threads: int) -> Array:
    if bits.size <= plan.PIECE_KEYS and not coder.changes_nothing:
        return coder.encode(bits)
    return encode(bits.reshape(-1), coder, threads).reshape(bits.shape)


def _as_integers(codes: Array) -> Array:
    if codes.dtype.kind != "f":
        return codes
    return _codes(codes.view(f"i{codes.itemsize}"), Coder(getattr(torch, codes.dtype.name)), 1)


def _ascending(codes: Array, descending: bool) -> Array:
    return codes if not descending else -codes if codes.dtype.kind == "f" else ~codes


def _starts(rows: Array) -> Array:
    """The flat position of each row, as a column."""
    return _steps(rows.size, rows.shape[1])


@lru_cache(8)
def _steps(stop: int, step: int) -> Array:
    return np.arange(0, stop, step)[:, None]


def _take(rows: Array, places: Array) -> Array:
    """One row of `places` may stand for all."""
    return rows.take(places[0], 1) if len(places) == 1 else rows.take(_starts(rows) + places)


def _count_ranks(columns: Array, wanted: Array, descending: bool) -> Array:
    """Where each short column has its `wanted` ranks, by comparing every pair of its keys."""
    steps = np.arange(len(columns), dtype=np.uint8)[:, None]
    codes, ranks = columns.reshape(-1), steps.repeat(columns.shape[1])
    for gap in range(columns.shape[1], len(codes), columns.shape[1]):
        swapped = _PRECEDES[descending](codes[gap:], codes[:-gap]).view(np.uint8)
        earlier, later = ranks[:-gap], ranks[gap:]
        earlier += swapped
        later -= swapped
    hits = (ranks.reshape(columns.shape) == wanted.astype(np.uint8, "C")[:, None]).view(np.uint8)
    hits *= steps
    return np.array(np.maximum.reduce(hits, 1), np.int64)


def _if_ordered(codes: Array, ranks: Array, descending: bool, partly: bool) -> Array | None:
    """The places of `ranks` in rows that are in order or nearly so, either way round.

    `partly` says that the alternative would not sort whole rows.
    """
    flat, length = codes.reshape(-1), codes.shape[1]
    if partly and len(flat) <= plan.MOST_SORTED_KEYS:
        return None
    # The first few keys of most inputs settle it.
    for head in (flat[:512], flat):
        strays = _PRECEDES[descending](head[1:], head[:-1])
        strays[length - 1 :: length] = False
        count, pairs = int(np.count_nonzero(strays)), len(strays) - len(strays) // length
        merges = plan.merges_sooner_than_words(count / (pairs or 1), length, codes.itemsize, partly)
        if 0 < count < pairs and not merges:
            return None
    if 0 < count < pairs:
        return _take(_ascending(codes, descending).argsort(kind="stable"), ranks)
    return length - 1 - ranks if count else ranks


def _first(codes: Array, k: int, descending: bool, threads: int) -> Array:
    """The places of the first `k` of each row's stable sort."""
    length = codes.shape[1]
    place_bits = (length - 1).bit_length()
    word_bits = 8 * codes.itemsize + place_bits
    if word_bits > 64:
        codes = _ascending(codes, descending)
        if plan.merges_sooner(codes.size, length):
            return codes.argsort(kind="stable")[:, :k]
        order = stable_order(codes.reshape(-1), length, np.empty(codes.size, np.int64), threads)
        return order.reshape(codes.shape)[:, :k] - _starts(codes)
    words: Array = np.left_shift(codes, place_bits, dtype="i4" if word_bits <= 32 else "i8")
    inverter = -descending << place_bits
    words ^= np.arange(inverter, inverter + length, dtype=words.dtype)
    if length >= plan.SHORTEST_PARTITIONED_ROW and 2 * k <= length:
        words.partition(k - 1)
        words = words[:, :k]
    sort_rows(words, threads)
    places: Array = words[:, :k] & (1 << place_bits) - 1
    return places


def _at_ranks(codes: Array, ranks: Array, threads: int = 1) -> Array:
    """The codes that a sort of each row would put at its `ranks`, or at one row of them."""
    narrow = codes.itemsize < 4
    rows = codes.astype(f"i{plan.sorted_width(codes.itemsize)}") if narrow else codes.copy()
    long = rows.shape[1] >= plan.SHORTEST_PARTITIONED_ROW and rows.size > plan.MOST_SORTED_KEYS
    cuts = sorted(set(ranks.ravel().tolist())) if long else []
    if not 0 < len(cuts) <= plan.MOST_PARTITIONS or has_frequent_value(rows[len(rows) // 2]):
        sort_rows(rows, threads)
    else:
        # Given several ranks at once, NumPy's partition is not vectorised.
        for done, cut in zip([-1, *cuts], cuts, strict=False):
            rows[:, done + 1 :].partition(cut - done - 1)
    return _take(rows, ranks).astype(codes.dtype, copy=False)


def _counts(flags: Array) -> Any:
    """How many of each row are set, as a column. `sum` takes several times as long."""
    if len(flags) == 1:
        return np.intp(np.count_nonzero(flags))
    return np.einsum("ij->i", flags.view(np.uint8), dtype=np.int32)[:, None]


def _locate(codes: Array, bounds: Array, ranks: Array) -> Any:
    """The place of the copy of each row's bound that a stable sort puts at its rank."""
    copies, starts = (codes == bounds).ravel().nonzero()[0], _starts(codes)
    if len(copies) == len(codes):
        return copies[:, None] - starts
    return copies.take(copies.searchsorted(starts) + ranks - _counts(codes < bounds)) - starts


def _first_in_rounds(codes: Array, k: int, descending: bool) -> Array | None:
    """`_first` by `argmin` or `argmax`, which give the first of equal codes. None if in doubt."""
    # NumPy reads the last few hundred bytes of a row one key at a time.
    widened = codes.itemsize < 4 and codes.shape[1] < 2048
    left = codes.astype(np.int32 if widened else codes.dtype, copy=k > 1)
    best, places = left.argmax if descending else left.argmin, np.empty((k, len(left)), np.intp)
    spent = np.inf if left.dtype.kind == "f" else (1 << 8 * left.itemsize - 1) - 1
    flat, starts, spent = left.reshape(-1), _starts(left)[:, 0], -spent - 1 if descending else spent
    for found in places[:-1]:
        flat[best(1, found) + starts] = spent
    best(1, places[-1])
    # A code as bad as the mark of a spent one may have been taken twice.
    return None if k > 1 and np.count_nonzero(flat.take(places[-1] + starts) == spent) else places.T


def _first_by_bound(codes: Array, k: int, descending: bool) -> Array | None:
    """`_first`, by sorting only the keys within a bound. None if too many are."""
    (count, length), bests, best = codes.shape, codes, np.maximum if descending else np.minimum
    # Any k codes bound the first k. The best of each of many strided groups do so closely.
    groups = max(plan.GROUPS_PER_KEY * k, math.isqrt(length) * 4)
    if length >= 4 * groups:
        whole = length - length % groups
        bests = best.reduce(codes[:, :whole].reshape(count, -1, groups), 1)
        rest = bests[:, : length - whole]
        best(rest, codes[:, whole:], out=rest)
    bounds = _at_ranks(bests, np.array([[bests.shape[1] - k if descending else k - 1]]))
    precedes, within = _PRECEDES[descending], np.greater_equal if descending else np.less_equal
    all_tie = not np.count_nonzero(precedes(bests, bounds))
    # Ties with the bound cannot be wanted past a row's first k keys within it.
    width = 3 * k * codes.size // np.count_nonzero(bests == bounds)
    while width < length and _counts(within(codes[:, :width], bounds)).min() < k:
        width *= 2
    chosen = within(codes[:, :width], bounds)
    if width < length and not all_tie:
        chosen = np.concatenate((chosen, precedes(codes[:, width:], bounds)), 1)
    positions, starts = chosen.ravel().nonzero()[0], _starts(chosen)
    firsts = positions.searchsorted(starts) + np.arange(k)
    if not all_tie:
        kept, rows = _ascending(codes.take(positions), descending), positions // length
        if plan.merges_sooner(2 * len(kept), len(kept)):
            firsts = np.lexsort((kept, rows)).take(firsts)
        elif len(kept) > max(4 * k * count, codes.size // 8):
            return None
        else:
            order = stable_order(_as_integers(kept), len(kept), np.empty_like(rows), 1, rows)
            firsts = order.take(firsts)
    found: Array = positions.take(firsts) - starts
    return found
