"""torch's own sort and unique operators, served by fastsort."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastsort import eager
from fastsort.arguments import KEY_DTYPES
from fastsort.backends.base import Operation
from fastsort.backends.torch import torch_finds_exactly, torch_sorts_exactly
from fastsort.dispatch import choose
from fastsort.outputs import sort_to

_HAS_NAMED_TENSORS = hasattr(Tensor, "has_names")


class _Thread(threading.local):
    inside = False
    """While fastsort serves a call, its own uses of torch's sort go to the original kernels."""


_thread = _Thread()


def call(
    serve: Callable[..., Any],
    original: Callable[..., Any],
    input: Tensor,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """`serve` returns None to decline a call, so that torch serves it or raises its own error."""
    if _thread.inside:
        return original(input, *args, **kwargs)
    if "stable" in kwargs:  # The order of ties must not depend on who serves the call.
        kwargs["stable"] = True
    try:
        _thread.inside = True
        with torch._C.DisableTorchFunction():
            keys = input.detach() if input.requires_grad else input
            result = serve(keys, *args, **kwargs) if _is_servable(keys) else None
        return original(input, *args, **kwargs) if result is None else result
    finally:
        _thread.inside = False


def _is_servable(input: Tensor) -> bool:
    named = _HAS_NAMED_TENSORS and input.has_names()  # type: ignore[attr-defined]
    return input.dtype in KEY_DTYPES and input.numel() > 1 and not named


def _sort(
    input: Tensor,
    *,
    stable: bool | None,
    dim: int = -1,
    descending: bool = False,
    values: Tensor | None = None,
    indices: Tensor | None = None,
) -> tuple[Tensor, Tensor] | None:
    if not -input.ndim <= dim < input.ndim:
        return None
    dim %= input.ndim
    if values is None or indices is None:
        if choose("sort", input, dim, descending).name == "torch" and torch_sorts_exactly(input):
            return None
        return eager.sort(input, dim, descending, torch.int64)
    if (values.dtype, indices.dtype) != (input.dtype, torch.int64):
        return None
    if not input.device == values.device == indices.device:
        return None
    sort_to(input, dim, descending, values, indices)
    return values, indices


def _runs(
    input: Tensor, consecutive: bool, dim: int | None, inverse: bool, counts: bool
) -> tuple[Tensor, ...] | None:
    if dim is not None:
        if not -input.ndim <= dim < input.ndim:
            return None
        dim %= input.ndim
        if input.is_cpu:  # torch's kernel returns both unasked, and its compiler expects them.
            inverse = counts = True
    if _torch_is_as_good(input, consecutive, dim, inverse):
        return None
    outputs = iter(eager.unique(input, consecutive, dim, inverse, counts, False))
    return tuple(
        next(outputs) if wanted else input.new_empty(0, dtype=torch.int64)
        for wanted in (True, inverse, counts)
    )


def _torch_is_as_good(input: Tensor, consecutive: bool, dim: int | None, inverse: bool) -> bool:
    if dim is not None and input.ndim == 1:
        return False  # torch would treat each key as a slice, at a microsecond each.
    if dim is None and input.ndim > 1:
        if not input.is_contiguous():
            return False
        input = input.view(-1)
    operation: Operation = "unique_consecutive" if consecutive else "unique"
    backend = choose(operation, input, dim, False, inverse)
    return backend.name == "torch" and torch_finds_exactly(input, consecutive, dim)


def _unique(input: Tensor, sorted: bool = True, inverse: bool = False) -> Any:
    outputs = _runs(input, False, None, inverse, False)
    return outputs and outputs[:2]


def _unique2(
    input: Tensor, sorted: bool = True, inverse: bool = False, counts: bool = False
) -> Any:
    return _runs(input, False, None, inverse, counts)


def _unique_dim(
    input: Tensor, dim: int, sorted: bool = True, inverse: bool = False, counts: bool = False
) -> Any:
    return _runs(input, False, dim, inverse, counts)


def _unique_consecutive(
    input: Tensor, inverse: bool = False, counts: bool = False, dim: int | None = None
) -> Any:
    return _runs(input, True, dim, inverse, counts)


def _unique_dim_consecutive(
    input: Tensor, dim: int, inverse: bool = False, counts: bool = False
) -> Any:
    return _runs(input, True, dim, inverse, counts)


KERNELS: dict[str, Callable[..., Any]] = {
    "sort.stable": _sort,
    "sort.values_stable": _sort,
    "_unique": _unique,
    "_unique2": _unique2,
    "unique_dim": _unique_dim,
    "unique_consecutive": _unique_consecutive,
    "unique_dim_consecutive": _unique_dim_consecutive,
}
"""By the name of the operator."""


def _part(position: int, outputs: tuple[Tensor, Tensor] | None) -> Tensor | None:
    return None if outputs is None else outputs[position]


CALLERS: dict[str, Callable[..., Any]] = {
    "sort": lambda x, dim=-1, down=False: _sort(x, stable=True, dim=dim, descending=down),
    "argsort.stable": lambda x, **options: _part(1, _sort(x, **options)),
    "msort": lambda x: _part(0, _sort(x, stable=True, dim=0)),
}
"""Operators that reach those kernels from C++, where a dispatch mode cannot follow."""
