"""Tensors seen as NumPy arrays."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array: TypeAlias = NDArray[Any]


class _Exported:
    """`Tensor.numpy()` would leave the caller's storage unable to resize, for good."""

    def __init__(self, tensor: Tensor) -> None:
        width = tensor.element_size()
        self.owner = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data_ptr(), False),
            "typestr": f"=i{width}",
            "shape": tuple(tensor.shape),
            "strides": tuple(stride * width for stride in tensor.stride()),
        }


def as_array(tensor: Tensor) -> Array:
    """The memory of `tensor` as signed integers of the same width."""
    if not tensor.numel():
        # Its pointer is null, which older NumPy takes to mean a scalar.
        return np.empty(tuple(tensor.shape), f"i{tensor.element_size()}")
    return np.asarray(_Exported(tensor))


def dense(array: Array) -> Array:
    """Contiguous and aligned, as `take` would otherwise copy the array again for every piece."""
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def new_vector(length: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.empty(length, dtype=dtype, device="cpu")
