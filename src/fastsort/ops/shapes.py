"""The operators' outputs for meta and fake tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.compose.rows import slices_along
from fastsort.ops.library import LIBRARY


def _sort(
    input: Tensor, dim: int, descending: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    return torch.empty_like(input), torch.empty_like(input, dtype=index_dtype)


def _argsort(input: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Tensor:
    return torch.empty_like(input, dtype=index_dtype)


def _sort_values(input: Tensor, dim: int, descending: bool) -> Tensor:
    return torch.empty_like(input)


def _sort_by_key(keys: Tensor, values: Sequence[Tensor], descending: bool) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in (keys, *values)]


def _segmented_sort(input: Tensor, offsets: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
    return input.new_empty(input.shape), input.new_empty(input.shape, dtype=torch.int64)


def _lexsort(keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    return keys[0].new_empty(keys[0].shape[-1], dtype=torch.int64)


def _unique(
    input: Tensor,
    consecutive: bool,
    dim: int | None,
    inverse: bool,
    counts: bool,
    index: bool,
    size: int | None = None,
    fill_value: float = 0,
) -> list[Tensor]:
    length: Any = torch.library.get_ctx().new_dynamic_size() if size is None else size
    if dim is None:
        values, inverse_shape = input.new_empty(length), tuple(input.shape)
    else:
        values = input.new_empty(length, *input.shape[:dim], *input.shape[dim + 1 :])
        values, inverse_shape = slices_along(values, dim), (input.shape[dim],)
    shapes = (inverse_shape, (length,), (length,), ())
    wanted = zip(shapes, (inverse, counts, index, size is not None), strict=True)
    return [values, *(input.new_empty(shape, dtype=torch.int64) for shape, flag in wanted if flag)]


def _on_any_backend(rule: Any, *args: Any, backend: str | None = None) -> Any:
    return rule(*args)


def register() -> None:
    rules: dict[str, Any] = {
        "sort": _sort,
        "argsort": _argsort,
        "sort_values": _sort_values,
        "sort_by_key": _sort_by_key,
        "segmented_sort": _segmented_sort,
        "lexsort": _lexsort,
        "unique": _unique,
        "unique_sized": _unique,
    }
    for name, rule in rules.items():
        torch.library.register_fake(
            f"fastsort::{name}", partial(_on_any_backend, rule), lib=LIBRARY
        )
