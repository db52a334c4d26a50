"""Sorting along a dimension."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from torch.return_types import sort as SortResult

from fastsort import torch_internals
from fastsort.backends.base import Backend, Sorted, Thresholds, new_outputs
from fastsort.backends.torch import torch_sorts_exactly
from fastsort.call import Call
from fastsort.dispatch import choose
from fastsort.keys import bits_of, normalized
from fastsort.ops import overrides
from fastsort.ops.checks import as_dim, as_flag, check_keys, surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator, is_exporting_onnx, is_intercepting, serve
from fastsort.ops.outputs import check_outputs, check_pair, copy_to, write_to
from fastsort.torch_internals import below_autograd, is_plain, is_recorded, record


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
    dim, descending = _check(input, dim, descending, stable, index_dtype)
    if out is None:
        if input.requires_grad and _needs_only_backward(input):
            return SortResult(_sort_for_backward(input, dim, descending, index_dtype))
        return SortResult(SORT.run((input,), (input, dim, descending, index_dtype)))
    check_pair(out, input, index_dtype)
    if is_plain((input, *out)):
        write_to(out, input, Sort(input, dim, descending, index_dtype).fill)
    else:
        copy_to(out, SORT.run((input,), (input, dim, descending, index_dtype)))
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
    dim, descending = _check(input, dim, descending, stable, index_dtype)
    keys = input.detach() if input.requires_grad else input
    if out is None:
        indices: Tensor = ARGSORT.run((keys,), (keys, dim, descending, index_dtype))
        return indices
    check_outputs((out,), (index_dtype,), keys)
    if is_plain((keys, out)):
        write_to((out,), keys, partial(Sort(keys, dim, descending, index_dtype).fill, None))
    else:
        copy_to((out,), (ARGSORT.run((keys,), (keys, dim, descending, index_dtype)),))
    return out


@public
def sort_values(input: Tensor, dim: int = -1, descending: bool = False) -> Tensor:
    """`sort(...).values`. No index is made or moved, unless a gradient needs it."""
    dim, descending = _check(input, dim, descending)
    if input.requires_grad and _needs_only_backward(input):
        return cast(Tensor, _sort_for_backward(input, dim, descending, torch.int64)[0])
    values: Tensor = SORT_VALUES.run((input,), (input, dim, descending))
    return values


@public
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`torch.msort`: the values, sorted along the first dimension."""
    check_keys(input)
    if out is not None:
        check_outputs((out,), (input.dtype,), input)
        if is_plain((input, out)):
            write_to((out,), input, Sort(input, 0, False).fill)
        else:
            copy_to((out,), (msort(input),))
        return out
    if is_intercepting() or not overrides.knows_only_torch(input):
        return sort_values(input, 0)
    values: Tensor = overrides.call_with_our_kernels(torch.msort, input)
    return values


def _check(
    input: Tensor,
    dim: int,
    descending: bool,
    stable: bool | None = None,
    index_dtype: torch.dtype = torch.int64,
) -> tuple[int, bool]:
    """Returns `dim` counted from the front, and `descending` as a bool."""
    check_keys(input)
    # Testing for the usual values first saves four calls on the hot path.
    ndim = input.ndim
    dim = dim % ndim if type(dim) is int and -ndim <= dim < ndim else as_dim(dim, ndim)
    if type(descending) is not bool:
        descending = as_flag(descending, "descending")
    if type(stable) is not bool and stable is not None:
        as_flag(stable, "stable")
    if index_dtype is not torch.int64:
        check_indices(input, dim, descending, index_dtype)
    return dim, descending


