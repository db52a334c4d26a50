"""The distinct integers of a narrow range, with no sort."""

import numpy as np
import torch

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import UNSIGNED, Array, take_rows
from fastsort.backends.cpu.runs import allocate
from fastsort.backends.cpu.threads import each_piece, pieces, share
from fastsort.backends.cpu.words import extremes


def _as_integers(bits: Array, dtype: torch.dtype) -> Array:
    return bits if dtype.is_signed else bits.view(UNSIGNED[bits.itemsize])


def bounds(bits: Array, dtype: torch.dtype, threads: int) -> tuple[int, int]:
    """No key is lower than the first, or higher than the second."""
    if bits.itemsize == 1:
        return (-128, 127) if dtype.is_signed else (0, 255)
    return extremes(_as_integers(bits, dtype), threads)


def count_flags(bits: Array, request: RunRequest) -> Runs:
    """The distinct values of flat bools."""
    trues = int(np.count_nonzero(bits))
    tallies = (len(bits) - trues, trues)
    first, last = int(not tallies[0]), int(trues > 0)
    runs, (values, inverse, counts, index) = allocate(
        last - first + 1, bits.shape, torch.bool, request
    )
    for slot in range(len(values)):
        flag = values[slot] = first + slot
        if counts is not None:
            counts[slot] = tallies[flag]
        if index is not None:
            index[slot] = bits.view(np.bool_).argmax() if flag else bits.view(np.bool_).argmin()
    if inverse is not None:
        inverse[...] = bits.view(np.bool_) if last > first else 0
    return runs


def count_keys(bits: Array, dtype: torch.dtype, low: int, high: int, request: RunRequest) -> Runs:
    """The distinct integers in flat `bits`, whose values lie from `low` to `high`."""
    bins, threads = high - low + 1, plan.pass_threads(len(bits))
    keys = _as_integers(bits, dtype)
    origin = np.array(low, keys.dtype)
    # Each piece clears and adds a histogram, which must cost less than counting does.
    step = max(plan.PIECE_KEYS, 4 * bins)

    def bin_numbers(piece: slice) -> Array:
        numbers = keys[piece].astype(np.int64, copy=bool(low))
        if low:
            numbers -= origin.astype(np.int64)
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
    (tallies, firsts), *others = share(tally, stretches, threads)
    for other_tallies, other_firsts in others:
        tallies += other_tallies
        np.minimum(firsts, other_firsts, out=firsts)
    present = (tallies > 0).nonzero()[0]
    runs, (values, inverse, counts, index) = allocate(len(present), keys.shape, dtype, request)
    kept = present[: len(values)]
    values[...] = kept.astype(keys.dtype) + origin
    if counts is not None:
        take_rows(tallies, kept, counts)
    if index is not None:
        take_rows(firsts, kept, index)
    if inverse is not None:
        places = tallies  # The counts have been taken from it.
        places[present] = np.arange(len(present))
        each_piece(
            lambda piece: take_rows(places, bin_numbers(piece), inverse[piece]),
            len(keys),
            threads,
        )
    return runs
