"""How the numpy backend divides its work. Timed on an AVX2 core."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch

from fastsort.backends.base import Call, Route

PIECE_KEYS = 1 << 15
"""Each step takes this many keys at a time, so that its temporaries stay in a core's L2 cache."""
RUN_PIECE_KEYS = 1 << 17
"""The same for the steps that find runs, whose temporaries are mostly bytes."""
LONGEST_NETWORK = 4
"""Rows up to this long are sorted column against column: NumPy's cost per row would dominate."""
SHORTEST_RADIX_ROW = 1 << 10
"""From this length, rows of bytes are sorted sooner by NumPy's radix sort than widened."""
FEW_ROWS = 48
"""Up to this many rows are ordered in Python, at about a microsecond each."""
MOST_BYTES_COPIED_ALONE = 1 << 19
"""More are left to torch's threads."""
LEADING_COLUMNS = 16
"""Rows are first compared on this many columns, then on this many times more."""
KEYS_PER_THREAD = 1 << 18
"""Sorting fewer would not repay a thread. It shares a core for its first milliseconds, as torch's
own threads spin for that long after each of its operators."""
PASS_KEYS_PER_THREAD = 1 << 20
"""The same for a pass of about a nanosecond a key."""
MOST_THREADS = 8
"""Threads queue for the GIL between NumPy calls, so more would add little. Reasoned, not timed."""

_MOST_BINS = 1 << 20
_MOST_ROWS_AS_STRINGS = 1 << 11
_MOST_PACKED_COLUMNS = 32
_LONGEST_STRING = 1 << 27
"""In keys. NumPy's limit is 2 GiB."""
_VECTOR_EXTENSIONS = frozenset(("AVX2", "X86_V3", "ASIMD"))


@cache
def has_vector_sort() -> bool:
    """Whether this NumPy sorts with SIMD instructions on this CPU. Without them it seldom wins."""
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        return False
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    usable = (*extensions.get("baseline", ()), *extensions.get("found", ()))
    return not _VECTOR_EXTENSIONS.isdisjoint(usable)


def threads_for(keys: int) -> int:
    return _threads(keys // KEYS_PER_THREAD)


def pass_threads(keys: int) -> int:
    return _threads(keys // PASS_KEYS_PER_THREAD)


def _threads(repaid: int) -> int:
    return 1 if repaid < 2 else min(repaid, torch.get_num_threads(), MOST_THREADS)


def counting_bins(keys: int) -> int:
    """The widest range of integers that is counted and not sorted."""
    return min(_MOST_BINS, keys // 2)


def orders_rows_as_strings(rows: int, width: int, dtype: torch.dtype) -> bool:
    """Otherwise `unique` packs the columns into words, which pays for many rows of few bits."""
    packs_badly = width > _MOST_PACKED_COLUMNS or (
        dtype.is_floating_point and width * dtype.itemsize > 8
    )
    return width < _LONGEST_STRING and (rows <= _MOST_ROWS_AS_STRINGS or packs_badly)


def route(call: Call) -> Route:
    keys = call.keys[0]
    if call.operation == "unique_consecutive":
        return Route("comparison of neighbours", "runs of neighbours need no sort")
    if call.operation == "unique":
        if call.dim is None and keys.dtype is torch.bool:
            return Route("a count of the true keys", "bools need no sort")
        rows = keys.shape[call.dim or 0]
        if call.dim is not None and orders_rows_as_strings(rows, keys.numel() // rows, keys.dtype):
            why = "few or wide slices are read only as far as tells them apart"
            return Route("a sort of the slices by their leading columns", why)
    if call.indexed:
        name, why = "numpy.sort of (key, position) words", "distinct words make any sort stable"
    else:
        name, why = "numpy.sort of keys as integers", "no positions are wanted"
    if call.operation == "unique" and not keys.is_floating_point():
        name += f", or counting for a range under {counting_bins(keys.numel()):,}"
    if not has_vector_sort():
        why += "; this NumPy has no vectorised sort for this CPU"
    threads = threads_for(keys.numel())
    return Route(f"{name}, on {'one thread' if threads == 1 else f'up to {threads} threads'}", why)
