"""Whether the numpy backend beats torch on a call.

NumPy takes about the same time on any keys. torch is up to five times faster on keys whose
comparisons a CPU can predict, so a close call samples the keys. A wrong guess costs only time.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache

import torch
from torch import Tensor

from fastsort.backends.base import Operation
from fastsort.backends.compose.plan import (
    FEWEST_PACKED_POSITIONS,
    TORCH_GRAIN,
    torch_finds_runs_of_rows_faster,
    torch_wastes_memory,
)
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.cpu_costs import Problem, Sample, numpy_cost, torch_cost
from fastsort.backends.cpu.cpu_sample import PLACES, Findings, plan_sampler
from fastsort.keys import bits_of
from fastsort.memory import Sizes

_FEWEST_KEYS = 1 << 11
"""Below this, the fixed costs of driving NumPy outweigh what it saves."""
_FEWEST_COUNTED_BOOLS = 1 << 12
_SAMPLE_COST = 10_000
"""In nanoseconds."""
_THREADED_MARGIN = 1.15
"""What the numpy backend's threads gain varies from call to call."""
_MOST_ENTROPY = 9
"""What a sample in which nothing repeats vouches for."""
_INTERLEAVED_ROWS = 16
"""So few columns share cache lines, and torch's threads then slow each other up to tenfold."""
_CACHED_VERDICTS = 4096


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
    if sampler is None or not _judge_findings(verdict, findings := sampler.take(keys)):
        return False
    if operation != "unique" or _judge_findings(verdict, (*findings[:3], 8 * keys.itemsize)):
        return True
    # Only counting wins here, and one sentinel that the sample missed would rule it out.
    low, high = bits_of(keys).aminmax()
    return int(high) - int(low) < plan.counting_bins(keys.numel())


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
) -> bool | Problem:
    """The verdict, or the problem for a sample to decide."""
    keys = math.prod(shape)
    length = shape[dim or 0] if shape else 1
    if operation == "unique_consecutive" and dim is not None:
        return not torch_finds_runs_of_rows_faster(length, keys // length * dtype.itemsize)
    if keys < _FEWEST_KEYS:
        return False
    if operation == "unique" and dtype is torch.bool:
        return keys >= _FEWEST_COUNTED_BOOLS
    if torch_wastes_memory(operation, indexed, keys):
        return True
    if not plan.has_vector_sort():
        return False
    if operation in ("segmented_sort", "lexsort"):
        return operation == "segmented_sort" or keys >= FEWEST_PACKED_POSITIONS
    integers = not dtype.is_floating_point and dtype is not torch.bool
    long_vector = len(shape) == 1 and keys >= TORCH_GRAIN
    by_radix = integers and long_vector and not descending and _torch_has_radix_sort()
    threads = min(threads, -(-keys // TORCH_GRAIN))
    interleaved = threads > 1 and not dim and 1 < keys // length <= _INTERLEAVED_ROWS
    sizes = _rounded(keys), _rounded(length)
    return _judge_blindly(
        Problem(operation, dtype, *sizes, indexed, by_radix, interleaved, threads)
    )


def _rounded(size: int) -> int:
    """To five bits, so that inputs of ever-changing size share a few verdicts."""
    shift = max(0, size.bit_length() - 5)
    return size >> shift << shift


@cache
def _torch_has_radix_sort() -> bool:
    return "USE_FBGEMM" in torch.__config__.show()


@lru_cache(_CACHED_VERDICTS)
def _judge_blindly(problem: Problem) -> bool | Problem:
    """The problem itself where the keys decide, and a sample is worth its time."""
    widest = 8 * problem.dtype.itemsize
    extremes = (
        *(Sample(0, 1, 0, 0), Sample(0, 0, widest, widest)),
        *(Sample(0.5, 0.5, 1, 1), Sample(1, 0, min(widest, _MOST_ENTROPY), widest)),
    )
    costs = [(numpy_cost(problem, sample), torch_cost(problem, sample)) for sample in extremes]
    if all(ours < theirs + _SAMPLE_COST for ours, theirs in costs):
        return True
    if all(ours + _SAMPLE_COST > theirs for ours, theirs in costs):
        return False
    # Worth it if it adds little to any call, or may halve one.
    affordable = all(theirs > 18 * _SAMPLE_COST for _, theirs in costs)
    return problem if affordable or any(theirs > 2 * ours for ours, theirs in costs) else False


@lru_cache(_CACHED_VERDICTS)
def _judge_findings(problem: Problem, findings: Findings) -> bool:
    turns, ties, repeats, range_bits = findings
    # Two keys are equal once in 2^entropy pairs. Random keys turn at two places in three.
    equal = max(ties / PLACES, repeats / math.comb(PLACES, 2), 2**-_MOST_ENTROPY)
    entropy = min(-math.log2(equal), range_bits)
    sample = Sample(min(1 - equal, 1.5 * turns / PLACES), ties / PLACES, entropy, range_bits)
    margin = (
        _THREADED_MARGIN if problem.threads > 1 and problem.keys >= 2 * plan.KEYS_PER_THREAD else 1
    )
    return margin * numpy_cost(problem, sample) < torch_cost(problem, sample)
