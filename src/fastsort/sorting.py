"""Sorting along a dimension."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.return_types import sort as SortResult

from fastsort import eager, ops
from fastsort.arguments import as_dim, as_flag, check_index_dtype, check_keys
from fastsort.entry import is_left_to_torch, is_plain, public
from fastsort.outputs import check_outputs, copy_to, sort_to


def check_sort(
    input: Tensor,
    dim: int,
    descending: bool = False,
    stable: bool | None = None,
    index_dtype: torch.dtype = torch.int64,
) -> tuple[int, bool]:
    """Check the arguments. Return `dim` counted from the front, and `descending` as a bool."""
    check_keys(input)
    dim = as_dim(dim, input.ndim)
    # Testing for the usual values first saves three calls on the hot path.
    if type(descending) is not bool:
        descending = as_flag(descending, "descending")
    if type(stable) is not bool and stable is not None:
        as_flag(stable, "stable")
    if index_dtype is not torch.int64:
        check_index_dtype(index_dtype, input, dim)
    return dim, descending


@public
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    out: tuple[Tensor, Tensor] | list[Tensor] | None = None,
    index_dtype: torch.dtype = torch.int64,
) -> SortResult:
    """`torch.sort`, always stable: the sorted values, and their indices along `dim`.

    NaNs tie with each other and rank above infinity. Values keep their exact bits.
    """
    dim, descending = check_sort(input, dim, descending, stable, index_dtype)
    if out is None:
        if input.is_cpu and index_dtype is torch.int64 and is_left_to_torch(input, dim, descending):
            return torch.sort(input, stable=True, dim=dim, descending=descending)
        run = eager.sort if is_plain(input) else ops.sort
        return SortResult(run(input, dim, descending, index_dtype))
    if not isinstance(out, (tuple, list)) or len(out) != 2:
        raise TypeError("out must be a tuple of two tensors: (values, indices)")
    check_outputs(out, (input.dtype, index_dtype), input)
    if is_plain(input, *out):
        sort_to(input, dim, descending, *out)
    else:
        copy_to(out, ops.sort(input, dim, descending, index_dtype))
    result: SortResult = torch.return_types.sort_out(out)  # type: ignore[attr-defined]
    return result


@public
def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    out: Tensor | None = None,
    index_dtype: torch.dtype = torch.int64,
) -> Tensor:
    """`sort(...).indices`, without writing the values."""
    dim, descending = check_sort(input, dim, descending, stable, index_dtype)
    keys = input.detach() if input.requires_grad else input
    if out is None:
        if input.is_cpu and index_dtype is torch.int64 and is_left_to_torch(input, dim, descending):
            return torch.sort(keys, stable=True, dim=dim, descending=descending)[1]
        run = eager.argsort if is_plain(keys) else ops.argsort
        return run(keys, dim, descending, index_dtype)
    check_outputs((out,), (index_dtype,), keys)
    if is_plain(keys, out):
        sort_to(keys, dim, descending, None, out)
    else:
        copy_to((out,), (ops.argsort(keys, dim, descending, index_dtype),))
    return out


@public
def sort_values(input: Tensor, dim: int = -1, descending: bool = False) -> Tensor:
    """`sort(...).values`. No index is made or moved, unless a gradient needs it."""
    dim, descending = check_sort(input, dim, descending)
    if input.is_cpu and is_left_to_torch(input, dim, descending, False):
        return torch.sort(input, stable=True, dim=dim, descending=descending)[0]
    run = eager.sort_values if is_plain(input) else ops.sort_values
    return run(input, dim, descending)


@public
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`torch.msort`: the values, sorted along the first dimension."""
    check_sort(input, 0)
    if out is None:
        if input.is_cpu and is_left_to_torch(input, 0, False, False):
            return torch.sort(input, stable=True, dim=0)[0]
        return eager.sort_values(input, 0, False) if is_plain(input) else ops.msort(input)
    check_outputs((out,), (input.dtype,), input)
    if is_plain(input, out):
        sort_to(input, 0, False, out, None)
    else:
        copy_to((out,), (ops.msort(input),))
    return out
