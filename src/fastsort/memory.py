"""Memory below torch's dispatcher: the caller's allocator, strides and overlaps."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

Sizes = tuple[int, ...]
Allocator = Callable[[Sizes, Sizes, torch.dtype], Tensor]
"""From a shape, dense strides and a dtype to a tensor. A `torch.Size` will not do for the shape."""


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


def stand_in(tensor: Tensor) -> Tensor:
    """A meta tensor of the same layout and alignment."""
    start = tensor.storage_offset()
    memory = torch.empty(start + extent(tensor), dtype=tensor.dtype, device="meta")
    return memory.as_strided(tensor.shape, tensor.stride(), start)


def extent(tensor: Tensor) -> int:
    """The bytes from the first that `tensor` holds to the last, gaps included."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def ranges_meet(left: Tensor, right: Tensor) -> bool:
    """Whether the address ranges of two tensors meet. Interleaved tensors count."""
    distance = right.data_ptr() - left.data_ptr()
    return distance < extent(left) if distance >= 0 else -distance < extent(right)


def overlap(left: Tensor, right: Tensor) -> bool:
    """Whether two tensors of one shape have a byte in common."""
    return ranges_meet(left, right) and np.shares_memory(_layout(left), _layout(right))


def overlaps_itself(tensor: Tensor) -> bool:
    """Whether two of its elements are one."""
    if tensor.is_contiguous():
        return False
    # Two such elements first differ on some axis. Moved together, one is at its start.
    rest = _layout(tensor)
    while rest.ndim:
        if np.shares_memory(rest[:1], rest[1:]):
            return True
        rest = rest[0, ...]
    return False


def _layout(tensor: Tensor) -> Any:
    """An array at the tensor's addresses, which may be a GPU's: it must never be read."""
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "typestr": f"|V{tensor.itemsize}",
        "shape": tuple(tensor.shape),
        "strides": tuple(step * tensor.itemsize for step in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
