"""Tensors seen as NumPy arrays."""

import ctypes
import sys
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastsort.memory import Sizes, contiguous_strides
from fastsort.torch_internals import allocate_on_cpu

Array: TypeAlias = NDArray[Any]

_SIGNED = {width: np.dtype(f"i{width}") for width in (1, 2, 4, 8)}
UNSIGNED = {width: np.dtype(f"u{width}") for width in _SIGNED}
_Memory: Any = ctypes.c_char * sys.maxsize
"""A buffer with no end, so that one ctypes type serves every size."""


def as_array(tensor: Tensor) -> Array:
    """The memory of `tensor` as signed integers of the same width.

    `Tensor.numpy()` would leave the caller's storage unable to resize, for good.
    """
    width, address = tensor.itemsize, tensor.data_ptr()
    if not address:
        return np.empty(tensor.shape, _SIGNED[width])
    memory = _Memory.from_address(address)
    memory.owner = tensor
    if tensor.is_contiguous():
        return np.ndarray(tensor.shape, _SIGNED[width], memory)
    strides = [stride * width for stride in tensor.stride()]
    return np.ndarray(tensor.shape, _SIGNED[width], memory, 0, strides)


def as_keys(keys: Tensor) -> Array:
    """`as_array`, with each True held as 1."""
    bits = as_array(keys)
    return (bits != 0).view(np.int8) if keys.dtype is torch.bool else bits


def dense(array: Array) -> Array:
    """Contiguous and aligned, as `take` would otherwise copy the array again for every piece."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned:
        return array
    if array.ndim == 2 and array.shape[1] <= 8 and len(array) >= 4096:
        # A copy would pay NumPy's cost for each short row.
        return np.stack(list(array.T), 1, np.empty(array.shape, array.dtype))
    return array.copy()


def take_rows(keys: Array, picks: Array, out: Array) -> None:
    # The default mode checks bounds, and for that it writes through a buffer.
    keys.take(picks, 0, out, "wrap")


def lowest(array: Array) -> int:
    """`array.min()`, less a microsecond of Python."""
    return int(np.minimum.reduce(array, None))


def highest(array: Array) -> int:
    return int(np.maximum.reduce(array, None))


def new_tensor(shape: Sizes, dtype: torch.dtype = torch.int64) -> tuple[Tensor, Array]:
    """A contiguous output, and the array through which to write it."""
    tensor = allocate_on_cpu(shape, (1,) if len(shape) == 1 else contiguous_strides(shape), dtype)
    return tensor, as_array(tensor)
