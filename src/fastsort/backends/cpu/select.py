"""Selection: NumPy's partition finds a bound, and a comparison finds the keys that meet it."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import Array, as_array, as_keys, dense, new_tensor
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.rows import encode
from fastsort.backends.cpu.threads import pieces, share
from fastsort.backends.cpu.words import has_frequent_value, sort_rows, stable_order


def top(keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype) -> Sorted:
    def find(bits: Array, block: slice, threads: int) -> tuple[Array, Array]:
        positions = _lowest(_codes(bits, Coder(keys.dtype, descending), threads), k)
        return bits.take(positions), positions

    return _by_blocks(keys, dim, k, index_dtype, find)


def select(keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
    coder = Coder(keys.dtype)
    if isinstance(ranks, int):
        table = np.full((keys.numel() // keys.shape[dim], 1), ranks)
    else:
        table = _as_rows(as_array(ranks), dim)

    def find(bits: Array, block: slice, threads: int) -> tuple[Array, Array | None]:
        codes, wanted = _codes(bits, coder, threads), table[block]
        spent = not indexed and not coder.changes_nothing
        bounds = _at_ranks(codes, wanted, spent, threads)
        # The code of a zero or a NaN does not tell its bits.
        if indexed or (coder.nan and ((bounds == 0) | (bounds == coder.nan)).any()):
            codes = _codes(bits, coder, threads) if spent else codes
            columns = zip(bounds.T, wanted.T, strict=True)
            positions = np.stack([_locate(codes, *column) for column in columns], 1)
            return bits.take(positions), positions
        coder.decode(bounds, bounds)
        return bounds, None

    return _by_blocks(keys, dim, table.shape[1], torch.int64 if indexed else None, find)


def _as_rows(array: Array, dim: int) -> Array:
    return array.swapaxes(dim, -1).reshape(-1, array.shape[dim])


def _by_blocks(
    keys: Tensor,
    dim: int,
    count: int,
    index_dtype: torch.dtype | None,
    find: Callable[[Array, slice, int], tuple[Array, Array | None]],
) -> Sorted:
    """`find` gives `count` keys of each row in a block of rows, and their flat positions."""
    rows, threads = _as_rows(as_keys(keys), dim), plan.threads_for(keys.numel())
    blocks = pieces(len(rows), max(1, plan.SELECTION_PIECE_KEYS // rows.shape[1]))
    threads_each = max(1, threads // len(blocks))
    found = share(lambda block: find(dense(rows[block]), block, threads_each), blocks, threads)

    def joined(parts: list[Array], dtype: torch.dtype) -> Tensor:
        tensor, array = new_tensor((*keys.shape[:dim], count, *keys.shape[dim + 1 :]), dtype)
        array = array.swapaxes(dim, -1)
        array[...] = np.concatenate(parts).reshape(array.shape)
        return tensor

    values = joined([part for part, _ in found], keys.dtype)
    if index_dtype is None:
        return values, None
    return values, joined([at % rows.shape[1] for _, at in found if at is not None], index_dtype)


def _codes(bits: Array, coder: Coder, threads: int) -> Array:
    return encode(bits.reshape(-1), coder, threads).reshape(bits.shape)


def _at_ranks(codes: Array, ranks: Array, spent: bool, threads: int = 1) -> Array:
    """The codes that a sort of each row would put at its `ranks`. If `spent`, it moves `codes`."""
    # Few CPUs have a vectorised partition of anything narrower than 32 bits.
    rows = codes.astype(f"i{max(4, codes.itemsize)}", copy=not spent)
    long = rows.shape[1] >= plan.SHORTEST_PARTITIONED_ROW
    cuts = sorted(set(ranks.ravel().tolist())) if long else []
    if not 0 < len(cuts) <= plan.MOST_PARTITIONS or has_frequent_value(rows.reshape(-1)):
        sort_rows(rows, threads)
    else:
        # Given several ranks at once, NumPy's partition is not vectorised.
        for done, cut in zip([-1, *cuts], cuts, strict=False):
            rows[:, done + 1 :].partition(cut - done - 1)
    return rows.take(_starts(rows)[:, None] + ranks).astype(codes.dtype)


def _starts(rows: Array) -> Array:
    return np.arange(0, rows.size, rows.shape[1])


def _locate(codes: Array, bounds: Array, ranks: Array) -> Array:
    """The position of the copy of each row's bound that a stable sort puts at its rank."""
    copies = np.flatnonzero(codes == bounds[:, None])
    if len(copies) == len(codes):
        return copies
    lower = codes < bounds[:, None]
    below = np.count_nonzero(lower) if len(codes) == 1 else lower.sum(1, np.uint32)
    return copies.take(copies.searchsorted(_starts(codes)) + ranks - below)


def _lowest(codes: Array, k: int) -> Array:
    """The positions of the first `k` of each row's stable sort."""
    count, length = codes.shape
    # Any k codes bound the k lowest. The minima of many strided groups do so closely.
    groups = max(plan.GROUPS_PER_KEY * k, math.isqrt(length) * 4)
    minima = codes
    if length >= 4 * groups:
        minima = codes[:, : length - length % groups].reshape(count, -1, groups).min(1)
    bounds = _at_ranks(minima, np.array([[k - 1]]), minima is not codes)
    chosen = codes <= bounds
    if np.count_nonzero(chosen) > 4 * k * count:
        # Many tie with the bound. Those past a row's first k chosen keys cannot be wanted.
        width = k
        while width < length and chosen[:, :width].sum(1).min() < k:
            width *= 4
        np.less(codes[:, width:], bounds, out=chosen[:, width:])
    positions = np.flatnonzero(chosen)
    rows = positions // length if count > 1 else None
    order = stable_order(codes.take(positions), len(positions), np.empty_like(positions), 1, rows)
    return positions.take(
        order.take(positions.searchsorted(_starts(codes))[:, None] + np.arange(k))
    )
