"""The outputs of `unique`, from the runs of equal neighbours."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import UNSIGNED, Array, new_tensor, take_rows
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.threads import pieces, share
from fastsort.memory import Sizes

_NO_OUTPUT = (None, None)


def find_runs(bits: Array, dtype: torch.dtype, order: Array | None, request: RunRequest) -> Runs:
    """The runs in flat `bits`. `order` gives each key's input position; None is the identity."""
    is_head = np.empty(len(bits), np.bool_)
    is_head[0] = True

    def flag(piece: slice) -> None:
        keys, flags = bits[piece.start : piece.stop + 1], is_head[1:][piece]
        if dtype.is_floating_point and (coder := Coder(dtype)).has_special(keys):
            codes = coder.encode(keys)
            np.logical_or(codes[1:] != codes[:-1], codes[1:] == coder.nan, out=flags)
        else:
            np.not_equal(keys[1:], keys[:-1], out=flags)

    share(flag, pieces(len(bits) - 1, plan.RUN_PIECE_KEYS), plan.pass_threads(len(bits)))
    return write_runs(is_head, bits, dtype, order, request)


def write_runs(
    is_head: Array, keys: Array, dtype: torch.dtype, order: Array | None, request: RunRequest
) -> Runs:
    """The runs that start where `is_head` says. Flat `keys` lie in the order of the runs; the rows
    of a matrix lie as in the input."""
    parts = pieces(len(keys), plan.RUN_PIECE_KEYS)
    earlier_runs = list(accumulate([int(np.count_nonzero(is_head[p])) for p in parts], initial=0))
    runs, (values, inverse, counts, index) = allocate(earlier_runs[-1], keys.shape, dtype, request)

    def write(number: int) -> int:
        """Returns how many keys of the piece belong to a run that began before it."""
        piece, earlier = parts[number], earlier_runs[number]
        flags = is_head[piece]
        heads = flags.nonzero()[0]
        if inverse is not None:
            if order is None:
                _number_runs(flags, heads, earlier, inverse[piece])
            else:
                inverse[order[piece]] = _number_runs(flags, heads, earlier, None)
        kept = heads[: max(0, len(values) - earlier)]
        slots = slice(earlier, earlier + len(kept))
        if counts is not None and len(kept):
            np.subtract(kept[1:], kept[:-1], out=counts[slots][:-1])
            end = heads[len(kept)] if len(kept) < len(heads) else len(flags)
            counts[slots.stop - 1] = end - kept[-1]
        if index is not None:
            if order is None:
                np.add(kept, piece.start, out=index[slots])
            else:
                take_rows(order[piece], kept, index[slots])
        if order is None or keys.ndim == 1:
            take_rows(keys[piece], kept, values[slots])
        else:
            take_rows(keys, order[piece].take(kept), values[slots])
        return int(heads[0]) if len(heads) else len(flags)

    continued = share(write, range(len(parts)), plan.pass_threads(keys.size))
    if counts is not None:
        for earlier, extra in zip(earlier_runs[1:], continued[1:], strict=False):
            counts[earlier - 1 : earlier] += extra
    return runs


def _number_runs(is_head: Array, heads: Array, earlier: int, out: Array | None) -> Array:
    """The number of each key's run, after `earlier` runs."""
    if len(heads) == len(is_head):
        return np.add(heads, earlier, out=out)
    numbers = np.empty(len(is_head), np.int64) if out is None else out
    numbers[...] = is_head
    numbers[0] += earlier - 1
    return np.add.accumulate(numbers, out=numbers)


def allocate(
    total: int, shape: Sizes, dtype: torch.dtype, request: RunRequest
) -> tuple[Runs, tuple[Any, ...]]:
    """Outputs for `total` runs among keys of `shape`, with the padding written. Then arrays for the
    values, inverse, counts and index, without the padding; None for those that are not wanted."""
    wants_inverse, wants_counts, wants_index, size, fill = request
    length = (total if size is None else size,)
    values, value_bits = new_tensor(length + shape[1:], dtype)
    inverse, inverse_array = new_tensor(shape[:1]) if wants_inverse else _NO_OUTPUT
    counts, count_array = new_tensor(length) if wants_counts else _NO_OUTPUT
    index, index_array = new_tensor(length) if wants_index else _NO_OUTPUT
    if size is None:
        arrays = (value_bits, inverse_array, count_array, index_array)
        return Runs(values, inverse, counts, index, None), arrays

    def pad(array: Array | None, bits: int) -> Array | None:
        if array is None:
            return None
        array.view(UNSIGNED[array.itemsize])[total:] = bits
        return array[:total]

    runs = Runs(values, inverse, counts, index, torch.tensor(total, device="cpu"))
    return runs, (
        pad(value_bits, fill),
        inverse_array,
        pad(count_array, 0),
        pad(index_array, 2**64 - 1),
    )
