"""Memory below torch's dispatcher: new tensors from the caller's allocator, and raw addresses."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo import guards

Sizes = tuple[int, ...]
Allocator = Callable[[Sizes, Sizes, torch.dtype], Tensor]
"""From a shape, dense strides and a dtype to a tensor. A `torch.Size` will not do for the shape."""

# What Inductor's compiled code calls. They skip the dispatcher, and so take half the time of
# torch.empty. The second allocates on the current device.
allocate_on_cpu: Allocator = guards._empty_strided_cpu  # type: ignore[attr-defined]
allocate_on_gpu: Allocator = guards._empty_strided_cuda  # type: ignore[attr-defined]

memory_at: Callable[[int], Any] = (ctypes.c_char * sys.maxsize).from_address
"""A buffer from a host address on. It has no end, so that one ctypes type serves every size."""

_FIRST_ADDRESS = 1  # A buffer may not start at null.
_HOST_MEMORY = memoryview(memory_at(_FIRST_ADDRESS)).cast("B")


class _Caller(threading.local):
    allocator: Allocator | None = None
    """Set while the caller's arrays are another library's."""


caller = _Caller()


@contextmanager
def allocating_with(allocator: Allocator) -> Iterator[None]:
    previous, caller.allocator = caller.allocator, allocator
    try:
        yield
    finally:
        caller.allocator = previous


def bytes_of(tensor: Tensor, count: int) -> memoryview:
    """`count` bytes of a CPU tensor's memory, from its first key on. Keep the tensor alive."""
    start = tensor.data_ptr() - _FIRST_ADDRESS
    return _HOST_MEMORY[start : start + count]


@cache
def integer_format(dtype: torch.dtype) -> Any:
    """The `struct` code that reads a key's bits. Those of floats are signed."""
    code = {1: "b", 2: "h", 4: "i", 8: "q"}[dtype.itemsize]
    return code if dtype.is_signed else code.upper()


@lru_cache(4096)
def contiguous_strides(shape: Sizes) -> Sizes:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def strides_like(tensor: Tensor) -> Sizes:
    """The strides of `torch.empty_like(tensor)`."""
    return torch.empty_like(tensor, device="meta").stride()
