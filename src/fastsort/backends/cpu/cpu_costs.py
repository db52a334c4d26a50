"""What a call would take on torch's CPU kernels and on the numpy backend, in nanoseconds.

Fitted on AVX2 cores to NumPy's slower cases and torch's faster ones. benchmarks/cpu_sweep.py checks
the choices that follow, on any machine.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from fastsort.backends.base import Operation
from fastsort.backends.cpu import plan
from fastsort.keys import WIDE_UNSIGNED

_THREAD_YIELD = 0.4
"""What each further thread adds to the numpy backend's speed, once it has twice its least share."""
_NARROW_WORD_BITS = 28
"""Less than a narrow word holds, as the range may be wider than a sample shows."""


class Sample(NamedTuple):
    disorder: float
    """From 0 for keys that keep rising, falling or tying to 1 for random ones."""
    ties: float
    """The share of neighbours that are equal."""
    entropy: float
    """The bits that it takes to name a key among those that occur."""
    range_bits: int


class Problem(NamedTuple):
    operation: Operation
    dtype: torch.dtype
    keys: int
    length: int
    indexed: bool
    by_radix: bool
    interleaved: bool
    """torch's threads would sort rows that share cache lines."""
    threads: int


def torch_cost(problem: Problem, sample: Sample) -> float:
    operation, dtype, keys, length, indexed, by_radix, interleaved, threads = problem
    floats, width = dtype.is_floating_point, dtype.itemsize
    halves = floats and width == 2
    if operation == "unique_consecutive":
        mispredictions = 5 * min(sample.ties, 1 - sample.ties)
        return keys * ((1.6 if halves else 0.7) + mispredictions + 0.3 * indexed)
    extra = 20_000.0 if operation == "unique" else 0
    # Some keys must be mapped to another type first, or searched for zeros and NaNs.
    if (by_radix and dtype in WIDE_UNSIGNED) or (floats and operation == "unique"):
        extra = 50_000 + 1.5 * keys
    if by_radix:
        passes = -(-sample.range_bits // 8)
        runs = 0.5 + 0.14 * sample.entropy * min(passes, 4) if operation == "unique" else 0
        return extra + keys * ((3 + width * (1 + 0.22 * passes)) / threads + runs)
    merges = math.log2(length)
    comparison = 1.5 if halves else 1 if floats or width == 1 else 0.7
    # Once runs are longer than the keys have values, ties make the merges predictable again.
    surprising = min(merges - 0.5, 1.5 + sample.entropy)
    mispredictions = (4.3 if floats else 3) * sample.disorder * surprising
    per_key = 1.6 + 32 / length + comparison * merges + mispredictions
    if interleaved:
        return keys * (per_key + 10)
    rows = max(1, round(keys / length))
    return extra + keys * per_key * math.ceil(rows / threads) / rows


def numpy_cost(problem: Problem, sample: Sample) -> float:
    operation, dtype, keys, length, indexed, _, _, threads = problem
    floats, width = dtype.is_floating_point, dtype.itemsize

    def speed(keys_per_thread: int) -> float:
        busy = min(keys / (2 * keys_per_thread), threads, plan.MOST_THREADS)
        return 1 + _THREAD_YIELD * max(0, busy - 1)

    if operation == "unique_consecutive":
        return 60_000 + keys * (0.6 + 1.7 * (1 - sample.ties) + 1.2 * indexed)
    if operation == "unique" and not floats and 1 << sample.range_bits <= plan.counting_bins(keys):
        return 50_000 + keys * (3.2 if indexed else 1.8) / speed(plan.PASS_KEYS_PER_THREAD)
    levels = math.log2(length)
    position_bits = max(levels, math.log2(plan.PIECE_KEYS))
    if not indexed:
        fixed, per_key = 50_000, (1 + 0.36 * levels) * (2 if width == 8 else 1) + 2 * floats
    elif width == 1 or (not floats and sample.range_bits + position_bits < _NARROW_WORD_BITS):
        fixed, per_key = 70_000, 4 + 0.33 * levels
    else:
        fixed, per_key = 80_000, 3.5 + 0.7 * width + 0.55 * levels + 0.5 * floats
    if length > plan.LONGEST_NETWORK:
        per_key += 20 / length
    if operation == "unique":
        fixed, per_key = fixed + (70_000 if indexed else 45_000), per_key + (8 if indexed else 2.5)
    return fixed + keys * per_key / speed(plan.KEYS_PER_THREAD)
