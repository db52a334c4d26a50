"""The way into every public function, and the choice between the short path and the operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys, _dispatch_tls_local_include_set
from torch._C._dynamo.eval_frame import get_eval_frame_callback
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from fastsort.arguments import resolve_aliases
from fastsort.interop import call_on_arrays

P = ParamSpec("P")
R = TypeVar("R")


def _key_bits(*names: str) -> int:
    keys = DispatchKeySet(DispatchKey.Undefined)
    for name in names:
        keys = keys.add(getattr(DispatchKey, name))
    return keys.raw_repr()


# Any other dispatch key is something that raw pointers would bypass: lazy negation, a functorch
# transform, a tracer, a dispatch mode, a fake or meta tensor.
_UNUSUAL = ~_key_bits(
    *("CPU", "AutogradCPU", "AutocastCPU", "CUDA", "AutogradCUDA", "AutocastCUDA"),
    *("ADInplaceOrView", "BackendSelect"),
)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Let `function` take NumPy and CuPy arrays, and torch's other spellings of its keywords."""

    @wraps(function)
    def entered(*args: P.args, **kwargs: P.kwargs) -> R:
        keywords = resolve_aliases(kwargs) if kwargs else kwargs
        if args and isinstance(args[0], Tensor):
            return function(*args, **keywords)
        if args and hasattr(type(args[0]), "__torch_function__"):
            return cast(R, _call_tensor_like(entered, args, kwargs))
        return call_on_arrays(function, args, keywords)

    return entered


def _call_tensor_like(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """torch.fx records any function. Other tensor-likes know only torch's own."""
    if hasattr(torch, function.__name__) and not isinstance(args[0], torch.fx.Proxy):
        return getattr(torch, function.__name__)(*args, **kwargs)
    return torch.overrides.handle_torch_function(function, args[:1], *args, **kwargs)


def is_plain(*tensors: Tensor) -> bool:
    """Whether a call on these tensors may skip torch's dispatcher, which costs microseconds."""
    if is_dynamo_compiling() or forward_ad._current_level >= 0:
        return False
    if get_eval_frame_callback() is not None:  # An eager stretch of a compiled function.
        return False
    keys = _dispatch_tls_local_include_set().raw_repr()
    for tensor in tensors:
        if type(tensor) is not Tensor or (tensor.requires_grad and torch.is_grad_enabled()):
            return False
        keys |= _dispatch_keys(tensor).raw_repr()
    return not keys & _UNUSUAL
