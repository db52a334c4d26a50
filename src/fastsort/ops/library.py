"""The operators under `torch.ops.fastsort`, and their kernels.

They take checked arguments, with `dim` counted from the front. Exported programs store these
schemas, so an argument may only ever be added, with a default. Each takes `backend`, the name that
a compiled function chose, and each rule that calls an operator passes it on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastsort import arguments, eager
from fastsort.dispatch import use_backend
from fastsort.untraced import untraced

LIBRARY: Any = torch.library.Library("fastsort", "DEF")  # type: ignore[no-untyped-call]
OPS: Any = torch.ops.fastsort

_SORT = "Tensor input, int dim, bool descending"
_UNIQUE = "Tensor input, bool consecutive, int? dim, bool inverse, bool counts, bool index"


def _define(
    schema: str,
    function: Callable[..., Any],
    check: Callable[..., None] | None = None,
    *tags: torch.Tag,
) -> None:
    """`check` makes the checks on sizes that tracing leaves open."""

    @untraced
    def kernel(*args: Any, backend: str | None = None) -> Any:
        if check is not None:
            check(*args)
        if backend is None:
            return function(*map(_detached, args))
        with use_backend(backend):
            return function(*map(_detached, args))

    schema = schema.replace(") ->", ", *, str? backend=None) ->")
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides, *tags)
    LIBRARY.impl(LIBRARY.define(schema, tags=tags), kernel, "CompositeExplicitAutograd")


def _detached(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_detached(each) for each in argument]
    if isinstance(argument, Tensor) and argument.requires_grad:
        return argument.detach()
    return argument


def _check_indices(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> None:
    arguments.check_index_dtype(index_dtype, keys, dim)


def _check_unique(input: Tensor, consecutive: bool, dim: int | None, *options: Any) -> None:
    arguments.check_unique_sizes(input, dim, options[3] if len(options) > 3 else None)


_define(f"sort({_SORT}, ScalarType index_dtype) -> (Tensor, Tensor)", eager.sort, _check_indices)
_define(f"argsort({_SORT}, ScalarType index_dtype) -> Tensor", eager.argsort, _check_indices)
_define(f"sort_values({_SORT}) -> Tensor", eager.sort_values)
_define(
    "sort_by_key(Tensor keys, Tensor[] values, bool descending) -> Tensor[]",
    eager.sort_by_key,
    lambda keys, values, _: arguments.check_rows(keys, values),
)
_define(
    "segmented_sort(Tensor input, Tensor offsets, bool descending) -> (Tensor, Tensor)",
    eager.segmented_sort,
    lambda input, offsets, _: arguments.check_offset_count(input, offsets),
)
# The flags are integers, as torch.jit.trace cannot record a list of bools.
_define(
    "lexsort(Tensor[] keys, int[] descending) -> Tensor", eager.lexsort, arguments.check_key_counts
)
_define(
    f"unique({_UNIQUE}) -> Tensor[]",
    eager.unique,
    _check_unique,
    torch.Tag.dynamic_output_shape,
    torch.Tag.cudagraph_unsafe,
)
_define(
    f"unique_sized({_UNIQUE}, SymInt size, Scalar fill_value) -> Tensor[]",
    eager.unique,
    _check_unique,
)
