"""Tensor subclasses that give torch's functions a meaning of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import TorchDispatchMode

from fastsort import aten
from fastsort.entry import is_traced

_TORCH_CLASSES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor, torch._C.TensorBase)


def knows_only_torch(tensor: Tensor) -> bool:
    """Whether its class intercepts operators, as DTensor does, and so cannot know fastsort's."""
    kind = type(tensor)
    if kind in _TORCH_CLASSES:
        return False
    # A compiler would take torch's own kernels, so there a class that has memory gets our operator.
    hooks = ["__torch_dispatch__", *([] if is_traced() else ["__torch_function__"])]
    bases = [base for base in kind.__mro__ if base not in _TORCH_CLASSES]
    return any(hook in base.__dict__ for base in bases for hook in hooks)


def call_with_our_kernels(function: Callable[..., Any], *args: Any) -> Any:
    """Call torch's functions, and serve what reaches a kernel, as a patch for this thread would."""
    if is_traced():
        return function(*args)
    # `with` would also set flags that all threads share.
    torch._C._push_on_torch_dispatch_stack(_OurKernels())  # type: ignore[no-untyped-call]
    try:
        return function(*args)
    finally:
        torch._C._pop_torch_dispatch_stack(None)


class _OurKernels(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # That would import the compiler, which takes a second.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind not in _TORCH_CLASSES for kind in types):
            return NotImplemented  # The subclass first, with this mode still in force beneath it.
        name = func.name().removeprefix("aten::")
        serve = aten.KERNELS.get(name) or aten.CALLERS.get(name)
        if serve is None or types or not (args[0].is_cpu or args[0].is_cuda):
            return func(*args, **kwargs or {})
        return aten.call(serve, func, *args, **kwargs or {})
