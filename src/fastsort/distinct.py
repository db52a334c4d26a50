"""The unique family."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from fastsort import eager, ops
from fastsort.arguments import as_dim, as_flag, as_integer, check_keys, check_unique_sizes
from fastsort.entry import is_plain, public


@public
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    return_index: bool = False,
    size: int | None = None,
    fill_value: float = 0,
) -> Any:
    """`torch.unique`: the distinct values, or slices along `dim`, always ascending.

    After the values come those of these that are asked for: the inverse, the counts, each value's
    first position, and, with `size`, the true number of distinct values. `size` fixes the length
    of the outputs, so that the host never waits for the device: values are padded with
    `fill_value`, counts with 0 and positions with -1, or all are cut short.

    Each NaN is distinct and comes last. Zeros merge into the first one seen.
    """
    as_flag(sorted, "sorted")
    return _unique(input, False, dim, return_inverse, return_counts, return_index, size, fill_value)


@public
def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    return_index: bool = False,
    size: int | None = None,
    fill_value: float = 0,
) -> Any:
    """`torch.unique_consecutive`: the first of each run of equal values, or slices along `dim`.

    The other arguments and outputs are those of `unique`.
    """
    return _unique(input, True, dim, return_inverse, return_counts, return_index, size, fill_value)


def as_flags(inverse: bool, counts: bool, index: bool) -> tuple[bool, bool, bool]:
    return (
        as_flag(inverse, "return_inverse"),
        as_flag(counts, "return_counts"),
        as_flag(index, "return_index"),
    )


def check_unique(input: Tensor, dim: int | None, size: int | None) -> tuple[int | None, int | None]:
    """Check the arguments. Return `dim` counted from the front, and `size` as an int."""
    check_keys(input)
    if dim is not None:
        ndim = input.ndim
        if ndim == 0:
            raise IndexError(f"dim is {dim}, but input has no dimensions: leave dim unset")
        dim = as_dim(dim, ndim)
    if size is not None and type(size) is not int and not isinstance(size, torch.SymInt):
        size = as_integer(size, "size")
    check_unique_sizes(input, dim, size)
    return dim, size


def as_fill_value(value: Any) -> float:
    if isinstance(value, (int, float)):
        return value
    if not isinstance(value, Real):
        raise TypeError(f"fill_value must be a real number, not {type(value).__name__}")
    return int(value) if isinstance(value, Integral) else float(value)


def _unique(
    input: Tensor,
    consecutive: bool,
    dim: int | None,
    inverse: bool,
    counts: bool,
    index: bool,
    size: int | None,
    fill_value: float,
) -> Any:
    dim, size = check_unique(input, dim, size)
    if not type(inverse) is type(counts) is type(index) is bool:
        inverse, counts, index = as_flags(inverse, counts, index)
    if type(fill_value) is not int:
        fill_value = as_fill_value(fill_value)
    run = eager.unique if is_plain(input) else ops.unique
    outputs = run(input, consecutive, dim, inverse, counts, index, size, fill_value)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
