"""The operators' derivatives.

`torch.library.register_autograd` has no forward mode and fails under `torch.func`. So, like torch's
own operators, these have a kernel at the Autograd key that records one level and dispatches on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from fastsort.backends.compose.gather import index_rows
from fastsort.ops import torch_forms
from fastsort.ops.library import LIBRARY, OPS
from fastsort.untraced import untraced


class Sort(_SingleLevelFunction):
    """Values that are the keys, moved along `dim` as the indices say."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, dim: int, run: Callable[[], Any]) -> Any:
        values, indices = run()
        ctx.dim = dim
        ctx.mark_non_differentiable(indices)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(indices)
        ctx.save_for_forward(indices)
        return values, indices

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        gradient, (indices,) = gradients[0], ctx.saved_tensors
        if gradient is not None:
            gradient = torch.zeros_like(gradient).scatter(ctx.dim, indices.long(), gradient)
        return gradient, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        (indices,) = ctx.saved_tensors
        with forward_ad._set_fwd_grad_enabled(True):  # For an enclosing `jvp`.
            return tangents[0].gather(ctx.dim, indices.long()), None


class Unique(_SingleLevelFunction):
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


@contextmanager
def _outer_levels_recording() -> Iterator[None]:
    """A Function turns autograd off inside itself, but enclosing `torch.func` levels need it."""
    with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
        yield


def _is_recorded(*tensors: Tensor) -> bool:
    backward = torch.is_grad_enabled()
    return any((backward and tensor.requires_grad) or _has_tangent(tensor) for tensor in tensors)


def _has_tangent(tensor: Tensor) -> bool:
    """Asks the tensor: compiled code enters forward mode without telling `forward_ad`."""
    if not (tensor.is_floating_point() or tensor.is_complex()):
        return False
    with torch._C._DisableTorchDispatch():  # Tracers need not see the view that this makes.
        return torch._unpack_dual(tensor, 0)[1] is not None


def _below_autograd(operator: Any, *args: Any, **named: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*args, **named)


def _record(function: Any, run: Callable[[], Any], *args: Any) -> Any:
    with enable_single_level_autograd_function():
        return function.apply(*args, _outer_levels_recording()(run))


def _sort(keys: Tensor, dim: int, *options: Any, **named: Any) -> Any:
    run = partial(_below_autograd, OPS.sort, keys, dim, *options, **named)
    return _record(Sort, run, keys, dim) if _is_recorded(keys) else run()


def _segmented_sort(keys: Tensor, *options: Any, **named: Any) -> Any:
    run = partial(_below_autograd, OPS.segmented_sort, keys, *options, **named)
    return _record(Sort, run, keys, 0) if _is_recorded(keys) else run()


def _sort_values(keys: Tensor, dim: int, descending: bool, **named: Any) -> Any:
    if _is_recorded(keys):
        return OPS.sort(keys, dim, descending, torch.int64, **named)[0]
    return _below_autograd(OPS.sort_values, keys, dim, descending, **named)


def _sort_by_key(keys: Tensor, payloads: Sequence[Tensor], descending: bool, **named: Any) -> Any:
    if _is_recorded(keys, *payloads):
        values, order = OPS.sort(keys, 0, descending, torch.int64, **named)
        return [values, *(index_rows(payload, order) for payload in payloads)]
    return _below_autograd(OPS.sort_by_key, keys, payloads, descending, **named)


def _unique(operator: Any, input: Tensor, *options: Any, **named: Any) -> Any:
    run = partial(_below_autograd, operator, input, *options, **named)
    return list(_record(Unique, run, input)) if _is_recorded(input) else run()


def _unless_exporting(name: str, kernel: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """The ONNX exporter traces an exported program again, which is the chance to lower it."""
    lowers = name in torch_forms.FORMS and torch_forms.is_exporting_onnx()
    result = torch_forms.FORMS[name](*args) if lowers else None
    return kernel(*args, **named) if result is None else result


def register() -> None:
    kernels: dict[str, Callable[..., Any]] = {
        "sort": _sort,
        "argsort": partial(_below_autograd, OPS.argsort),
        "sort_values": _sort_values,
        "sort_by_key": _sort_by_key,
        "segmented_sort": _segmented_sort,
        "lexsort": partial(_below_autograd, OPS.lexsort),
        "unique": partial(_unique, OPS.unique),
        "unique_sized": partial(_unique, OPS.unique_sized),
    }
    for name, kernel in kernels.items():
        LIBRARY.impl(name, untraced(partial(_unless_exporting, name, kernel)), "Autograd")
