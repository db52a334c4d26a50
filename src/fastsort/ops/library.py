"""The operators under `torch.ops.fastsort`, and their kernels.

They take checked arguments, with `dim` counted from the front. Exported programs store these
schemas, so an argument may only ever be added, with a default.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastsort import eager
from fastsort.arguments import check_index_dtype
from fastsort.untraced import untraced

LIBRARY: Any = torch.library.Library("fastsort", "DEF")  # type: ignore[no-untyped-call]
OPS: Any = torch.ops.fastsort

_SORT = "Tensor input, int dim, bool descending"
_UNIQUE = "Tensor input, bool consecutive, int? dim, bool inverse, bool counts, bool index"


def _define(schema: str, function: Callable[..., Any], *tags: torch.Tag) -> None:
    @untraced
    def kernel(*args: Any) -> Any:
        return function(*map(_detached, args))

    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides, *tags)
    LIBRARY.impl(LIBRARY.define(schema, tags=tags), kernel, "CompositeExplicitAutograd")


def _checking_indices(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Any:
        check_index_dtype(index_dtype, keys, dim)
        return function(keys, dim, descending, index_dtype)

    return checked


def _detached(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_detached(each) for each in argument]
    if isinstance(argument, Tensor) and argument.requires_grad:
        return argument.detach()
    return argument


_define(f"sort({_SORT}, ScalarType index_dtype) -> (Tensor, Tensor)", _checking_indices(eager.sort))
_define(f"argsort({_SORT}, ScalarType index_dtype) -> Tensor", _checking_indices(eager.argsort))
_define(f"sort_values({_SORT}) -> Tensor", eager.sort_values)
_define("sort_by_key(Tensor keys, Tensor[] values, bool descending) -> Tensor[]", eager.sort_by_key)
_define(
    "segmented_sort(Tensor input, Tensor offsets, bool descending) -> (Tensor, Tensor)",
    eager.segmented_sort,
)
_define("lexsort(Tensor[] keys, bool[] descending) -> Tensor", eager.lexsort)
_define(
    f"unique({_UNIQUE}) -> Tensor[]",
    eager.unique,
    torch.Tag.dynamic_output_shape,
    torch.Tag.cudagraph_unsafe,
)
_define(f"unique_sized({_UNIQUE}, SymInt size, Scalar fill_value) -> Tensor[]", eager.unique)
