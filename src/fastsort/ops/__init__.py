"""The calls of `eager`, through torch's dispatcher.

This path serves autograd, functorch, `torch.compile`, `torch.export`, meta and fake tensors, lazy
negation and tensor subclasses.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from fastsort import eager
from fastsort.entry import is_plain
from fastsort.ops import batching, gradients, shapes
from fastsort.ops.library import OPS
from fastsort.ops.subclasses import knows_only_torch

shapes.register()
gradients.register()
batching.register()


def _needs_only_backward(keys: Tensor) -> bool:
    """Eager training is common enough to skip the dispatcher too."""
    ordinary = type(keys) in (Tensor, torch.nn.Parameter)
    return ordinary and keys.requires_grad and is_plain(keys.detach())


def sort(
    keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    if knows_only_torch(keys):
        values, indices = torch.sort(keys, stable=True, dim=dim, descending=descending)
        return values, indices if index_dtype is torch.int64 else indices.to(index_dtype)
    if _needs_only_backward(keys):
        run = partial(eager.sort, keys.detach(), dim, descending, index_dtype)
        values, indices = gradients.Sort.apply(keys, dim, run)  # type: ignore[attr-defined]
    else:
        values, indices = OPS.sort(keys, dim, descending, index_dtype)
    return values, indices


def argsort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Tensor:
    if knows_only_torch(keys):
        indices = torch.argsort(keys, stable=True, dim=dim, descending=descending)
        return indices if index_dtype is torch.int64 else indices.to(index_dtype)
    order: Tensor = OPS.argsort(keys, dim, descending, index_dtype)
    return order


def sort_values(keys: Tensor, dim: int, descending: bool) -> Tensor:
    if knows_only_torch(keys) or (torch.is_grad_enabled() and _needs_only_backward(keys)):
        return sort(keys, dim, descending, torch.int64)[0]
    values: Tensor = OPS.sort_values(keys, dim, descending)
    return values


def msort(keys: Tensor) -> Tensor:
    return torch.msort(keys) if knows_only_torch(keys) else sort_values(keys, 0, False)


def sort_by_key(keys: Tensor, payloads: Sequence[Tensor], descending: bool) -> list[Tensor]:
    if any(knows_only_torch(tensor) for tensor in (keys, *payloads)):
        values, order = sort(keys, 0, descending, torch.int64)
        return [values, *(payload.index_select(0, order) for payload in payloads)]
    return list(OPS.sort_by_key(keys, list(payloads), descending))


def segmented_sort(keys: Tensor, offsets: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
    values, indices = OPS.segmented_sort(keys, offsets, descending)
    return values, indices


def lexsort(keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    order: Tensor = OPS.lexsort(list(keys), list(descending))
    return order


def unique(
    input: Tensor,
    consecutive: bool,
    dim: int | None,
    inverse: bool,
    counts: bool,
    index: bool,
    size: int | None,
    fill_value: float,
) -> list[Tensor]:
    if size is not None:
        arguments = (consecutive, dim, inverse, counts, index, size, fill_value)
        return list(OPS.unique_sized(input, *arguments))
    if not index and knows_only_torch(input):
        function = torch.unique_consecutive if consecutive else torch.unique
        outputs = function(input, return_inverse=inverse, return_counts=counts, dim=dim)
        return list(outputs) if inverse or counts else [outputs]
    return list(OPS.unique(input, consecutive, dim, inverse, counts, index))
