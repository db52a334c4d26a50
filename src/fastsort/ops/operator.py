"""An operator in `torch.ops.fastsort`, and the short path that plain tensors take around it.

Operators take checked arguments, with `dim` counted from the front. Exported programs store their
schemas, so an argument may only ever be added, with a default.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from fastsort.call import Call
from fastsort.dispatch import choose, compiled_choice, use_backend
from fastsort.ops.overrides import call_with_our_kernels, knows_only_torch
from fastsort.torch_internals import below_autograd, is_plain, untraced

Rule = Callable[..., Any]

_LIBRARY: Any = torch.library.Library("fastsort", "DEF")  # type: ignore[no-untyped-call]
_intercepting = ContextVar("fastsort is explaining", default=False)


class _Intercepted(Exception):
    """Carries a call out to `intercept`."""


class Operator:
    """Each rule takes the operator's arguments.

    - `call` builds the `Call`, and `fake` gives the outputs for meta and fake tensors.
    - `check` repeats, on the real sizes, the checks that tracing leaves open.
    - `vmap` takes the operator, torch's `info` and the batch dimensions first, and `derivative` the
      operator. Both pass their keywords on: `backend`, the name that a compiled function chose.
    - `torch_form` makes the call with torch's functions, or returns None if it cannot.

    `torch.library.register_autograd` has no forward mode and fails under `torch.func`. So, as for
    torch's operators, `derivative` is a kernel that records one level and dispatches on.
    """

    def __init__(
        self,
        schema: str,
        call: Callable[..., Call],
        *,
        fake: Rule,
        vmap: Rule,
        derivative: Rule = below_autograd,
        check: Rule = lambda *args: None,
        torch_form: Rule = lambda *args: None,
        tags: Sequence[torch.Tag] = (),
    ) -> None:
        self.call, self.torch_form = call, torch_form

        def kernel(*args: Any, backend: str | None = None) -> Any:
            check(*args)
            with nullcontext() if backend is None else use_backend(backend):
                return serve(call(*map(_detached, args)))

        def autograd_kernel(*args: Any, **named: Any) -> Any:
            # The ONNX exporter traces an exported program again, which is the chance to lower it.
            result = torch_form(*args) if is_exporting_onnx() else None
            return derivative(self.op, *args, **named) if result is None else result

        schema = schema.replace(") ->", ", *, str? backend=None) ->")
        tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides, *tags)
        name = _LIBRARY.define(schema, tags=tags)
        self.op = getattr(torch.ops.fastsort, name)
        _LIBRARY.impl(name, untraced(kernel), "CompositeExplicitAutograd")
        _LIBRARY.impl(name, untraced(autograd_kernel), "Autograd")
        name = f"fastsort::{name}"
        torch.library.register_fake(name, lambda *args, backend=None: fake(*args), lib=_LIBRARY)
        torch.library.register_vmap(name, partial(vmap, self.op), lib=_LIBRARY)

    def run(self, tensors: Sequence[Tensor], args: tuple[Any, ...]) -> Any:
        """`tensors` are those among `args`. Unless they are plain, go through the dispatcher."""
        if is_plain(tensors):
            return serve(self.call(*args))
        if is_intercepting():
            return serve(self.call(*map(_detached, args)))
        if is_exporting_onnx():
            result = self.torch_form(*args)
        elif any(knows_only_torch(tensor) for tensor in tensors):
            result = call_with_our_kernels(self.torch_form, *args)
        else:
            result = None
        if result is not None:
            return result
        backend = compiled_choice()
        return self.op(*args, **({} if backend is None else {"backend": backend}))


def serve(call: Call) -> Any:
    """Run a call whose tensors hold real memory."""
    if _intercepting.get():
        raise _Intercepted(call)
    return call.run(choose(call))


def intercept(enter: Callable[[], object]) -> Call:
    """The call that `enter` builds, which does not run."""
    token = _intercepting.set(True)
    try:
        enter()
    except _Intercepted as stop:
        call: Call = stop.args[0]
        return call
    finally:
        _intercepting.reset(token)
    raise AssertionError("every public function calls an operator")


def is_intercepting() -> bool:
    return not is_dynamo_compiling() and _intercepting.get()


def is_exporting_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def batch_first(tensor: Tensor, batch_dim: int | None, batch: int) -> Tensor:
    """For vmap rules, whose outputs all have the batch dimension first."""
    return (
        tensor.expand(batch, *tensor.shape) if batch_dim is None else tensor.movedim(batch_dim, 0)
    )


def _detached(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_detached(each) for each in argument]
    if isinstance(argument, Tensor) and argument.requires_grad:
        return argument.detach()
    return argument
