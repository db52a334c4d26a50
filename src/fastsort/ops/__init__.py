"""The calls of `eager`, through torch's dispatcher.

This path serves autograd, functorch, `torch.compile`, `torch.export`, meta and fake tensors, lazy
negation and tensor subclasses.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastsort import eager
from fastsort.dispatch import compiled_choice
from fastsort.entry import is_plain
from fastsort.ops import batching, gradients, shapes
from fastsort.ops.library import OPS
from fastsort.ops.subclasses import call_with_our_kernels, knows_only_torch
from fastsort.ops.torch_forms import FORMS, is_exporting_onnx

shapes.register()
gradients.register()
batching.register()


def _call(name: str, *args: Any) -> Any:
    """The operator, or torch's form of it for tensors or an exporter that cannot know ours."""
    tensors = [args[0], *args[1]] if name == "sort_by_key" else args[:1]
    if name in FORMS and (is_exporting_onnx() or any(knows_only_torch(each) for each in tensors)):
        result = call_with_our_kernels(FORMS[name], *args)
        if result is not None:
            return result
    backend = compiled_choice()
    return getattr(OPS, name)(*args, **({} if backend is None else {"backend": backend}))


def _needs_only_backward(keys: Tensor) -> bool:
    """Eager training is common enough to skip the dispatcher too."""
    ordinary = type(keys) in (Tensor, torch.nn.Parameter)
    return ordinary and keys.requires_grad and is_plain(keys.detach())


def sort(
    keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    if _needs_only_backward(keys):
        run = partial(eager.sort, keys.detach(), dim, descending, index_dtype)
        values, indices = gradients.Sort.apply(keys, dim, run)  # type: ignore[attr-defined]
    else:
        values, indices = _call("sort", keys, dim, descending, index_dtype)
    return values, indices


def argsort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Tensor:
    order: Tensor = _call("argsort", keys, dim, descending, index_dtype)
    return order


def sort_values(keys: Tensor, dim: int, descending: bool) -> Tensor:
    if torch.is_grad_enabled() and _needs_only_backward(keys):
        return sort(keys, dim, descending, torch.int64)[0]
    values: Tensor = _call("sort_values", keys, dim, descending)
    return values


def msort(keys: Tensor) -> Tensor:
    if not knows_only_torch(keys):
        return sort_values(keys, 0, False)
    values: Tensor = call_with_our_kernels(torch.msort, keys)
    return values


def sort_by_key(keys: Tensor, payloads: Sequence[Tensor], descending: bool) -> list[Tensor]:
    if torch.compiler.is_compiling():  # Derivatives and vmap bypass the kernel that checks this.
        for payload in payloads:
            torch._check(payload.shape[0] == keys.shape[0])  # type: ignore[no-untyped-call]
    return list(_call("sort_by_key", keys, list(payloads), descending))


def segmented_sort(keys: Tensor, offsets: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
    values, indices = _call("segmented_sort", keys, offsets, descending)
    return values, indices


def lexsort(keys: Sequence[Tensor], descending: Sequence[int]) -> Tensor:
    order: Tensor = _call("lexsort", list(keys), [int(flag) for flag in descending])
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
    arguments = (input, consecutive, dim, inverse, counts, index)
    if size is None:
        return list(_call("unique", *arguments))
    return list(_call("unique_sized", *arguments, size, fill_value))
