"""Sorting by several keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Backend, Thresholds
from fastsort.backends.compose.packing import condense, stack_orders
from fastsort.backends.compose.plan import FEW_KEYS
from fastsort.call import Call
from fastsort.keys import order_of
from fastsort.ops import checks
from fastsort.ops.checks import surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator, batch_first


@public
def lexsort(keys: Tensor | Sequence[Tensor], descending: bool | Sequence[bool] = False) -> Tensor:
    """The stable permutation that orders by the last key first, as `numpy.lexsort`.

    `keys` is a sequence of 1-D tensors of any dtypes, or a 2-D tensor with one key in each row.
    `descending` is one flag, or one for each key.
    """
    if isinstance(keys, Tensor):
        checks.check_keys(keys, "keys")
        if keys.ndim != 2:
            raise ValueError(
                f"keys must be a 2-D tensor or a sequence of 1-D tensors, but is {keys.ndim}-D"
            )
        keys = [keys]
    elif isinstance(keys, (list, tuple, Sequence)):
        for position, key in enumerate(keys):
            name = f"keys[{position}]"
            checks.check_keys(key, name)
            checks.check_vector(key, name)
            checks.check_same_device(key, name, keys[0])
    else:
        raise TypeError(f"keys must be a tensor or a sequence of them, not {type(keys).__name__}")
    if isinstance(descending, (np.ndarray, Tensor)):
        descending = descending.tolist()
    given = descending if isinstance(descending, Sequence) else [descending]
    # Integers, as torch.jit.trace cannot record a list of bools.
    flags = [int(checks.as_flag(flag, "descending")) for flag in given]
    _check_counts(keys, flags, shared=given is not descending)
    tensors = [key.detach() if key.requires_grad else key for key in keys]
    order: Tensor = LEXSORT.run(tensors, (tensors, flags))
    return order


def _check_counts(keys: Sequence[Tensor], descending: Sequence[int], shared: bool = True) -> None:
    """With `shared`, one flag may stand for all."""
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


class Lexsort(Call):
    def __init__(self, tensors: list[Tensor], descending: Sequence[int]) -> None:
        """`tensors` is several vectors, or one matrix whose rows are the keys."""
        self.keys, self.tensors = tensors[0], tensors
        count = len(self.keys if self.keys.ndim == 2 else tensors)
        self.descending = [bool(flag) for flag in descending] * (count // len(descending))

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.lexsort(self.keys.shape[-1])

    def run(self, backend: Backend) -> Tensor:
        first, flags = self.keys, self.descending
        if first.shape[-1] < 2:
            return first.new_zeros(first.shape[-1], dtype=torch.int64)
        if len(flags) <= FEW_KEYS:
            return backend.lexsort(first.unbind() if first.ndim == 2 else self.tensors, flags)
        backend.note("condense", "so many keys are first joined into a few by torch operators")
        orders = _orders(first, flags) if first.ndim == 2 else stack_orders(self.tensors, flags)
        words = condense(backend, orders, backend.on_host and first.is_cpu).unbind()
        return backend.lexsort(words, [False] * len(words))


def _orders(matrix: Tensor, descending: Sequence[bool]) -> Tensor:
    if len(set(descending)) == 1:
        return order_of(matrix, descending[0])
    # Row by row, as a mask copied from the host could not be captured in a CUDA graph.
    rows = zip(order_of(matrix), order_of(matrix, True), descending, strict=True)
    return torch.stack([down if flag else up for up, down, flag in rows])


def _vmap(op: Any, info: Any, dims: Any, keys: Any, descending: Sequence[int], **named: Any) -> Any:
    batch = info.batch_size
    keys = [batch_first(key, dim, batch) for key, dim in zip(keys, dims[0], strict=True)]
    if keys[0].ndim == 3:
        keys = keys[0].unbind(1)
    length = keys[0].shape[1]
    starts = torch.arange(batch, device=keys[0].device).unsqueeze(1) * length
    flat = [key.flatten() for key in (*keys, starts.expand(batch, length))]
    flags = [*descending] * (len(keys) // len(descending))
    return op(flat, [*flags, 0], **named).view(batch, length) - starts, 0


LEXSORT = Operator(
    "lexsort(Tensor[] keys, int[] descending) -> Tensor",
    Lexsort,
    fake=lambda keys, descending: keys[0].new_empty(keys[0].shape[-1], dtype=torch.int64),
    vmap=_vmap,
    check=_check_counts,
)
