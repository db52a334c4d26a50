"""Checked calls on tensors that hold real memory: settle shapes, allocate, call a backend.

The public functions come here directly when they can, and through a registered operator otherwise.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from fastsort.arguments import fill_bits
from fastsort.backends.base import Operation, RunRequest, Sorted, new_outputs
from fastsort.backends.compose.lexsort import condense
from fastsort.backends.compose.packing import stack_orders
from fastsort.backends.compose.plan import FEW_KEYS, runs_on_host
from fastsort.backends.compose.rows import slices_along
from fastsort.backends.compose.runs import no_runs
from fastsort.backends.compose.segments import check_offsets
from fastsort.dispatch import check_device, choose
from fastsort.keys import bits_of, normalized, order_of


def is_trivial_sort(keys: Tensor, dim: int) -> bool:
    return keys.numel() < 2 or (keys.ndim > 1 and keys.shape[dim] == 1)


def sort_into(
    keys: Tensor, dim: int, descending: bool, values: Tensor | None, indices: Tensor | None
) -> None:
    if not is_trivial_sort(keys, dim):
        backend = choose("sort", keys, dim, descending, indices is not None)
        backend.sort(keys, dim, descending, values, indices)
        return
    check_device(keys.device)
    if values is not None:
        bits_of(values).copy_(bits_of(normalized(keys)))
    if indices is not None:
        indices.zero_()


def sort(
    keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype | None, values: bool = True
) -> Sorted:
    if not is_trivial_sort(keys, dim):
        backend = choose("sort", keys, dim, descending, index_dtype is not None)
        return backend.sort_to_new(keys, dim, descending, values, index_dtype)
    outputs = new_outputs(keys, values, index_dtype)
    sort_into(keys, dim, descending, *outputs)
    return outputs


def argsort(keys: Tensor, dim: int, descending: bool, index_dtype: torch.dtype) -> Tensor:
    indices: Tensor = sort(keys, dim, descending, index_dtype, False)[1]
    return indices


def sort_values(keys: Tensor, dim: int, descending: bool) -> Tensor:
    values: Tensor = sort(keys, dim, descending, None)[0]
    return values


def sort_by_key(keys: Tensor, payloads: Sequence[Tensor], descending: bool) -> list[Tensor]:
    if keys.shape[0] < 2:
        check_device(keys.device)
        tensors = (normalized(keys), *payloads)
        return [each.clone(memory_format=torch.contiguous_format) for each in tensors]
    filled = [payload for payload in payloads if payload.numel()]
    if not filled:
        moved = iter((sort_values(keys, 0, descending),))
    else:
        backend = choose("sort_by_key", keys, None, descending)
        results = backend.sort_by_key(keys, filled, descending)
        if len(filled) == len(payloads):
            return list(results)
        moved = iter(results)
    return [next(moved) if t.numel() else t.new_empty(t.shape) for t in (keys, *payloads)]


def segmented_sort(keys: Tensor, offsets: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
    length = keys.shape[0]
    if offsets.is_cpu or length == 0:
        check_offsets(offsets, length)
    if length == 0:
        check_device(keys.device)
        return keys.new_empty(length), keys.new_empty(length, dtype=torch.int64)
    return choose("segmented_sort", keys, None, descending).sort_segments(keys, offsets, descending)


def lexsort(keys: Sequence[Tensor], descending: Sequence[int]) -> Tensor:
    """`keys` is several 1-D tensors, or one 2-D tensor whose rows are the keys.

    `descending` holds one flag for them all, or one for each.
    """
    first = keys[0]
    length = first.shape[-1]
    if length < 2:
        check_device(first.device)
        return first.new_zeros(length, dtype=torch.int64)
    count = first.shape[0] if first.ndim == 2 else len(keys)
    flags = [bool(flag) for flag in descending] * (count // len(descending))
    backend = choose("lexsort", first[0] if first.ndim == 2 else first, None)
    if count > FEW_KEYS:
        orders = _orders(first, flags) if first.ndim == 2 else stack_orders(keys, flags)
        keys = condense(backend, orders, runs_on_host(backend.name, first.device)).unbind()
        flags = [False] * len(keys)
    elif first.ndim == 2:
        keys = first.unbind()
    return backend.lexsort(keys, flags)


def _orders(matrix: Tensor, descending: Sequence[bool]) -> Tensor:
    if len(set(descending)) == 1:
        return order_of(matrix, descending[0])
    # Row by row, as a mask copied from the host could not be captured in a CUDA graph.
    rows = zip(order_of(matrix), order_of(matrix, True), descending, strict=True)
    return torch.stack([down if flag else up for up, down, flag in rows])


def unique(
    input: Tensor,
    consecutive: bool,
    dim: int | None,
    inverse: bool,
    counts: bool,
    index: bool,
    size: int | None = None,
    fill_value: float = 0,
) -> list[Tensor]:
    """The values, then each other output that is asked for."""
    operation: Operation = "unique_consecutive" if consecutive else "unique"
    fill = 0 if size is None else fill_bits(fill_value, input.dtype)
    request = RunRequest(inverse, counts, index, size, fill)
    ndim = input.ndim
    # Each view costs microseconds, so the usual shapes make none.
    if ndim == 1:
        keys, dim = input, None
    elif dim is None:
        keys = input.reshape(-1)
    else:
        keys = input.movedim(dim, 0) if dim else input
    if not keys.numel():
        check_device(keys.device)
        runs = no_runs(keys, request)
    elif dim is None:
        backend = choose(operation, keys, None, False, inverse or index)
        if consecutive:
            runs = backend.find_runs(keys, None, request)
        else:
            runs = backend.unique(keys, request)
    else:
        backend = choose(operation, input, dim)
        find = backend.consecutive_rows if consecutive else backend.unique_rows
        runs = find(normalized(keys if ndim == 2 else keys.flatten(1)), request)
        if ndim > 2:
            runs = runs._replace(values=runs.values.view(-1, *keys.shape[1:]))
    outputs = [output for output in runs if output is not None]
    if dim:
        outputs[0] = slices_along(outputs[0], dim)
    elif dim is None and inverse and keys is not input:
        outputs[1] = outputs[1].view(input.shape)
    return outputs
