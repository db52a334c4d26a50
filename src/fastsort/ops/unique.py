"""The unique family."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, overload

import torch
from torch import Tensor
from typing_extensions import Unpack

from fastsort.backends.base import Backend, RunRequest, Thresholds
from fastsort.backends.compose.runs import no_runs
from fastsort.backends.torch import torch_finds_exactly
from fastsort.call import Call
from fastsort.keys import bits_of, normalized
from fastsort.ops import overrides
from fastsort.ops.checks import as_dim, as_flag, as_size, check_keys, surely
from fastsort.ops.entry import A, public
from fastsort.ops.operator import Operator
from fastsort.torch_internals import SingleLevelFunction, below_autograd, is_recorded, record


class _Options(TypedDict, total=False):
    return_index: bool
    size: int | None
    fill_value: Any
    axis: int | None


@overload
def unique(
    input: A,
    sorted: bool = True,
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    dim: int | None = None,
    *,
    return_index: Literal[False] = False,
    size: None = None,
    axis: int | None = None,
) -> A: ...
@overload
def unique(
    input: A,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    **options: Unpack[_Options],
) -> tuple[A, ...]: ...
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

    NumPy's order differs: it puts the first positions before the inverse. `unique_all` names them.

    Each NaN is distinct and comes last. Zeros merge into the first one seen.
    """
    as_flag(sorted, "sorted")
    return _unique(input, False, dim, return_inverse, return_counts, return_index, size, fill_value)


@overload
def unique_consecutive(
    input: A,
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    dim: int | None = None,
    *,
    return_index: Literal[False] = False,
    size: None = None,
    axis: int | None = None,
) -> A: ...
@overload
def unique_consecutive(
    input: A,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    **options: Unpack[_Options],
) -> tuple[A, ...]: ...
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
    check_keys(input)
    if dim is not None:
        if input.ndim == 0:
            raise IndexError(f"dim is {dim}, but input has no dimensions: leave dim unset")
        dim = as_dim(dim, input.ndim)
    if size is not None:
        size = as_size(size, "size")
    if not type(inverse) is type(counts) is type(index) is bool:
        inverse = as_flag(inverse, "return_inverse")
        counts = as_flag(counts, "return_counts")
        index = as_flag(index, "return_index")
    if not isinstance(fill_value, (int, float)):
        if not isinstance(fill_value, Real):
            raise TypeError(f"fill_value must be a real number, not {type(fill_value).__name__}")
        fill_value = int(fill_value) if isinstance(fill_value, Integral) else float(fill_value)
    arguments = (input, consecutive, dim, inverse, counts, index)
    if dim is not None or size is not None:
        _check_sizes(*arguments, size)
    if size is None:
        outputs = UNIQUE.run((input,), arguments)
    else:
        outputs = UNIQUE_SIZED.run((input,), (*arguments, size, fill_value))
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _check_sizes(input: Tensor, consecutive: bool, dim: int | None, *options: Any) -> None:
    size = options[3] if len(options) > 3 else None
    if dim is not None and any(surely(n == 0) for axis, n in enumerate(input.shape) if axis != dim):
        raise RuntimeError(
            f"the slices of shape {tuple(input.shape)} along dim {dim} are empty, so unique "
            "cannot be applied: only the dimension that dim selects may have size 0"
        )
    if size is not None and surely(size < 0):
        raise ValueError(f"size must be 0 or more, not {size}")


class FillValueError(ValueError, RuntimeError):
    """A bad value, for which `torch.full` raises RuntimeError."""


def _fill_bits(fill_value: float, dtype: torch.dtype) -> int:
    """The bits of `fill_value` as a key, as an unsigned integer."""
    if type(fill_value) is int and fill_value == 0:
        return 0
    if not dtype.is_floating_point:
        limits = None if dtype is torch.bool else torch.iinfo(dtype)
        lowest, highest = (limits.min, limits.max) if limits else (0, 1)
        # As in torch.full, -1 stands for the largest value of an unsigned type.
        if limits and not dtype.is_signed:
            lowest = -highest
        if not lowest <= fill_value <= highest or fill_value != int(fill_value):
            raise FillValueError(f"fill_value must be a value of {dtype}, not {fill_value}")
        return int(fill_value) % (1 << 8 * dtype.itemsize)
    if torch.finfo(dtype).max < abs(fill_value) < math.inf:
        raise FillValueError(f"fill_value {fill_value} would overflow {dtype}: pass inf, or less")
    key = torch.tensor(float(fill_value), dtype=dtype, device="cpu")
    return int(bits_of(key)) % (1 << 8 * dtype.itemsize)


