"""Whether tensors share memory, by their addresses alone, so on any device."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor


def extent(tensor: Tensor) -> int:
    """The bytes from the first that `tensor` holds to the last, gaps included."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def ranges_meet(left: Tensor, right: Tensor) -> bool:
    """Whether the address ranges of two tensors of one shape meet. Interleaved tensors count."""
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
