"""The operators in terms of torch's functions, for whatever knows only those.

Each takes the operator's arguments, and returns None for a call that torch has no form of.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def is_exporting_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def _stable() -> dict[str, Any]:
    """ONNX has no form of `stable=True`, but its TopK keeps ties in input order."""
    return {} if is_exporting_onnx() else {"stable": True}


def _sort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Any:
    values, indices = torch.sort(keys, dim=dim, descending=descending, **_stable())
    return values, indices if index_dtype is torch.int64 else indices.to(index_dtype)


def _argsort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Any:
    indices = torch.argsort(keys, dim=dim, descending=descending, **_stable())
    return indices if index_dtype is torch.int64 else indices.to(index_dtype)


def _sort_values(keys: Tensor, dim: int, descending: bool) -> Any:
    return _sort(keys, dim, descending, torch.int64)[0]


def _sort_by_key(keys: Tensor, payloads: Sequence[Tensor], descending: bool) -> Any:
    values, order = _sort(keys, 0, descending, torch.int64)
    return [values, *(payload.index_select(0, order) for payload in payloads)]


def _unique(
    input: Tensor, consecutive: bool, dim: int | None, inverse: bool, counts: bool, index: bool
) -> Any:
    if index:
        return None
    function = torch.unique_consecutive if consecutive else torch.unique
    outputs = function(input, return_inverse=inverse, return_counts=counts, dim=dim)
    return list(outputs) if inverse or counts else [outputs]


FORMS: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "argsort": _argsort,
    "sort_values": _sort_values,
    "sort_by_key": _sort_by_key,
    "unique": _unique,
}
