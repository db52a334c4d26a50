"""The checks that the public functions share. Errors have torch's types."""

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastsort.keys import KEY_DTYPES

_KEY_DTYPES = frozenset(KEY_DTYPES)


def check_keys(keys: Tensor, name: str = "input") -> None:
    if type(keys) is not Tensor or keys.layout is not torch.strided or keys.is_nested:
        check_tensor(keys, name)  # Not called for the usual keys, as this is the hot path.
    if keys.dtype not in _KEY_DTYPES:
        raise NotImplementedError(
            f"{name} has dtype {keys.dtype}, which cannot be sorted: convert it to bool, an "
            "integer type, float16, bfloat16, float32 or float64"
        )


def check_tensor(tensor: Tensor, name: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"{name} must be a tensor, not {type(tensor).__name__} (NumPy and CuPy arrays work "
            "too, if all the arguments are of one kind)"
        )
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise NotImplementedError(f"{name} is sparse or nested: convert it to a dense tensor")


def check_vector(tensor: Tensor, name: str) -> None:
    if tensor.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {tuple(tensor.shape)}")


def check_same_device(tensor: Tensor, name: str, keys: Tensor) -> None:
    if tensor.device != keys.device:
        raise RuntimeError(
            f"{name} is on {tensor.device} but the keys are on {keys.device}: move it there"
        )


def as_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    return operator.index(value)


def as_size(value: Any, name: str) -> Any:
    """`as_integer`, but a size that a compiler keeps symbolic stays so."""
    return value if type(value) in (int, torch.SymInt) else as_integer(value, name)


def as_dim(dim: int, ndim: int) -> int:
    """`dim` counted from the front. A 0-d tensor counts as 1-D."""
    if dim is None:
        raise TypeError("dim must be an int, not None: for one row of all keys, pass x.reshape(-1)")
    if type(dim) is not int:
        dim = as_integer(dim, "dim")
    ndim = ndim or 1
    if not -ndim <= dim < ndim:
        raise IndexError(
            f"Dimension out of range (expected dim to be in range of [{-ndim}, {ndim - 1}], "
            f"but got {dim})"
        )
    return dim % ndim


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be a bool, not {type(value).__name__}")
    return bool(value)


def surely(condition: Any, may_guard: bool = False) -> bool:
    """Whether a condition on sizes holds. While tracing, whether it holds for every size.

    A branch on a symbolic size would limit it, or fail if it depends on the data. The operators'
    kernels repeat each check that uses this, on the real sizes. With `may_guard`, the example's
    sizes decide, unless they depend on the data.
    """
    if not torch.compiler.is_compiling() and isinstance(condition, (bool, Tensor)):
        return not isinstance(condition, Tensor) and condition  # torch.jit.trace gives tensors.
    from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

    return (guard_or_false if may_guard else statically_known_true)(condition)
