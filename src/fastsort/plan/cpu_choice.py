"""Whether the numpy backend beats torch on a call, from a model of what each would take.

NumPy takes about the same time on any keys. torch is up to five times faster on keys whose
comparisons a CPU can predict, so a close call samples the keys. A wrong guess costs only time.

Costs are in nanoseconds, fitted on an AVX2 core to NumPy's slower cases and torch's faster ones.
benchmarks/cpu_sweep.py checks the choices on any machine.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import Operation
from fastsort.compose.keys import WIDE_UNSIGNED
from fastsort.memory import Sizes
from fastsort.plan import cpu
from fastsort.plan.compose import torch_finds_runs_of_rows_faster
from fastsort.plan.cpu_sample import PLACES, Findings, plan_sampler

_FEWEST_KEYS = 1 << 12
"""Below this, the fixed costs of driving NumPy outweigh what it saves."""
_FEWEST_LEXSORT_KEYS = 1 << 14
_SAMPLE_COST = 10_000
_MOST_ENTROPY = 9
"""What a sample in which nothing repeats vouches for."""
_THREAD_YIELD = 0.6
"""What each further thread adds to the numpy backend's speed, once it has twice its least share."""
_TORCH_GRAIN = 1 << 15
"""torch gives each thread this many keys, and from here on it radix-sorts integer vectors."""
_CACHED_VERDICTS = 4096


class _Sample(NamedTuple):
    disorder: float
    """From 0 for keys that keep rising, falling or tying to 1 for random ones."""
    ties: float
    """The share of neighbours that are equal."""
    entropy: float
    """The bits that it takes to name a key among those that occur."""
    range_bits: int


class _Problem(NamedTuple):
    operation: Operation
    dtype: torch.dtype
    keys: int
    length: int
    indexed: bool
    by_radix: bool
    threads: int


def numpy_wins(
    operation: Operation,
    keys: Tensor,
    dim: int | None,
    descending: bool = False,
    indexed: bool = True,
) -> bool:
    """Whether `auto` takes the numpy backend. `indexed` says that positions are wanted."""
    if dim is not None and operation == "unique":
        return True
    threads = torch.get_num_threads()
    verdict = _judge_call(operation, keys.dtype, keys.shape, dim, descending, indexed, threads)
    if isinstance(verdict, bool):
        return verdict
    sampler = plan_sampler(keys.shape, keys.stride(), dim or 0)
    return sampler is not None and _judge_findings(verdict, sampler.take(keys))


def torch_sorts_faster(keys: Tensor, dim: int, descending: bool, indexed: bool) -> bool:
    """Whether a sort stays on torch without a look at the keys."""
    threads = torch.get_num_threads()
    return _judge_call("sort", keys.dtype, keys.shape, dim, descending, indexed, threads) is False