class Unique(Call):
    def __init__(
        self,
        keys: Tensor,
        consecutive: bool,
        dim: int | None,
        inverse: bool,
        counts: bool,
        index: bool,
        size: int | None = None,
        fill_value: float = 0,
    ) -> None:
        self.keys, self.consecutive = keys, consecutive
        self.dim = dim if keys.ndim > 1 else None
        fill = 0 if size is None else _fill_bits(fill_value, keys.dtype)
        self.request = RunRequest(inverse, counts, index, size, fill)
        # Under the patch, torch's kernel would treat each key as a slice, at a microsecond each.
        self._suits_torch = dim is None or keys.ndim > 1

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        keys = self.keys
        if self.dim is None and self.consecutive:
            return thresholds.find_runs(keys)
        if self.dim is None:
            return thresholds.unique(keys, self.request.needs_positions)
        count = keys.shape[self.dim]
        if self.consecutive:
            return thresholds.consecutive_rows(count, keys.nbytes // (count or 1))
        return thresholds.unique_rows(count)

    def torch_is_exact(self) -> bool:
        keys = self.keys
        if self.dim is None and keys.ndim > 1:
            if not keys.is_contiguous():
                return False
            keys = keys.view(-1)
        return self._suits_torch and torch_finds_exactly(keys, self.consecutive, self.dim)

    def run(self, backend: Backend) -> list[Tensor]:
        """The values, then each other output that is asked for."""
        input, dim, request = self.keys, self.dim, self.request
        # Each view costs microseconds, so the usual shapes make none.
        if dim is None:
            keys = input if input.ndim == 1 else input.reshape(-1)
        else:
            keys = input.movedim(dim, 0) if dim else input
        if not keys.numel():
            runs = no_runs(keys, request)
        elif dim is not None:
            find = backend.consecutive_rows if self.consecutive else backend.unique_rows
            runs = find(normalized(keys.flatten(1) if keys.ndim > 2 else keys), request)
            if keys.ndim > 2:
                runs = runs._replace(values=runs.values.view(-1, *keys.shape[1:]))
        elif self.consecutive:
            runs = backend.find_runs(keys, None, request)
        else:
            runs = backend.unique(keys, request)
        outputs = [output for output in runs if output is not None]
        if dim:
            outputs[0] = _slices_along(outputs[0], dim)
        elif dim is None and request.inverse and keys is not input:
            outputs[1] = outputs[1].view(input.shape)
        return outputs


def _slices_along(values: Tensor, dim: int) -> Tensor:
    """Slices stacked on dimension 0, moved to `dim`, with the strides of torch's on this device."""
    values = values.movedim(0, dim)
    return values if values.is_cpu else values.contiguous()


def _fake(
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
        values, inverse_shape = _slices_along(values, dim), (input.shape[dim],)
    shapes = (inverse_shape, (length,), (length,), ())
    wanted = zip(shapes, (inverse, counts, index, size is not None), strict=True)
    return [values, *(input.new_empty(shape, dtype=torch.int64) for shape, flag in wanted if flag)]


class _NoDerivative(SingleLevelFunction):
    """As in torch, the forward pass works, and asking for a derivative raises."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, run: Callable[[], Any]) -> Any:
        outputs = run()
        ctx.mark_non_differentiable(*outputs[1:])
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError(
            "the derivative for unique is not implemented: pass return_index=True, "
            "and index the input with the result"
        )

    jvp = backward


def _derivative(op: Any, input: Tensor, *options: Any, **named: Any) -> Any:
    run = partial(below_autograd, op, input, *options, **named)
    return list(record(_NoDerivative, run, input)) if is_recorded(input) else run()


def _refuse_vmap(*args: Any, **named: Any) -> Any:
    raise RuntimeError("vmap needs outputs of one shape, so unique needs a size: pass size=")


def _vmap(op: Any, info: Any, dims: Any, input: Tensor, *options: Any, **named: Any) -> Any:
    samples = [op(sample, *options, **named) for sample in input.unbind(dims[0])]
    # Not by torch.stack, which autocast refuses for one of the 16-bit float types.
    outputs = [first.new_empty((len(samples), *first.shape)) for first in samples[0]]
    for number, sample in enumerate(samples):
        for output, part in zip(outputs, sample, strict=True):
            output[number] = part
    return outputs, 0


def _torch_form(
    input: Tensor, consecutive: bool, dim: int | None, inverse: bool, counts: bool, index: bool
) -> Any:
    if index:
        return None
    function = torch.unique_consecutive if consecutive else torch.unique
    outputs = function(input, return_inverse=inverse, return_counts=counts, dim=dim)
    return list(outputs) if inverse or counts else [outputs]


_ARGUMENTS = "Tensor input, bool consecutive, int? dim, bool inverse, bool counts, bool index"
_define = partial(Operator, call=Unique, fake=_fake, derivative=_derivative, check=_check_sizes)
UNIQUE = _define(
    f"unique({_ARGUMENTS}) -> Tensor[]",
    vmap=_refuse_vmap,
    torch_form=_torch_form,
    tags=(torch.Tag.dynamic_output_shape, torch.Tag.cudagraph_unsafe),
)
UNIQUE_SIZED = _define(
    f"unique_sized({_ARGUMENTS}, SymInt size, Scalar fill_value) -> Tensor[]", vmap=_vmap
)


def _override(
    consecutive: bool,
    input: Tensor,
    inverse: bool = False,
    counts: bool = False,
    dim: int | None = None,
) -> Any:
    if dim is not None:
        if not -input.ndim <= dim < input.ndim:
            return None
        dim %= input.ndim
        if input.is_cpu:  # torch's kernel returns both unasked, and its compiler expects them.
            inverse = counts = True
    found = overrides.run_unless_torch_would(
        Unique(input, consecutive, dim, inverse, counts, False)
    )
    return found and tuple(
        found.pop(0) if wanted else input.new_empty(0, dtype=torch.int64)
        for wanted in (True, inverse, counts)
    )


def _override_along(
    consecutive: bool, input: Tensor, dim: int, inverse: bool = False, counts: bool = False
) -> Any:
    return _override(consecutive, input, inverse, counts, dim)


overrides.KERNELS |= {
    "_unique": lambda x, _=True, *flags: (found := _override(False, x, *flags)) and found[:2],
    "_unique2": lambda x, _=True, *flags: _override(False, x, *flags),
    "unique_dim": lambda x, dim, _=True, *flags: _override_along(False, x, dim, *flags),
    "unique_consecutive": partial(_override, True),
    "unique_dim_consecutive": partial(_override_along, True),
}
