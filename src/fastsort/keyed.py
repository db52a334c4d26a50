"""Sorting by keys that stand beside the data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from fastsort import eager, ops
from fastsort.arguments import (
    as_flag,
    check_key_counts,
    check_keys,
    check_rows,
    check_same_device,
    check_tensor,
    check_vector,
)
from fastsort.entry import is_plain, public


def check_sort_by_key(keys: Tensor, values: Sequence[Tensor]) -> None:
    check_keys(keys, "keys")
    check_vector(keys, "keys")
    for position, value in enumerate(values):
        name = f"values[{position}]"
        check_tensor(value, name)
        check_same_device(value, name, keys)
        if value.is_quantized:
            raise NotImplementedError(f"{name} is quantized: pass its int_repr() instead")
    check_rows(keys, values)


@public
def sort_by_key(keys: Tensor, *values: Tensor, descending: bool = False) -> tuple[Tensor, ...]:
    """The 1-D `keys` sorted, then each of `values` with its rows in that order.

    Each value has any dtype, and shape `(len(keys), ...)`.
    """
    check_sort_by_key(keys, values)
    run = eager.sort_by_key if is_plain(keys, *values) else ops.sort_by_key
    return tuple(run(keys, values, as_flag(descending, "descending")))


def check_lexsort(
    keys: Tensor | Sequence[Tensor], descending: bool | Sequence[bool]
) -> tuple[list[Tensor], list[bool]]:
    """Check the arguments. Return the tensors, detached, and one flag for all keys or for each."""
    if isinstance(keys, Tensor):
        check_keys(keys, "keys")
        if keys.ndim != 2:
            raise ValueError(
                f"keys must be a 2-D tensor or a sequence of 1-D tensors, but is {keys.ndim}-D"
            )
        tensors = [keys]
    elif isinstance(keys, (list, tuple, Sequence)):
        tensors = list(keys)
        for position, key in enumerate(tensors):
            name = f"keys[{position}]"
            check_keys(key, name)
            check_vector(key, name)
            check_same_device(key, name, tensors[0])
    else:
        raise TypeError(f"keys must be a tensor or a sequence of them, not {type(keys).__name__}")
    if isinstance(descending, (np.ndarray, Tensor)):
        descending = descending.tolist()
    given = descending if isinstance(descending, Sequence) else [descending]
    flags = [as_flag(flag, "descending") for flag in given]
    check_key_counts(tensors, flags, shared=given is not descending)
    return [key.detach() if key.requires_grad else key for key in tensors], flags


@public
def lexsort(keys: Tensor | Sequence[Tensor], descending: bool | Sequence[bool] = False) -> Tensor:
    """The stable permutation that orders by the last key first, as `numpy.lexsort`.

    `keys` is a sequence of 1-D tensors of any dtypes, or a 2-D tensor with one key in each row.
    `descending` is one flag, or one for each key.
    """
    tensors, flags = check_lexsort(keys, descending)
    run = eager.lexsort if is_plain(*tensors) else ops.lexsort
    return run(tensors, flags)
