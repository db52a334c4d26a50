"""The way into every public function, and the choice between the short path and the operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch._C import (
    DispatchKey,
    DispatchKeySet,
    _are_functorch_transforms_active,
    _dispatch_keys,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch._C._dynamo.eval_frame import get_eval_frame_callback
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils import _python_dispatch

from fastsort.arguments import resolve_aliases
from fastsort.arrays import call_on_arrays
from fastsort.backends.cpu.cpu_choice import torch_sorts_faster
from fastsort.backends.torch import torch_sorts_exactly
from fastsort.dispatch import requested_name

P = ParamSpec("P")
R = TypeVar("R")


def _key_bits(*names: str) -> int:
    keys = DispatchKeySet(DispatchKey.Undefined)
    for name in names:
        keys = keys.add(getattr(DispatchKey, name))
    return keys.raw_repr()


# Any other dispatch key is something that raw pointers would bypass: lazy negation, a functorch
# wrapper, a meta tensor, another kind of device.
_UNUSUAL = ~_key_bits(
    *("CPU", "AutogradCPU", "AutocastCPU", "CUDA", "AutogradCUDA", "AutocastCUDA"),
    "ADInplaceOrView",
)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Let `function` take NumPy and CuPy arrays, and torch's other spellings of its keywords."""

    @wraps(function)
    def entered(*args: P.args, **kwargs: P.kwargs) -> R:
        if args and isinstance(args[0], Tensor):
            # The other aliases name the input, which has been given.
            return function(*args, **(resolve_aliases(kwargs) if "axis" in kwargs else kwargs))
        if args and hasattr(type(args[0]), "__torch_function__"):
            return cast(R, _call_tensor_like(entered, args, kwargs))
        return call_on_arrays(function, args, resolve_aliases(kwargs))

    return entered


def _call_tensor_like(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """torch.fx records any function. Other tensor-likes know only torch's own."""
    if hasattr(torch, function.__name__) and not isinstance(args[0], torch.fx.Proxy):
        return getattr(torch, function.__name__)(*args, **kwargs)
    return torch.overrides.handle_torch_function(function, args[:1], *args, **kwargs)


def is_traced() -> bool:
    """Whether a compiler, a tracer or a dispatch mode wants to see fastsort's own operators."""
    # The callback is set in the stretches of a compiled function that run eagerly.
    if is_dynamo_compiling() or get_eval_frame_callback() is not None or _is_tracing():
        return True
    return _len_torch_dispatch_stack() > 0 or _python_dispatch._is_in_torch_dispatch_mode


def is_left_to_torch(keys: Tensor, dim: int, descending: bool, indexed: bool = True) -> bool:
    """Whether `auto` would give this sort of CPU keys to `torch.sort`, whatever they hold.

    That serves gradients and every kind of tensor itself, so the call can skip `is_plain` and the
    backend, which would double a small sort's overhead.
    """
    if type(keys) is not Tensor or is_traced() or requested_name() != "auto":
        return False
    return torch_sorts_faster(keys, dim, descending, indexed) and torch_sorts_exactly(keys)


def is_plain(*tensors: Tensor) -> bool:
    """Whether a call on these tensors may skip torch's dispatcher, which costs microseconds."""
    if is_traced() or _are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return False
    for tensor in tensors:
        if type(tensor) is not Tensor or (tensor.requires_grad and torch.is_grad_enabled()):
            return False
        if _dispatch_keys(tensor).raw_repr() & _UNUSUAL:
            return False
    return True


def has_address(tensor: Tensor) -> bool:
    """Whether `data_ptr` tells where its elements are."""
    return not is_traced() and not _dispatch_keys(tensor).raw_repr() & _UNUSUAL
