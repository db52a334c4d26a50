"""The distinct rows among a few dozen, in plain Python.

A call into NumPy or torch costs as much as ordering several rows here, and the routes for more rows
make dozens of them.
"""

from __future__ import annotations

import math
from functools import lru_cache
from struct import Struct

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.compose.gather import take_rows
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import as_array
from fastsort.backends.cpu.codes import Coder
from fastsort.keys import flushes_denormals
from fastsort.memory import allocate_on_cpu, bytes_of, integer_format

# Read as a float16, a bfloat16 keeps its place in the order, or else becomes a NaN.
_FLOAT_FORMATS = {torch.float16: "e", torch.bfloat16: "e", torch.float32: "f", torch.float64: "d"}


def unique_rows(rows: Tensor, request: RunRequest) -> Runs | None:
    """For contiguous `rows`, without `size`. None unless the rows that tie on their leading columns
    are copies of each other, and no NaN or flushed denormal comes into it."""
    (count, width), dtype, total = rows.shape, rows.dtype, rows.nbytes
    source, step = bytes_of(rows, total), total // count
    read_head = _layout(dtype, min(width, plan.LEADING_COLUMNS)).unpack_from
    by_head: dict[tuple[float, ...], list[int]] = {}
    for row in range(count):
        by_head.setdefault(read_head(source, row * step), []).append(row)
    if dtype.is_floating_point and (flushes_denormals() or math.isnan(sum(map(sum, by_head)))):
        return None
    groups = list(map(by_head.__getitem__, sorted(by_head)))
    if len(groups) < count and not _are_copies(rows, source, step, groups):
        return None

    firsts, inverse = [], [0] * count
    for run, group in enumerate(groups):
        firsts.append(group[0])
        for row in group:
            inverse[row] = run
    if len(firsts) * step > plan.MOST_BYTES_COPIED_ALONE:
        values = take_rows(rows, _vector(firsts))
    else:
        values = allocate_on_cpu((len(firsts), width), (width, 1), dtype)
        sink = bytes_of(values, len(firsts) * step)
        for run, row in enumerate(firsts):
            sink[run * step : (run + 1) * step] = source[row * step : (row + 1) * step]
    return Runs(
        values,
        _vector(inverse) if request.inverse else None,
        _vector(list(map(len, groups))) if request.counts else None,
        _vector(firsts) if request.index else None,
        None,
    )


def _are_copies(rows: Tensor, source: memoryview, step: int, groups: list[list[int]]) -> bool:
    """Whether the rows of each group are equal."""
    for group in groups:
        if len(group) > 1:
            first, *others = (source[row * step : (row + 1) * step] for row in group)
            # Unlike ==, this compares whole blocks of memory.
            if not all(map(first.tobytes().startswith, others)):
                return False
    return not rows.is_floating_point() or not Coder(rows.dtype).has_nan(as_array(rows))


@lru_cache(1024)
def _layout(dtype: torch.dtype, count: int) -> Struct:
    return Struct(f"={count}{_FLOAT_FORMATS.get(dtype) or integer_format(dtype)}")


def _vector(numbers: list[int]) -> Tensor:
    count = len(numbers)
    vector = allocate_on_cpu((count,), (1,), torch.int64)
    _layout(torch.int64, count).pack_into(bytes_of(vector, 8 * count), 0, *numbers)
    return vector
