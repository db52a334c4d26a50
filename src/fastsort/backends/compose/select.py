"""The steps of selection that torch's operators can do for any backend."""

import math

import torch
from torch import Tensor

from fastsort.backends.base import IDS_RULE, Backend, Sorted
from fastsort.keys import (
    WIDE_UNSIGNED,
    bits_of,
    flushes_denormals,
    narrowest_index_dtype,
    normalized,
    order_of,
)
from fastsort.torch_internals import assert_on_device


def first(tensor: Tensor, dim: int, count: int, start: int = 0) -> Tensor:
    """A contiguous copy of `count` slices, bit for bit."""
    plain = tensor.is_cpu and tensor.dtype.is_signed  # The two views would double a small copy.
    part = (tensor if plain else bits_of(tensor)).narrow(dim, start, count)
    part = part.clone(memory_format=torch.contiguous_format)
    return part if plain else part.view(tensor.dtype)


def at(tensor: Tensor, dim: int, places: int | Tensor) -> Tensor:
    """`gather` for any dtype, bit for bit. One place stands for every row's."""
    if isinstance(places, int):
        return first(tensor, dim, 1, places)
    return bits_of(tensor).gather(dim, places).view(tensor.dtype)


def top_by_chunks(
    backend: Backend,
    keys: Tensor,
    dim: int,
    k: int,
    descending: bool,
    index_dtype: torch.dtype,
    width: int,
) -> Sorted:
    """The top `k` keys lie in the `k` chunks with the best keys, or after the last whole chunk."""
    backend.note("best chunks", "one read finds each chunk's best key, and few chunks can matter")
    length = keys.shape[dim]
    whole = length - length % width
    # A minimum is NaN where there is one, though NaNs rank last.
    comparable = torch_compares(keys) and (descending or not may_hold_nans(keys))
    chunks = (keys if comparable else order_of(keys)).narrow(dim, 0, whole)
    chunks = torch.unflatten(chunks, dim, (-1, width))
    bests = chunks.amax(dim + 1) if descending else chunks.amin(dim + 1)
    chosen = backend.top(bests, dim, k, descending, torch.int64)[1].movedim(dim, -1).sort()[0]
    steps = torch.arange(width, device=keys.device)
    positions = steps.add(chosen.unsqueeze(-1), alpha=width).flatten(-2)
    if whole < length:
        rest = (steps[: length - whole] + whole).expand(*chosen.shape[:-1], -1)
        positions = torch.cat((positions, rest), -1)
    positions = positions.movedim(-1, dim)
    values, places = backend.top(at(keys, dim, positions), dim, k, descending, torch.int64)
    return values, positions.gather(dim, places).to(index_dtype)


def top_from_torch(
    keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
) -> Sorted | None:
    """`torch.topk` is stable unless one of its keys ties, maybe with the next. None if so."""
    values, indices = keys.topk(k + 1, dim, descending)
    best, next_best = values.narrow(dim, 0, k), values.narrow(dim, 1, k)
    if not (best > next_best if descending else best < next_best).all():
        return None
    return first(values, dim, k), first(indices, dim, k).to(index_dtype)


def select_from_torch(keys: Tensor, dim: int, rank: int) -> Sorted:
    """`torch.kthvalue` finds the right key, but any of its copies. A count finds the stable one."""
    order = order_of(keys).movedim(dim, -1).contiguous()
    bound = order.kthvalue(rank + 1, -1, True)[0]
    dtype = narrowest_index_dtype(order.shape[-1] + 1)
    copy = rank + 1 - (order < bound).sum(-1, keepdim=True, dtype=dtype)
    index = torch.searchsorted((order == bound).cumsum(-1, dtype=dtype), copy).movedim(-1, dim)
    return normalized(at(keys, dim, index)), first(index, dim, 1)


def torch_compares(keys: Tensor) -> bool:
    """Whether torch's reductions and selection take these keys, and tie only equal ones."""
    if keys.is_floating_point():
        return not (keys.is_cpu and flushes_denormals())
    return keys.dtype not in (*WIDE_UNSIGNED, torch.bool)


def may_hold_nans(keys: Tensor) -> bool:
    # On a CPU, a maximum is many times quicker than a count, and any NaN shows in it.
    return keys.is_floating_point() and (not keys.is_cpu or math.isnan(keys.amax()))


def median_ranks(keys: Tensor, dim: int, skip_nans: bool) -> Tensor | int:
    length = keys.shape[dim]
    if not may_hold_nans(keys):
        return (length - 1) // 2
    numbers = length - keys.isnan().sum(dim, keepdim=True)
    middle = (numbers - 1).clamp_(min=0) // 2
    return middle if skip_nans else middle.where(numbers == length, numbers)


def check_ids(ids: Tensor, size: int) -> None:
    """Raise for bad ids on the CPU. Elsewhere, check them on the device without waiting."""
    low, high = (ids.long() if ids.dtype in WIDE_UNSIGNED else ids).aminmax()
    if not ids.is_cpu:
        assert_on_device((low >= 0) & (high.long() < size), IDS_RULE)
    elif int(low) < 0 or int(high) >= size:
        stray = ids[int(((ids.long() < 0) | (ids.long() >= size)).nonzero()[0])].item()
        raise ValueError(f"{IDS_RULE} ({size}), but one is {stray}")
