"""The right answers, worked out on the input's device with none of fastsort's code."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from fastsort.bench.compositions import chain, segment_ids
from fastsort.bench.inputs import bits
from fastsort.bench.workloads import MEDIANS, QUANTILES, SELECTIONS, UNIQUES, Job


def expected(job: Job, keys: Tensor, *companions: Tensor) -> tuple[Tensor, ...]:
    def argsort(keys: Tensor) -> Tensor:
        return torch.argsort(keys, dim=job.axis, descending=job.descending, stable=True)

    if job.function in UNIQUES:
        return _distinct(job, keys)
    if job.function in MEDIANS:
        return _median(job, keys)
    if job.function in SELECTIONS:
        return _selected(job, keys, *job.arguments(keys))
    if job.function == "lexsort":
        return (chain(argsort, _ranks(keys)),)
    if job.function == "segmented_sort":
        order = chain(
            argsort, (_ranks(keys), segment_ids(companions[0], len(keys), job.descending))
        )
    else:
        order = argsort(_ranks(keys))
    values = bits(keys).gather(job.axis, order).view(keys.dtype)
    if job.function == "sort_by_key":
        return values, companions[0][order]
    return {"argsort": (order,), "sort_values": (values,)}.get(job.function, (values, order))


def difference(got: Sequence[Tensor], want: Sequence[Tensor]) -> str | None:
    """Where the outputs first differ in any bit, or None."""
    if len(got) != len(want):
        return f"{len(got)} outputs, not {len(want)}"
    for number, (ours, right) in enumerate(zip(got, want, strict=True)):
        if (ours.dtype, ours.shape) != (right.dtype, right.shape):
            return (
                f"output {number} is {ours.dtype} {tuple(ours.shape)}, "
                f"not {right.dtype} {tuple(right.shape)}"
            )
        if not torch.equal(bits(ours), bits(right)):
            wrong = (bits(ours) != bits(right)).flatten()
            return (
                f"output {number} differs in {int(wrong.count_nonzero()):,} of {len(wrong):,} "
                f"places, first at {int(wrong.view(torch.uint8).argmax()):,}"
            )
    return None


def unstable_difference(
    job: Job, keys: Tensor, got: Sequence[Tensor], want: Sequence[Tensor]
) -> str | None:
    """As `difference` for values and indices, but ties may come in any order."""
    values, indices = got
    places = indices.unsqueeze(job.axis) if indices.ndim < keys.ndim else indices
    gathered = bits(keys).gather(job.axis, places).view(indices.shape)
    return difference((_ranks(values), gathered), (_ranks(want[0]), bits(values)))


def _ranks(keys: Tensor) -> Tensor:
    """Signed integers in the contract's order: zeros tie, and NaNs tie above infinity."""
    words = bits(keys)
    limits = torch.iinfo(words.dtype)
    if keys.is_floating_point():
        magnitude = words & limits.max
        return torch.where(words < 0, -magnitude, magnitude).masked_fill_(keys.isnan(), limits.max)
    return words if keys.dtype.is_signed else words ^ limits.min


def _selected(job: Job, keys: Tensor, parameter: Any) -> tuple[Tensor, ...]:
    if job.function in QUANTILES:
        wide = keys.float() if keys.itemsize < 4 else keys
        return (getattr(torch, job.function)(wide, parameter, job.dim).to(keys.dtype),)
    values, order = expected(Job("sort", job.dim, job.function == "topk"), keys)
    if job.function == "group_by":
        return order, torch.searchsorted(values, torch.arange(parameter + 1, device=keys.device))
    if job.function == "topk":
        return tuple(each.narrow(job.axis, 0, parameter).clone() for each in (values, order))
    return tuple(each.select(job.axis, parameter - 1).clone() for each in (values, order))


def _median(job: Job, keys: Tensor) -> tuple[Tensor, ...]:
    values, order = expected(Job("sort", job.dim), keys.flatten() if job.dim is None else keys)
    numbers = (~values.isnan()).sum(job.axis, keepdim=True)
    ranks = (numbers - 1).clamp(min=0) // 2
    if job.function == "median":
        ranks = ranks.where(numbers == values.shape[job.axis], numbers)
    value, index = (
        each.gather(job.axis, ranks).squeeze(job.axis) for each in (bits(values), order)
    )
    return (value.view(keys.dtype),) if job.dim is None else (value.view(keys.dtype), index)


def _distinct(job: Job, keys: Tensor) -> tuple[Tensor, ...]:
    slices = keys.flatten() if job.dim is None else keys.movedim(job.dim, 0)
    codes = _ranks(slices)
    if slices.ndim > 1:
        codes = torch.unique(codes, dim=0, return_inverse=True)[1]
    order = torch.arange(len(codes), device=keys.device)
    if job.function == "unique":
        codes, order = codes.sort(stable=True)
    heads = slices.isnan().reshape(len(codes), -1).any(1)[order]
    heads[0] = True
    heads[1:] |= codes[1:] != codes[:-1]
    runs, firsts = heads.cumsum(0) - 1, order[heads]
    inverse = torch.empty_like(runs).scatter_(0, order, runs)
    outputs = (
        bits(slices)[firsts].view(keys.dtype).movedim(0, job.dim or 0),
        inverse.view(keys.shape) if job.dim is None else inverse,
        runs.bincount(),
        firsts,
    )
    return tuple(compress(outputs, (True, job.inverse, job.counts, job.firsts)))
