"""Declaring and launching kernels."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit`, compiled once for all lengths and alignments.

    Annotate each integer argument with its type, or Triton picks one by its value.
    """
    parameters = inspect.signature(function).parameters.values()
    plain = [each.name for each in parameters if "constexpr" not in str(each.annotation)]
    return triton.jit(function, do_not_specialize=plain)


def launch(
    kernel: Any, programs: int, warps: int = 4, registers: int | None = None
) -> Callable[..., object]:
    """The kernel on a 1-D grid, the only kind that holds more than 65,535 programs."""
    # Keys wrap on purpose, even under TRITON_DEBUG. Triton 3.9 warns unless told about fusion.
    options = {"num_warps": warps, "sanitize_overflow": False, "enable_fp_fusion": False}
    if registers is not None and torch.version.hip is None:
        options["maxnreg"] = registers
    return partial(kernel[(programs,)], **options)


@kernel
def _nothing(axis: tl.constexpr) -> None:
    tl.program_id(axis)


def probe() -> None:
    """Raise unless Triton can compile and launch on the current device."""
    launch(_nothing, 1)(0)


INTERPRETED = not isinstance(_nothing, triton.JITFunction)