def check_indices(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> None:
    if index_dtype not in (torch.int32, torch.int64):
        raise ValueError(f"index_dtype must be torch.int32 or torch.int64, not {index_dtype!r}")
    if index_dtype is torch.int32 and keys.ndim and surely(keys.shape[dim] > 2**31):
        raise ValueError(
            f"index_dtype=torch.int32 cannot index {keys.shape[dim]} keys: use torch.int64"
        )


@dataclass
class Sort(Call):
    keys: Tensor
    dim: int
    descending: bool
    index_dtype: torch.dtype | None = None
    values: bool = True

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.sort(self.keys, self.dim, self.descending, self.index_dtype is not None)

    def torch_is_exact(self) -> bool:
        return torch_sorts_exactly(self.keys)

    def run(self, backend: Backend) -> Any:
        """The values, the indices, or the pair."""
        keys, values, index_dtype = self.keys, self.values, self.index_dtype
        if _is_trivial(keys, self.dim):
            outputs = new_outputs(keys, values, index_dtype)
            _copy_trivially(keys, *outputs)
        else:
            outputs = backend.sort_to_new(keys, self.dim, self.descending, values, index_dtype)
        return outputs if values and index_dtype else outputs[not values]

    def fill(self, values: Tensor | None, indices: Tensor | None = None) -> None:
        """Run into the caller's outputs."""
        backend = choose(self)
        if _is_trivial(self.keys, self.dim):
            _copy_trivially(self.keys, values, indices)
        else:
            backend.sort(self.keys, self.dim, self.descending, values, indices)


def _is_trivial(keys: Tensor, dim: int) -> bool:
    return keys.numel() < 2 or (keys.ndim > 1 and keys.shape[dim] == 1)


def _copy_trivially(keys: Tensor, values: Tensor | None, indices: Tensor | None) -> None:
    if values is not None:
        bits_of(values).copy_(bits_of(normalized(keys)))
    if indices is not None:
        indices.zero_()


class Permuted(torch_internals.SingleLevelFunction):
    """Values that are the keys, or some of them, moved along `dim` as the indices say."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, dim: int, run: Callable[[], Any]) -> Any:
        values, indices = run()
        ctx.dim, ctx.shape = dim, keys.shape
        ctx.mark_non_differentiable(indices)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(indices)
        ctx.save_for_forward(indices)
        return values, indices

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        gradient, (indices,) = gradients[0], ctx.saved_tensors
        if gradient is not None:
            gradient = gradient.new_zeros(ctx.shape).scatter(ctx.dim, indices.long(), gradient)
        return gradient, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        (indices,) = ctx.saved_tensors
        with torch_internals.forward_mode_enabled(True):  # For an enclosing `jvp`.
            return tangents[0].gather(ctx.dim, indices.long()), None


def _needs_only_backward(keys: Tensor) -> bool:
    """Eager training is common enough to skip the dispatcher too."""
    ordinary = type(keys) in (Tensor, torch.nn.Parameter)
    return ordinary and torch.is_grad_enabled() and is_plain((keys.detach(),))


def _sort_for_backward(keys: Tensor, dim: int, *options: Any) -> Any:
    run = partial(serve, Sort(keys.detach(), dim, *options))
    return Permuted.apply(keys, dim, run)  # type: ignore[attr-defined]


def derivative_along(
    op: Any, keys: Tensor, dim: int, *options: Any, function: type = Permuted, **named: Any
) -> Any:
    run = partial(below_autograd, op, keys, dim, *options, **named)
    return record(function, run, keys, dim) if is_recorded(keys) else run()


def values_derivative(
    pair: Any, more: tuple[Any, ...], op: Any, keys: Tensor, *options: Any, **named: Any
) -> Any:
    """A derivative needs the indices, which the operator `pair` gives, with `more` arguments."""
    if is_recorded(keys):
        return pair(keys, *options, *more, **named)[0]
    return below_autograd(op, keys, *options, **named)


def vmap_along(
    op: Any, info: Any, dims: Any, keys: Tensor, dim: int, *rest: Any, **named: Any
) -> Any:
    keys = keys.movedim(dims[0], 0)
    if keys.ndim > 1:
        return op(keys, dim + 1, *rest, **named), 0
    found = op(keys.unsqueeze(1), 1, *rest, **named)
    return found[:, 0] if isinstance(found, Tensor) else (found[0][:, 0], found[1][:, 0]), 0


def _torch_sort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Sorted:
    values, indices = torch.sort(keys, dim=dim, descending=descending, **_stable())
    return values, indices if index_dtype is torch.int64 else indices.to(index_dtype)


def _torch_argsort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Tensor:
    indices = torch.argsort(keys, dim=dim, descending=descending, **_stable())
    return indices if index_dtype is torch.int64 else indices.to(index_dtype)


def _stable() -> dict[str, Any]:
    """ONNX has no form of `stable=True`, but its TopK keeps ties in input order."""
    return {} if is_exporting_onnx() else {"stable": True}


_ARGUMENTS = "Tensor input, int dim, bool descending"
SORT = Operator(
    f"sort({_ARGUMENTS}, ScalarType index_dtype) -> (Tensor, Tensor)",
    Sort,
    fake=lambda keys, dim, descending, index_dtype: new_outputs(keys, True, index_dtype),
    vmap=vmap_along,
    derivative=derivative_along,
    check=check_indices,
    torch_form=_torch_sort,
)
ARGSORT = Operator(
    f"argsort({_ARGUMENTS}, ScalarType index_dtype) -> Tensor",
    lambda keys, dim, descending, index_dtype: Sort(keys, dim, descending, index_dtype, False),
    fake=lambda keys, dim, descending, index_dtype: torch.empty_like(keys, dtype=index_dtype),
    vmap=vmap_along,
    check=check_indices,
    torch_form=_torch_argsort,
)
SORT_VALUES = Operator(
    f"sort_values({_ARGUMENTS}) -> Tensor",
    Sort,
    fake=lambda keys, dim, descending: torch.empty_like(keys),
    vmap=vmap_along,
    derivative=partial(values_derivative, SORT.op, (torch.int64,)),
    torch_form=lambda keys, dim, descending: _torch_sort(keys, dim, descending, torch.int64)[0],
)


def _override(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = True,
    values: Tensor | None = None,
    indices: Tensor | None = None,
) -> Any:
    if not -input.ndim <= dim < input.ndim:
        return None
    call = Sort(input, dim % input.ndim, descending, torch.int64)
    if values is None or indices is None:
        return overrides.run_unless_torch_would(call)
    if not overrides.suit((values, indices), input):
        return None
    write_to((values, indices), input, call.fill)
    return values, indices


overrides.KERNELS |= {"sort.stable": _override, "sort.values_stable": _override}
overrides.CALLERS |= {
    "sort": _override,
    "argsort.stable": lambda input, **options: (found := _override(input, **options)) and found[1],
    "msort": lambda input: (found := _override(input, 0)) and found[0],
}
