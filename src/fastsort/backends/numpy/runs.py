"""Distinct keys: from the runs of equal neighbours, or by counting."""

from __future__ import annotations

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.numpy.arrays import Array, as_array, new_vector
from fastsort.backends.numpy.codes import Coder
from fastsort.backends.numpy.threads import each_piece, pieces, share
from fastsort.plan import cpu


def find_runs(
    bits: Array, dtype: torch.dtype, order: Array | None, request: RunRequest, threads: int
) -> Runs:
    """The runs in flat `bits`. `order` gives each key's input position; None is the identity."""
    coder, threads = Coder(dtype), min(threads, cpu.pass_threads(len(bits)))
    is_head = np.empty(len(bits), np.bool_)
    is_head[0] = True

    def flag(piece: slice) -> int:
        start = max(piece.start, 1)
        keys, flags = bits[start - 1 : piece.stop], is_head[start : piece.stop]
        codes = keys if coder.nan is None else coder.encode(keys)
        np.not_equal(codes[1:], codes[:-1], out=flags)
        if coder.nan is not None:
            flags |= codes[1:] == coder.nan
        return int(np.count_nonzero(is_head[piece]))

    parts = pieces(len(bits), 4 * cpu.PIECE_KEYS)
    *earlier_runs, total = accumulate(share(flag, parts, threads), initial=0)
    runs = _allocate(total, len(bits), dtype, request)
    values, inverse, counts, index = (None if out is None else as_array(out) for out in runs[:4])
    assert values is not None
    kept = min(total, len(values))
    # One start more than is kept, as it ends the last kept run.
    starts = np.empty(kept + 1 if request.counts else 0, np.int64)
    starts[kept:] = len(bits)

    def write(task: tuple[slice, int]) -> None:
        piece, earlier = task
        heads = np.flatnonzero(is_head[piece])
        if inverse is not None:
            numbers = _run_numbers(is_head[piece], heads, earlier)
            inverse[piece if order is None else order[piece]] = numbers
        heads += piece.start
        start_slots = starts[earlier : earlier + len(heads)]
        start_slots[...] = heads[: len(start_slots)]
        heads = heads[: max(0, kept - earlier)]
        slots = slice(earlier, earlier + len(heads))
        bits.take(heads, out=values[slots], mode="wrap")
        if index is not None:
            index[slots] = heads if order is None else order.take(heads)

    share(write, list(zip(parts, earlier_runs, strict=True)), threads)
    if counts is not None:
        np.subtract(starts[1:], starts[:-1], out=counts[:kept])
    return runs


def _run_numbers(is_head: Array, heads: Array, earlier: int) -> Array:
    if len(heads) * 16 < len(is_head):
        lengths = np.diff(heads, prepend=0, append=len(is_head))
        return np.arange(earlier - 1, earlier + len(heads)).repeat(lengths)
    numbers = is_head.astype(np.int64)
    numbers[0] += earlier - 1
    return np.cumsum(numbers, out=numbers)


def count_keys(
    bits: Array, dtype: torch.dtype, low: int, high: int, request: RunRequest, threads: int
) -> Runs:
    """The distinct integers in flat `bits`, whose values run from `low` to `high`, with no sort."""
    bins, threads = high - low + 1, min(threads, cpu.pass_threads(len(bits)))
    keys = as_integers(bits, dtype)
    # Each piece clears and adds a histogram, which must cost less than counting does.
    step = max(cpu.PIECE_KEYS, 4 * bins)

    def bin_numbers(piece: slice) -> Array:
        numbers = keys[piece].astype(np.int64)
        if low:
            numbers -= np.array(low, keys.dtype).astype(np.int64)
        return numbers

    def tally(stretch: slice) -> tuple[Array, Array]:
        tallies = np.zeros(bins, np.int64)
        firsts = np.full(bins if request.index else 0, len(keys))
        for start in range(stretch.start, stretch.stop, step):
            numbers = bin_numbers(slice(start, min(start + step, stretch.stop)))
            found = np.bincount(numbers, minlength=bins)
            if request.index and found[tallies == 0].any():
                np.minimum.at(firsts, numbers, np.arange(start, start + len(numbers)))
            tallies += found
        return tallies, firsts

    stretches = pieces(len(keys), max(step, -(-len(keys) // threads)))
    all_tallies, all_firsts = zip(*share(tally, stretches, threads), strict=True)
    tallies = np.add.reduce(all_tallies)
    present = np.flatnonzero(tallies)
    runs = _allocate(len(present), len(keys), dtype, request)
    kept = present[: len(runs.values)]
    as_array(runs.values)[: len(kept)] = kept.astype(keys.dtype) + np.array(low, keys.dtype)
    if runs.counts is not None:
        as_array(runs.counts)[: len(kept)] = tallies[kept]
    if runs.index is not None:
        as_array(runs.index)[: len(kept)] = np.minimum.reduce(all_firsts)[kept]
    if runs.inverse is not None:
        inverse, places = as_array(runs.inverse), np.empty(bins, np.int64)
        places[present] = np.arange(len(present))
        each_piece(
            lambda piece: places.take(bin_numbers(piece), out=inverse[piece], mode="wrap"),
            len(keys),
            threads,
        )
    return runs


def as_integers(bits: Array, dtype: torch.dtype) -> Array:
    return bits if dtype.is_signed else bits.view(f"u{bits.itemsize}")


def _allocate(total: int, length: int, dtype: torch.dtype, request: RunRequest) -> Runs:
    """Outputs for `total` runs among `length` keys, with the padding written."""
    size = total if request.size is None else request.size

    def padded(dtype: torch.dtype, fill: int) -> Tensor:
        output = new_vector(size, dtype)
        if size > total:
            as_array(output).view(f"u{dtype.itemsize}")[total:] = fill
        return output

    return Runs(
        padded(dtype, request.fill),
        new_vector(length) if request.inverse else None,
        padded(torch.int64, 0) if request.counts else None,
        padded(torch.int64, 2**64 - 1) if request.index else None,
        None if request.size is None else torch.tensor(total, device="cpu"),
    )
