"""The way into every public function, and the choice between the short path and the operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys, _dispatch_tls_local_include_set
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
        return call_on_arrays(function, args, keywords)

    return entered


def is_plain(*tensors: Tensor) -> bool:
    """Whether a call on these tensors may skip torch's dispatcher, which costs microseconds."""
    if is_dynamo_compiling() or forward_ad._current_level >= 0:
        return False
    keys = _dispatch_tls_local_include_set().raw_repr()
    for tensor in tensors:
        if type(tensor) is not Tensor or (tensor.requires_grad and torch.is_grad_enabled()):
            return False
        keys |= _dispatch_keys(tensor).raw_repr()
    return not keys & _UNUSUAL
