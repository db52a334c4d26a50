"""Kernels written in Python, kept out of `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break an operator runs eagerly, and Dynamo would try to compile its kernel.

    `torch.compiler.disable` prevents that too, but imports the compiler, which takes a second.
    """

    def skipped(*args: Any, **kwargs: Any) -> Any:
        return kernel(*args, **kwargs)

    with_callees = _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP)
    set_code_exec_strategy(skipped.__code__, with_callees)
    return skipped
