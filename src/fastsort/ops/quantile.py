"""Quantiles: a few entries of each row's sort, and torch's arithmetic around them."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import Backend, Thresholds
from fastsort.backends.compose.select import may_hold_nans
from fastsort.call import Call
from fastsort.ops import checks, overrides, selection
from fastsort.ops.checks import surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator, batch_first
from fastsort.ops.outputs import check_outputs, deliver
from fastsort.ops.sort import Permuted, derivative_along, values_derivative
from fastsort.torch_internals import assert_on_device, is_plain

_ROUNDINGS = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}
_INTERPOLATIONS = ("linear", "midpoint", *_ROUNDINGS)
_LONGEST_FLOAT32_ROW = 2**24
"""float32 cannot count further, so torch stops here."""
_Q_RULE = "q must be in the range [0, 1]"


@public
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """`torch.quantile`, for every float dtype and any length. A row with a NaN gives NaN."""
    return _quantile(False, input, q, dim, keepdim, interpolation, out)


@public
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """`torch.nanquantile`: the `quantile` of the keys that are not NaN, if there are any."""
    return _quantile(True, input, q, dim, keepdim, interpolation, out)


def _quantile(
    skip_nans: bool,
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    keys, axis = selection.as_rows(input, 0 if dim is None else dim)
    keepdim = checks.as_flag(keepdim, "keepdim")
    _check(input, q, interpolation)
    if out is not None:
        check_outputs((out,), (input.dtype,), input, q)
    rows = keys.reshape(-1) if dim is None else keys.movedim(axis, -1)
    result = _of_rows(rows, q, interpolation, skip_nans)
    if keepdim and input.ndim:
        result = (
            result.view(*[1] * input.ndim, result.shape[0])
            if dim is None
            else result.unsqueeze(axis)
        )
    result = result.movedim(-1, 0) if isinstance(q, Tensor) and q.ndim else result.squeeze(-1)
    if out is None:
        return result
    deliver((out,), (result.contiguous(),))
    return out


def _check(input: Tensor, q: float | Tensor, interpolation: str) -> None:
    if not isinstance(q, (Tensor, Real, torch.SymFloat)):
        raise TypeError(f"q must be a number or a tensor, not {type(q).__name__}")
    if interpolation not in _INTERPOLATIONS:
        error = RuntimeError if isinstance(interpolation, str) else TypeError
        names = ", ".join(_INTERPOLATIONS)
        raise error(f"interpolation must be one of {names}, not {interpolation!r}")
    if not input.is_floating_point():
        raise RuntimeError(f"input has dtype {input.dtype}: convert it to a float dtype")
    if surely(input.numel() == 0):
        raise RuntimeError("input must be non-empty to have a quantile")
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            raise RuntimeError(f"{_Q_RULE}, but is {q}")
        return
    if q.ndim > 1:
        raise RuntimeError(f"q must be 0-d or 1-D, but has shape {tuple(q.shape)}")
    if q.dtype not in (input.dtype, _arithmetic_dtype(input)):
        raise RuntimeError(f"q has dtype {q.dtype}: convert it to that of input, {input.dtype}")
    checks.check_same_device(q, "q", input)
    if not torch.compiler.is_dynamo_compiling():
        q = torch.func.debug_unwrap(q)  # vmap has no rule for an assertion.
    assert_on_device(((q >= 0) & (q <= 1)).all(), _Q_RULE)


def _arithmetic_dtype(keys: Tensor) -> torch.dtype:
    return torch.float64 if keys.dtype is torch.float64 else torch.float32


def _of_rows(rows: Tensor, q: float | Tensor, interpolation: str, skip_nans: bool) -> Tensor:
    """The quantiles take the place of the last dimension."""
    dim, dtype = rows.ndim - 1, _arithmetic_dtype(rows)
    places = _places(rows.detach(), q, skip_nans)
    if interpolation in _ROUNDINGS:
        ranks = _ROUNDINGS[interpolation](places).long()
    else:
        below = places.long()
        ranks = torch.cat((below, places.ceil().long()), -1)
    ranks = ranks.expand(*rows.shape[:-1], -1)
    found: Tensor = SELECT_VALUES.run((rows, ranks), (rows, dim, ranks))
    if interpolation in _ROUNDINGS:
        return found
    weights = places - below if interpolation == "linear" else torch.full_like(places, 0.5)
    low, high = torch.unflatten(found.to(dtype), dim, (2, places.shape[-1])).unbind(dim)
    return torch.lerp(low, high, weights.to(dtype)).to(rows.dtype)


def _places(rows: Tensor, q: float | Tensor, skip_nans: bool) -> Tensor:
    """Where each quantile lies in its sorted row, or in all, rounded as torch rounds it."""
    end = rows.shape[-1] - 1
    nans = not is_plain((rows,)) or may_hold_nans(rows)
    last = (end - rows.isnan().sum(-1, keepdim=True)).clamp(min=0) if skip_nans and nans else end

    def scaled(dtype: torch.dtype) -> Tensor:
        if isinstance(q, Tensor):
            # The clamp keeps a bad q in bounds until the device has checked it.
            return q.to(dtype).nan_to_num().clamp(0, 1) * last
        return rows.new_full((), q, dtype=dtype) * last

    places = scaled(_arithmetic_dtype(rows))
    if not surely(end < _LONGEST_FLOAT32_ROW):
        short = rows.new_full((), end, dtype=torch.int64) < _LONGEST_FLOAT32_ROW
        places = torch.where(short, places.double(), scaled(torch.float64))
    if not nans:
        return places.view(-1)
    return places if skip_nans else torch.where(rows.amax(-1, True).isnan(), end, places)


@dataclass
class Select(Call):
    keys: Tensor
    dim: int
    ranks: Tensor
    indexed: bool = True

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.select(self.keys, self.dim, self.indexed)

    def run(self, backend: Backend) -> Any:
        """The pair, or the values alone."""
        if self.ranks.numel():
            found = backend.select(self.keys, self.dim, self.ranks, self.indexed)
        else:
            found = _empty_outputs(self.keys, self.dim, self.ranks)
        return found if self.indexed else found[0]


def _empty_outputs(keys: Tensor, dim: int, ranks: Tensor) -> Any:
    return selection.empty_outputs(keys, dim, ranks.shape[dim])


class _Repeated(Permuted):
    """A key may be taken more than once."""

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        gradient, (indices,) = gradients[0], ctx.saved_tensors
        if gradient is not None:
            gradient = gradient.new_zeros(ctx.shape).scatter_add(ctx.dim, indices, gradient)
        return gradient, None, None


def _vmap(
    op: Any, info: Any, dims: Any, keys: Tensor, dim: int, ranks: Tensor, **named: Any
) -> Any:
    keys = batch_first(keys, dims[0], info.batch_size)
    return op(keys, dim + 1, batch_first(ranks, dims[2], info.batch_size), **named), 0


_ARGUMENTS = "Tensor input, int dim, Tensor ranks"
SELECT = Operator(
    f"select({_ARGUMENTS}) -> (Tensor, Tensor)",
    Select,
    fake=_empty_outputs,
    vmap=_vmap,
    derivative=partial(derivative_along, function=_Repeated),
)
SELECT_VALUES = Operator(
    f"select_values({_ARGUMENTS}) -> Tensor",
    partial(Select, indexed=False),
    fake=lambda *args: _empty_outputs(*args)[0],
    vmap=_vmap,
    derivative=partial(values_derivative, SELECT.op, ()),
    torch_form=lambda keys, dim, ranks: torch.sort(keys, dim=dim, stable=True)[0].gather(
        dim, ranks
    ),
)

for _name in ("quantile", "nanquantile"):
    for _form in ("", ".scalar", ".out", ".scalar_out"):
        overrides.COMPOSITES[_name + _form] = partial(_quantile, _name == "nanquantile")
