"""The shortest correct recipes for what a peer lacks, on torch, CuPy and NumPy arrays alike."""

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from fastsort.bench.workloads import Job

Array = Any


def chain(argsort: Callable[[Array], Array], keys: Iterable[Array]) -> Array:
    """The order by the last key first, from one stable sort per key."""
    first, *rest = keys
    order = argsort(first)
    for key in rest:
        order = order[argsort(key[order])]
    return order


def fits_int32(offsets: Array, length: int) -> bool:
    """Whether segment numbers may be int32, which halves the passes of a radix sort."""
    return max(len(offsets), length) < 2**31


def segment_ids(offsets: Tensor, length: int, descending: bool) -> Tensor:
    """A key that keeps the segments in place under a sort in that direction."""
    dtype = torch.int32 if fits_int32(offsets, length) else torch.int64
    ids = torch.repeat_interleave(offsets.diff().to(dtype), output_size=length)
    return -ids if descending else ids


def distinct_rows(library: ModuleType, rows: Array, order: Array, job: Job) -> tuple[Array, ...]:
    """`unique(rows, dim=0)`, given their lexicographic order."""
    ordered = rows[order]
    ranks = library.zeros_like(order)
    ranks[1:] = (ordered[1:] != ordered[:-1]).any(1).cumsum(0)
    counts = library.bincount(ranks)
    outputs = [ordered[counts.cumsum(0) - counts]]
    if job.inverse:
        outputs.append(library.empty_like(order))
        outputs[-1][order] = ranks
    return (*outputs, counts) if job.counts else tuple(outputs)
