"""Sorting values by keys that stand beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import Backend, Thresholds
from fastsort.call import Call
from fastsort.keys import index_rows, normalized
from fastsort.ops import checks
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator, batch_first
from fastsort.ops.sort import SORT
from fastsort.torch_internals import assert_while_tracing, below_autograd, is_recorded


@public
def sort_by_key(keys: Tensor, *values: Tensor, descending: bool = False) -> tuple[Tensor, ...]:
    """The 1-D `keys` sorted, then each of `values` with its rows in that order.

    Each value has any dtype, and shape `(len(keys), ...)`.
    """
    checks.check_keys(keys, "keys")
    checks.check_vector(keys, "keys")
    for position, value in enumerate(values):
        name = f"values[{position}]"
        checks.check_tensor(value, name)
        checks.check_same_device(value, name, keys)
        if value.is_quantized:
            raise NotImplementedError(f"{name} is quantized: pass its int_repr() instead")
    descending = checks.as_flag(descending, "descending")
    _check_rows(keys, values, descending)
    if torch.compiler.is_compiling():  # Derivatives and vmap bypass the kernel that checks this.
        for value in values:
            assert_while_tracing(value.shape[0] == keys.shape[0])
    return tuple(SORT_BY_KEY.run((keys, *values), (keys, list(values), descending)))


def _check_rows(keys: Tensor, values: Sequence[Tensor], descending: bool) -> None:
    for position, value in enumerate(values):
        if value.ndim == 0 or checks.surely(value.shape[0] != keys.shape[0]):
            raise ValueError(
                f"values[{position}] must have one row for each of the {keys.shape[0]} keys, "
                f"but has shape {tuple(value.shape)}"
            )


@dataclass
class SortByKey(Call):
    keys: Tensor
    payloads: list[Tensor]
    descending: bool

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.sort(self.keys, 0, self.descending, any(map(Tensor.numel, self.payloads)))

    def run(self, backend: Backend) -> list[Tensor]:
        keys, payloads = self.keys, self.payloads
        if keys.shape[0] < 2:
            tensors = (normalized(keys), *payloads)
            return [each.clone(memory_format=torch.contiguous_format) for each in tensors]
        if filled := [payload for payload in payloads if payload.numel()]:
            moved = list(backend.sort_by_key(keys, filled, self.descending))
        else:
            moved = [backend.sort_to_new(keys, 0, self.descending, True, None)[0]]
        if len(filled) == len(payloads):
            return moved
        return [moved.pop(0) if t.numel() else t.new_empty(t.shape) for t in (keys, *payloads)]


def _derivative(
    op: Any, keys: Tensor, payloads: list[Tensor], descending: bool, **named: Any
) -> Any:
    if any(map(is_recorded, (keys, *payloads))):
        values, order = SORT.op(keys, 0, descending, torch.int64, **named)
        return [values, *(index_rows(payload, order) for payload in payloads)]
    return below_autograd(op, keys, payloads, descending, **named)


def _vmap(
    op: Any, info: Any, dims: Any, keys: Tensor, payloads: Any, descending: bool, **named: Any
) -> Any:
    batch = info.batch_size
    if dims[0] is None:
        values, order = SORT.op(keys, 0, descending, torch.int64, **named)
        values = values.expand(batch, *values.shape)
    else:
        values, order = SORT.op(keys.movedim(dims[0], 0), 1, descending, torch.int64, **named)
    rows = torch.arange(batch, device=keys.device).unsqueeze(1)
    payloads = [batch_first(each, dim, batch) for each, dim in zip(payloads, dims[1], strict=True)]
    return [values, *(index_rows(payload, rows, order) for payload in payloads)], 0


def _torch_form(keys: Tensor, payloads: list[Tensor], descending: bool) -> list[Tensor]:
    values, order = SORT.torch_form(keys, 0, descending, torch.int64)
    return [values, *(payload.index_select(0, order) for payload in payloads)]


SORT_BY_KEY = Operator(
    "sort_by_key(Tensor keys, Tensor[] values, bool descending) -> Tensor[]",
    SortByKey,
    fake=lambda keys, values, _: [each.new_empty(each.shape) for each in (keys, *values)],
    vmap=_vmap,
    derivative=_derivative,
    check=_check_rows,
    torch_form=_torch_form,
)
