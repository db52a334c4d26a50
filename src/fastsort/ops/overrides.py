"""torch's own operators, served by fastsort: under the patch, and beneath a tensor subclass."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastsort import dispatch
from fastsort.backends.torch import TORCH
from fastsort.call import Call
from fastsort.keys import KEY_DTYPES
from fastsort.torch_internals import (
    TORCH_CLASSES,
    call_under_mode,
    is_traced,
    without_torch_function,
)

KERNELS: dict[str, Callable[..., Any]] = {}
"""By the name of an aten operator. One returns None to leave a call, or its error, to torch."""
CALLERS: dict[str, Callable[..., Any]] = {}
"""The same for operators that reach those kernels from C++, where a dispatch mode cannot follow."""
COMPOSITES: dict[str, Callable[..., Any]] = {}
"""The same for operators that have no derivative but that of their parts. One is given only plain
tensors: torch takes any other call apart, and the parts reach the kernels above."""

_HAS_NAMED_TENSORS = hasattr(Tensor, "has_names")


class _Thread(threading.local):
    inside = False
    """While fastsort serves a call, its own uses of torch's sort go to the original kernels."""


_thread = _Thread()


def serve(
    kernel: Callable[..., Any],
    original: Callable[..., Any],
    tell: Callable[[Tensor, bool, str], None] | None,
    input: Tensor,
    /,
    *args: Any,
    **named: Any,
) -> Any:
    """`tell` learns whether the call was served, and why."""
    if _thread.inside:
        return original(input, *args, **named)
    if "stable" in named:  # The order of ties must not depend on who serves the call.
        named["stable"] = True
    try:
        _thread.inside = True
        result = dispatch.latest.backend = None
        with without_torch_function():
            keys = input.detach() if input.requires_grad else input
            if not (refusal := _refusal(keys)):
                result = kernel(keys, *args, **named)
            if tell:
                tell(keys, result is not None, refusal or _why(keys.device, result is not None))
        return original(input, *args, **named) if result is None else result
    finally:
        _thread.inside = False


def is_inside() -> bool:
    return _thread.inside


def _refusal(input: Tensor) -> str | None:
    if input.dtype not in KEY_DTYPES:
        return "fastsort does not sort this dtype"
    if _HAS_NAMED_TENSORS and input.has_names():  # type: ignore[attr-defined]
        return "the tensor has named dimensions"
    return None if input.numel() > 1 else "there are fewer than two keys"


def _why(device: torch.device, served: bool) -> str:
    if (backend := dispatch.latest.backend) is None:
        return "an argument is wrong, and torch reports it"
    reason = dispatch.reason_for(backend, device)
    return f"{backend.name} backend, as {reason}" if served else reason


def suit(out: tuple[Tensor, Tensor], keys: Tensor) -> bool:
    """Whether torch would take these for the values and indices."""
    wanted = [(keys.dtype, keys.device), (torch.int64, keys.device)]
    return [(each.dtype, each.device) for each in out] == wanted


def run_unless_torch_would(call: Call) -> Any:
    """None where the call would only reach the kernel that it overrides."""
    backend = dispatch.choose(call)
    return None if backend is TORCH and call.torch_is_exact() else call.run(backend)


def knows_only_torch(tensor: Tensor) -> bool:
    """Whether its class intercepts operators, as DTensor does, and so cannot know fastsort's."""
    kind = type(tensor)
    if kind in TORCH_CLASSES:
        return False
    # A compiler would take torch's own kernels, so there a class that has memory gets our operator.
    hooks = ["__torch_dispatch__", *([] if is_traced() else ["__torch_function__"])]
    bases = [base for base in kind.__mro__ if base not in TORCH_CLASSES]
    return any(hook in base.__dict__ for base in bases for hook in hooks)


def call_with_our_kernels(function: Callable[..., Any], *args: Any) -> Any:
    """Call torch's functions, and serve what reaches a kernel, as a patch for this thread would."""
    return function(*args) if is_traced() else call_under_mode(_our_kernels, function, *args)


def _our_kernels(operator: Any, types: Any, args: Any, named: Any) -> Any:
    if any(kind not in TORCH_CLASSES for kind in types):
        return NotImplemented  # The subclass first, with this mode still in force beneath it.
    name = operator.name().removeprefix("aten::")
    kernel = KERNELS.get(name) or CALLERS.get(name)
    if kernel is None or types or not (args[0].is_cpu or args[0].is_cuda):
        return operator(*args, **named)
    return serve(kernel, operator, None, *args, **named)
