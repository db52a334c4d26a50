"""The lower median, with NaNs counted or skipped."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, overload

import torch
from torch import Tensor
from typing_extensions import Unpack

from fastsort import torch_internals
from fastsort.backends.base import Backend, Sorted, Thresholds
from fastsort.call import Call
from fastsort.ops import overrides, selection
from fastsort.ops.checks import as_flag, check_keys
from fastsort.ops.entry import A, Selected, public
from fastsort.ops.operator import Operator
from fastsort.ops.outputs import Pair
from fastsort.ops.sort import derivative_along, vmap_along


class _Options(TypedDict, total=False):
    out: Any
    axis: int
    keepdims: bool


@overload
def median(input: A, dim: None = None, *, axis: None = None) -> A: ...
@overload
def median(
    input: A, dim: int = ..., keepdim: bool = False, **options: Unpack[_Options]
) -> Selected[A]: ...
@public
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Pair | None = None
) -> Any:
    """`torch.median`: the lower middle key of all, or with `dim` each row's and its index.

    A row that holds a NaN gives its first.
    """
    return _median(input, dim, keepdim, out, False)


@overload
def nanmedian(input: A, dim: None = None, *, axis: None = None) -> A: ...
@overload
def nanmedian(
    input: A, dim: int = ..., keepdim: bool = False, **options: Unpack[_Options]
) -> Selected[A]: ...
@public
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Pair | None = None
) -> Any:
    """`torch.nanmedian`: the `median` of the keys that are not NaN, if there are any."""
    return _median(input, dim, keepdim, out, True)


def _median(input: Tensor, dim: int | None, keepdim: bool, out: Pair | None, skip: bool) -> Any:
    keepdim = as_flag(keepdim, "keepdim")
    if dim is None:
        if keepdim or out is not None:
            raise TypeError("keepdim and out go with dim: pass one, or leave them unset")
        check_keys(input)
        keys = input.reshape(-1)
        return MEDIAN_VALUES.run((keys,), (keys, 0, skip)).squeeze(0)
    keys, dim = selection.as_rows(input, dim)
    selection.check_length(keys, dim)
    found = MEDIAN.run((keys,), (keys, dim, skip))
    return selection.as_result("nanmedian" if skip else "median", found, input, dim, keepdim, out)


@dataclass
class Median(Call):
    keys: Tensor
    dim: int
    skip_nans: bool
    indexed: bool = True

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.median(self.keys, self.dim, self.indexed)

    def run(self, backend: Backend) -> Any:
        """The pair, or the values alone."""
        if self.keys.numel():
            found = backend.median(self.keys, self.dim, self.skip_nans, self.indexed)
        else:
            found = selection.empty_outputs(self.keys, self.dim)
            found[0].copy_(self.keys.new_full((), math.nan, dtype=torch.float32))  # As torch does.
        return found if self.indexed else found[0]


class _SharedByTies(torch_internals.SingleLevelFunction):
    """With no index to follow, torch shares the derivative evenly among the median's copies."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, dim: int, run: Callable[[], Tensor]) -> Tensor:
        values = run()
        ctx.dim = dim
        ctx.save_for_backward(keys, values)
        ctx.save_for_forward(keys, values)
        return values

    @staticmethod
    def _ties(ctx: Any) -> tuple[Tensor, Tensor]:
        keys, values = ctx.saved_tensors
        tied = (keys == values) | (keys.isnan() & values.isnan())
        return tied, tied.sum(ctx.dim, keepdim=True)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        tied, count = _SharedByTies._ties(ctx)
        return torch.where(tied, gradients[0] / count, 0), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        tied, count = _SharedByTies._ties(ctx)
        with torch_internals.forward_mode_enabled(True):  # For an enclosing `jvp`.
            return torch.where(tied, tangents[0], 0).sum(ctx.dim, keepdim=True) / count


def _torch_median(keys: Tensor, dim: int, skip: bool) -> Sorted:
    values, indices = (torch.nanmedian if skip else torch.median)(keys, dim, True)
    return values, indices


def _torch_values(keys: Tensor, dim: int, skip: bool) -> Tensor | None:
    return (torch.nanmedian if skip else torch.median)(keys)[None] if keys.ndim == 1 else None


_ARGUMENTS = "Tensor input, int dim, bool skip_nans"
MEDIAN = Operator(
    f"median({_ARGUMENTS}) -> (Tensor, Tensor)",
    Median,
    fake=lambda keys, dim, skip: selection.empty_outputs(keys, dim),
    vmap=vmap_along,
    derivative=derivative_along,
    check=selection.check_length,
    torch_form=_torch_median,
)
MEDIAN_VALUES = Operator(
    f"median_values({_ARGUMENTS}) -> Tensor",
    partial(Median, indexed=False),
    fake=lambda keys, dim, skip: selection.empty_outputs(keys, dim)[0],
    vmap=vmap_along,
    derivative=partial(derivative_along, function=_SharedByTies),
    torch_form=_torch_values,
)


def _override(
    skip: bool, input: Tensor, dim: int | None = None, keepdim: bool = False, **out: Tensor
) -> Any:
    if dim is None:
        return overrides.run_unless_torch_would(
            Median(input.reshape(-1), 0, skip, False)
        ).squeeze_()
    if not -input.ndim <= dim < input.ndim:
        return None
    return selection.override(Median(input, dim % input.ndim, skip), dim, keepdim, **out)


for _name in ("median", "nanmedian"):
    _kernel = overrides.CALLERS[f"{_name}.dim"] = partial(_override, _name == "nanmedian")
    overrides.KERNELS |= {_name: _kernel, f"{_name}.dim_values": _kernel}
