"""When the numpy backend beats torch on a CPU, and how it divides its work.

Timed on one AVX2 core; benchmarks/cpu_sweep.py checks the choices on any machine.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Call, Operation, Route
from fastsort.compose.keys import WIDE_UNSIGNED

PIECE_KEYS = 1 << 15
"""Each step takes this many keys at a time, so that its temporaries stay in a core's L2 cache."""
KEYS_PER_THREAD = 1 << 15
"""Sorting fewer keys would not repay starting a thread, which takes about 0.1 ms."""
SPLIT_KEYS_PER_THREAD = 1 << 16
"""The same for the parts of one row, which must first be partitioned."""
PASS_KEYS_PER_THREAD = 1 << 18
"""The same for a pass of about a nanosecond a key."""
MOST_THREADS = 8
"""Threads queue for the GIL between NumPy calls, so more would add little. Reasoned, not timed."""

_FEWEST_KEYS = 1 << 14
"""Below this, torch sorts nearly ordered keys faster than Python can drive NumPy."""
_FEWEST_COMPOSED_KEYS = 1 << 12
"""The same, for calls on which the torch backend needs several operators."""
_SAFE_GAIN = 3.0
"""The gain to expect on random keys so as not to lose on nearly ordered ones, where torch's merge
sort is about this much faster and NumPy's quicksort is not."""
_COUNTING_GAIN = 2
"""Counting is at least this much faster than torch's unique, thread for thread."""
_MOST_BINS = 1 << 20
_SAMPLED_KEYS = 256

_TORCH_GRAIN = 1 << 15
"""torch gives each thread this many keys, and from here on it radix-sorts integer vectors."""
_VECTOR_EXTENSIONS = frozenset(("AVX2", "X86_V3", "ASIMD"))


@cache
def has_vector_sort() -> bool:
    """Whether this NumPy sorts with SIMD instructions on this CPU. Without them it seldom wins."""
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        return False
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    usable = (*extensions.get("baseline", ()), *extensions.get("found", ()))
    return not _VECTOR_EXTENSIONS.isdisjoint(usable)


@cache
def _torch_has_radix_sort() -> bool:
    return "USE_FBGEMM" in torch.__config__.show()


def threads_for(keys: int) -> int:
    return _threads(keys // KEYS_PER_THREAD)


def split_threads(keys: int) -> int:
    return _threads(keys // SPLIT_KEYS_PER_THREAD)


def pass_threads(keys: int) -> int:
    return _threads(keys // PASS_KEYS_PER_THREAD)


def _threads(repaid: int) -> int:
    return 1 if repaid < 2 else min(repaid, torch.get_num_threads(), MOST_THREADS)


def counting_bins(keys: int) -> int:
    """The widest range of integers that is counted and not sorted."""
    return min(_MOST_BINS, keys // 2)


def numpy_wins(
    operation: Operation, keys: Tensor, dim: int | None, descending: bool, indexed: bool
) -> bool:
    """Whether `auto` takes the numpy backend. `indexed` says that positions are wanted."""
    count = keys.numel()
    # torch finds runs in one compiled loop, where NumPy needs several passes.
    if count < _FEWEST_COMPOSED_KEYS or operation == "unique_consecutive" or not has_vector_sort():
        return False
    if operation == "segmented_sort":
        return True
    if operation == "unique" and dim is None and keys.is_floating_point():
        return True
    if count < _FEWEST_KEYS:
        return False
    if operation == "lexsort":
        return True
    if operation == "unique":
        return (
            _integer_unique_wins(keys, indexed) if dim is None else keys.shape[dim] >= _FEWEST_KEYS
        )
    if keys.ndim == 1 and not descending and _torch_sorts_by_radix(keys):
        return not indexed and _values_beat_radix_sort(keys)
    length = keys.shape[dim or 0]
    # Otherwise torch gives each row to one thread.
    theirs = min(_torch_threads(count), count // length)
    return _row_gain(keys, length) * min(threads_for(count), theirs) >= _SAFE_GAIN * theirs


def _torch_sorts_by_radix(keys: Tensor) -> bool:
    integral = not keys.is_floating_point() and keys.dtype != torch.bool
    return integral and keys.numel() >= _TORCH_GRAIN and _torch_has_radix_sort()


def _torch_threads(count: int) -> int:
    return min(torch.get_num_threads(), -(-count // _TORCH_GRAIN))


def _values_beat_radix_sort(keys: Tensor) -> bool:
    """Without positions to move, NumPy is a little ahead on wide keys, thread for thread."""
    return keys.element_size() >= 4 and split_threads(keys.numel()) >= _torch_threads(keys.numel())


def _row_gain(keys: Tensor, length: int) -> float:
    """About how many times faster than torch one thread sorts rows of random keys."""
    if length == 2 and keys.numel() >= 2 * PIECE_KEYS:
        return _SAFE_GAIN
    per_doubling = 0.375 if keys.element_size() == 8 else 0.43 if keys.dtype == torch.int32 else 0.5
    return per_doubling * math.log2(length)


def _integer_unique_wins(keys: Tensor, indexed: bool) -> bool:
    count = keys.numel()
    if keys.dtype == torch.bool:
        return False
    if keys.dtype in WIDE_UNSIGNED or not _torch_has_radix_sort():
        return True
    if not indexed and _values_beat_radix_sort(keys):
        return True
    if _COUNTING_GAIN * pass_threads(count) < _torch_threads(count):
        return False
    # Only counting is sure to win here. A wrong guess at the range costs time, nothing else.
    low, high = keys[:: count // _SAMPLED_KEYS | 1].aminmax()
    return int(high) - int(low) < counting_bins(count)


def route(call: Call) -> Route:
    keys = call.keys[0]
    indexed = call.index_dtype is not None
    if call.operation == "unique":
        indexed = call.request.inverse or call.request.index or call.dim is not None
    if call.operation == "unique_consecutive":
        name, why = "comparison of neighbours", "runs of neighbours need no sort"
    elif indexed:
        name, why = "numpy.sort of (key, position) words", "distinct words make any sort stable"
    else:
        name, why = "numpy.sort of keys as integers", "no positions are wanted"
    if call.operation == "unique" and not keys.is_floating_point():
        name += f", or counting for a range under {counting_bins(keys.numel()):,}"
    if not has_vector_sort():
        why += "; this NumPy has no vectorised sort for this CPU"
    threads = threads_for(keys.numel())
    return Route(f"{name}, on {'one thread' if threads == 1 else f'up to {threads} threads'}", why)
