"""Every private torch name that fastsort uses. Look here first after an upgrade of torch."""

from collections.abc import Callable, Sequence
from typing import Any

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
from torch._C._dynamo import eval_frame, guards
from torch._C._dynamo.eval_frame import get_eval_frame_callback
from torch._functorch.utils import enable_single_level_autograd_function
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.compiler import is_dynamo_compiling
from torch.utils import _python_dispatch

_torch: Any = torch

# What Inductor's compiled code calls. They skip the dispatcher, and so take half the time of
# torch.empty. The second allocates on the current device.
allocate_on_cpu: Callable[..., Tensor] = guards._empty_strided_cpu  # type: ignore[attr-defined]
allocate_on_gpu: Callable[..., Tensor] = guards._empty_strided_cuda  # type: ignore[attr-defined]

# Below the Python that torch puts around its unique family, which takes microseconds.
native_unique = _torch._unique2
native_unique_consecutive = _torch._C._VariableFunctions.unique_consecutive

assert_on_device = _torch._assert_async
assert_while_tracing = _torch._check
has_kernel = _torch._C._dispatch_has_kernel_for_dispatch_key
without_torch_function = _torch._C.DisableTorchFunction
forward_mode_enabled = forward_ad._set_fwd_grad_enabled
SingleLevelFunction = _SingleLevelFunction
TORCH_CLASSES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor, torch._C.TensorBase)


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


def is_traced() -> bool:
    """Whether a compiler, a tracer or a dispatch mode wants to see fastsort's own operators."""
    # The callback is set in the stretches of a compiled function that run eagerly.
    if is_dynamo_compiling() or get_eval_frame_callback() is not None or _is_tracing():
        return True
    return _len_torch_dispatch_stack() > 0 or _python_dispatch._is_in_torch_dispatch_mode


def is_plain(tensors: Sequence[Tensor]) -> bool:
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


def current_stream(device_index: int | None) -> int | None:
    """The handle, or None while another device is current. The public calls take microseconds."""
    if device_index != torch._C._cuda_getDevice():
        return None
    stream: int = _torch._C._cuda_getCurrentRawStream(device_index)
    return stream


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_recorded(tensor: Tensor) -> bool:
    """Whether autograd follows `tensor`, in either mode."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if not (tensor.is_floating_point() or tensor.is_complex()):
        return False
    # Asks the tensor: compiled code enters forward mode without telling `forward_ad`.
    with torch._C._DisableTorchDispatch():  # Tracers need not see the view that this makes.
        return torch._unpack_dual(tensor, 0)[1] is not None


def below_autograd(operator: Any, *args: Any, **named: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*args, **named)


def record(function: Any, run: Callable[[], Any], *args: Any) -> Any:
    """Apply a `SingleLevelFunction`, whose last argument makes its outputs."""

    def run_for_outer_levels() -> Any:
        # A Function turns autograd off inside itself, but enclosing `torch.func` levels need it.
        with torch.enable_grad(), forward_mode_enabled(True):
            return run()

    with enable_single_level_autograd_function():
        return function.apply(*args, run_for_outer_levels)


def call_under_mode(handler: Callable[..., Any], function: Callable[..., Any], *args: Any) -> Any:
    """`handler` sees each operator as `__torch_dispatch__` would, in this thread alone."""
    # Entering a mode by `with` would also set flags that all threads share.
    _torch._C._push_on_torch_dispatch_stack(_Mode(handler))
    try:
        return function(*args)
    finally:
        _torch._C._pop_torch_dispatch_stack(None)


class _Mode(_python_dispatch.TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self, handler: Callable[..., Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handler = handler

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # That would import the compiler, which takes a second.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handler(func, types, args, kwargs or {})


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break an operator runs eagerly, and Dynamo would try to compile its kernel.

    `torch.compiler.disable` prevents that too, but imports the compiler, which takes a second.
    """

    def skipped(*args: Any, **kwargs: Any) -> Any:
        return kernel(*args, **kwargs)

    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(skipped.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return skipped