@lru_cache(_CACHED_VERDICTS)
def _judge_call(
    operation: Operation,
    dtype: torch.dtype,
    shape: Sizes,
    dim: int | None,
    descending: bool,
    indexed: bool,
    threads: int,
) -> bool | _Problem:
    """The verdict, or the problem for a sample to decide."""
    keys = math.prod(shape)
    length = shape[dim or 0] if shape else 1
    if operation == "unique_consecutive" and dim is not None:
        return not torch_finds_runs_of_rows_faster(length, keys // length * dtype.itemsize)
    if keys < _FEWEST_KEYS:
        return False
    if operation == "unique" and dtype is torch.bool:
        return True
    if not cpu.has_vector_sort():
        return False
    if operation in ("segmented_sort", "lexsort"):
        return operation == "segmented_sort" or keys >= _FEWEST_LEXSORT_KEYS
    integers = not dtype.is_floating_point and dtype is not torch.bool
    long_vector = len(shape) == 1 and keys >= _TORCH_GRAIN
    by_radix = integers and long_vector and not descending and _torch_has_radix_sort()
    sizes = _rounded(keys), _rounded(length)
    return _judge_blindly(_Problem(operation, dtype, *sizes, indexed, by_radix, threads))


def _rounded(size: int) -> int:
    """To five bits, so that inputs of ever-changing size share a few verdicts."""
    shift = max(0, size.bit_length() - 5)
    return size >> shift << shift


@cache
def _torch_has_radix_sort() -> bool:
    return "USE_FBGEMM" in torch.__config__.show()


@lru_cache(_CACHED_VERDICTS)
def _judge_blindly(problem: _Problem) -> bool | _Problem:
    """The problem itself where the keys decide, and a sample is worth its time."""
    widest = 8 * problem.dtype.itemsize
    extremes = (
        *(_Sample(0, 1, 0, 0), _Sample(0, 0, widest, widest)),
        *(_Sample(1, 0.5, 1, 1), _Sample(1, 0, min(widest, _MOST_ENTROPY), widest)),
    )
    costs = [(_numpy_cost(problem, sample), _torch_cost(problem, sample)) for sample in extremes]
    if all(ours < theirs + _SAMPLE_COST for ours, theirs in costs):
        return True
    if all(ours + _SAMPLE_COST > theirs for ours, theirs in costs):
        return False
    affordable = all(theirs > 18 * _SAMPLE_COST for _, theirs in costs)
    return problem if affordable or any(theirs > 2 * ours for ours, theirs in costs) else False


@lru_cache(_CACHED_VERDICTS)
def _judge_findings(problem: _Problem, findings: Findings) -> bool:
    turns, ties, repeats, range_bits = findings
    # Two keys are equal once in 2^entropy pairs. Random keys turn at two places in three.
    equal = max(ties / PLACES, repeats / math.comb(PLACES, 2), 2**-_MOST_ENTROPY)
    entropy = min(-math.log2(equal), range_bits)
    sample = _Sample(min(1, 1.5 * turns / PLACES), ties / PLACES, entropy, range_bits)
    return _numpy_cost(problem, sample) < _torch_cost(problem, sample)


def _torch_cost(problem: _Problem, sample: _Sample) -> float:
    operation, dtype, keys, length, indexed, by_radix, threads = problem
    floats, width = dtype.is_floating_point, dtype.itemsize
    halves = floats and width == 2
    if operation == "unique_consecutive":
        mispredictions = 5 * min(sample.ties, 1 - sample.ties)
        return keys * ((1.6 if halves else 0.7) + mispredictions + 0.3 * indexed)
    threads = min(threads, -(-keys // _TORCH_GRAIN))
    # Some keys must be mapped to another type first, or searched for zeros and NaNs.
    detour = dtype in WIDE_UNSIGNED or (floats and operation == "unique")
    extra = 50_000 + 1.5 * keys if detour else 0
    if by_radix:
        passes = -(-sample.range_bits // 8)
        runs = 0.5 + 0.1 * sample.entropy * passes if operation == "unique" else 0
        return extra + keys * ((3 + width * (1 + 0.4 * passes)) / threads + runs)
    merges = math.log2(length)
    comparison = 1.5 if halves else 1 if floats or width == 1 else 0.7
    # Once runs are longer than the keys have values, ties make the merges predictable again.
    surprising = min(merges - 0.5, 1.5 + sample.entropy)
    mispredictions = (4.3 if floats else 3) * sample.disorder * surprising
    per_key = 1.6 + 32 / length + comparison * merges + mispredictions
    return extra + keys * per_key / max(1, min(threads, keys // length))


def _numpy_cost(problem: _Problem, sample: _Sample) -> float:
    operation, dtype, keys, length, indexed, _, threads = problem
    floats, width = dtype.is_floating_point, dtype.itemsize

    def speed(keys_per_thread: int) -> float:
        busy = min(keys / (2 * keys_per_thread), threads, cpu.MOST_THREADS)
        return 1 + _THREAD_YIELD * max(0, busy - 1)

    if operation == "unique_consecutive":
        return 60_000 + keys * (0.6 + 1.7 * (1 - sample.ties) + 1.2 * indexed)
    if operation == "unique" and not floats and 1 << sample.range_bits <= cpu.counting_bins(keys):
        return 60_000 + keys * (3.5 if indexed else 2.2) / speed(cpu.PASS_KEYS_PER_THREAD)
    levels = math.log2(length)
    if not indexed:
        fixed, per_key = 50_000, (1 + 0.36 * levels) * (2 if width == 8 else 1) + 2 * floats
    elif width == 1 or (
        not floats and sample.range_bits + max(levels, math.log2(cpu.PIECE_KEYS)) < 28
    ):
        # Key and position share 32 bits, with room for a wider range than the sample shows.
        fixed, per_key = 70_000, 4 + 0.33 * levels
    else:
        fixed, per_key = 80_000, 3.5 + 0.7 * width + 0.55 * levels + 0.5 * floats
    if length > cpu.LONGEST_NETWORK:
        per_key += 20 / length
    if operation == "unique":
        fixed, per_key = fixed + (70_000 if indexed else 45_000), per_key + (8 if indexed else 2.5)
    return fixed + keys * per_key / speed(cpu.KEYS_PER_THREAD)
