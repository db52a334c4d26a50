"""The checks that the public functions share. Errors have torch's types."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastsort.keys import bits_of

KEY_DTYPES = (
    torch.bool,
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
)
_KEY_DTYPES = frozenset(KEY_DTYPES)
_ALIASES = {"axis": "dim", "x": "input", "a": "input", "x1": "input"}


def resolve_aliases(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Accept the NumPy spellings of keywords, as torch's built-in functions do."""
    resolved = {_ALIASES.get(name, name): value for name, value in kwargs.items()}
    if len(resolved) < len(kwargs):
        raise TypeError(f"two of the keywords {', '.join(kwargs)} mean the same: pass only one")
    return resolved


def check_keys(keys: Tensor, name: str = "input") -> None:
    check_tensor(keys, name)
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


def as_dim(dim: int, ndim: int) -> int:
    """`dim` counted from the front. A 0-d tensor counts as 1-D."""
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


def check_index_dtype(index_dtype: torch.dtype, keys: Tensor, dim: int) -> None:
    if index_dtype is torch.int64:
        return
    if index_dtype is not torch.int32:
        raise ValueError(f"index_dtype must be torch.int32 or torch.int64, not {index_dtype!r}")
    if keys.ndim and surely(keys.shape[dim] > 2**31):
        raise ValueError(
            f"index_dtype=torch.int32 cannot index {keys.shape[dim]} keys: use torch.int64"
        )


def check_rows(keys: Tensor, values: Sequence[Tensor]) -> None:
    for position, value in enumerate(values):
        if value.ndim == 0 or surely(value.shape[0] != keys.shape[0]):
            raise ValueError(
                f"values[{position}] must have one row for each of the {keys.shape[0]} keys, "
                f"but has shape {tuple(value.shape)}"
            )


def check_key_counts(
    keys: Sequence[Tensor], descending: Sequence[int], shared: bool = True
) -> None:
    """For lexsort: `keys` is 1-D tensors, or one 2-D tensor whose rows are the keys.

    With `shared`, one flag may stand for all.
    """
    count = keys[0].shape[0] if keys and keys[0].ndim == 2 else len(keys)
    if surely(count == 0):
        raise ValueError("keys must hold at least one key")
    if not (shared and len(descending) == 1) and surely(len(descending) != count):
        raise ValueError(f"descending must be one flag, or {count}, but is {len(descending)} flags")
    for position, key in enumerate(keys[1:], 1):
        if surely(key.shape[0] != keys[0].shape[0]):
            raise ValueError(
                f"keys must have equal lengths, but keys[0] has {keys[0].shape[0]} "
                f"and keys[{position}] has {key.shape[0]}"
            )


def check_offset_count(input: Tensor, offsets: Tensor) -> None:
    count = offsets.shape[0]
    if surely(count < 2) and (surely(count == 0) or surely(input.shape[0] > 0)):
        raise ValueError(
            f"offsets must start at 0 and end at the length of input ({input.shape[0]}), "
            f"but has {count} entries"
        )


def check_unique_sizes(input: Tensor, dim: int | None, size: int | None) -> None:
    if dim is not None and any(surely(n == 0) for axis, n in enumerate(input.shape) if axis != dim):
        raise RuntimeError(
            f"the slices of shape {tuple(input.shape)} along dim {dim} are empty, so unique "
            "cannot be applied: only the dimension that dim selects may have size 0"
        )
    if size is not None and surely(size < 0):
        raise ValueError(f"size must be 0 or more, not {size}")


class FillValueError(ValueError, RuntimeError):
    """A bad value, for which `torch.full` raises RuntimeError."""


def fill_bits(fill_value: float, dtype: torch.dtype) -> int:
    """The bits of `fill_value` as a key, as an unsigned integer."""
    if type(fill_value) is int and fill_value == 0:
        return 0
    if not dtype.is_floating_point:
        limits = None if dtype is torch.bool else torch.iinfo(dtype)
        lowest, highest = (limits.min, limits.max) if limits else (0, 1)
        # As in torch.full, -1 stands for the largest value of an unsigned type.
        if limits and not dtype.is_signed:
            lowest = -highest
        if not lowest <= fill_value <= highest or fill_value != int(fill_value):
            raise FillValueError(f"fill_value must be a value of {dtype}, not {fill_value}")
        return int(fill_value) % (1 << 8 * dtype.itemsize)
    if torch.finfo(dtype).max < abs(fill_value) < math.inf:
        raise FillValueError(f"fill_value {fill_value} would overflow {dtype}: pass inf, or less")
    key = torch.tensor(float(fill_value), dtype=dtype, device="cpu")
    return int(bits_of(key)) % (1 << 8 * dtype.itemsize)
