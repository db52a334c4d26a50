"""The operators under `vmap`. Every output has its batch dimension first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from fastsort.backends.compose.gather import index_rows
from fastsort.ops.library import LIBRARY, OPS


def _batch_first(tensor: Tensor, batch_dim: int | None, batch: int) -> Tensor:
    if batch_dim is None:
        return tensor.expand(batch, *tensor.shape)
    return tensor.movedim(batch_dim, 0)


def _along_dim(
    operator: Any, info: Any, dims: Any, input: Tensor, dim: int, *options: Any, **named: Any
) -> Any:
    input = input.movedim(dims[0], 0)
    if input.ndim > 1:
        return operator(input, dim + 1, *options, **named), 0
    return tree_map(
        lambda output: output.squeeze(1), operator(input.unsqueeze(1), 1, *options, **named)
    ), 0


def _sort_by_key(
    info: Any, dims: Any, keys: Tensor, payloads: Sequence[Tensor], descending: bool, **named: Any
) -> Any:
    batch = info.batch_size
    if dims[0] is None:
        values, order = OPS.sort(keys, 0, descending, torch.int64, **named)
        values = values.expand(batch, *values.shape)
    else:
        values, order = OPS.sort(keys.movedim(dims[0], 0), 1, descending, torch.int64, **named)
    rows = torch.arange(batch, device=keys.device).unsqueeze(1)
    payloads = [_batch_first(each, dim, batch) for each, dim in zip(payloads, dims[1], strict=True)]
    return [values, *(index_rows(payload, rows, order) for payload in payloads)], 0


def _segmented_sort(
    info: Any, dims: Any, keys: Tensor, offsets: Tensor, descending: bool, **named: Any
) -> Any:
    keys = _batch_first(keys, dims[0], info.batch_size)
    offsets = _batch_first(offsets, dims[1], info.batch_size)
    starts = torch.arange(info.batch_size, device=keys.device).unsqueeze(1) * keys.shape[1]
    # Fencing each sample with its true bounds makes bad offsets fall, which the operator checks.
    first, last = offsets[:, :1], offsets[:, -1:]
    fenced = torch.cat(
        (first, torch.zeros_like(starts), offsets, starts * 0 + keys.shape[1], last), 1
    )
    joined = torch.cat((starts.new_zeros(1), (fenced + starts).flatten()))
    values, indices = OPS.segmented_sort(keys.flatten(), joined, descending, **named)
    return (values.view(keys.shape), indices.view(keys.shape) - starts), 0


def _lexsort(
    info: Any, dims: Any, keys: Sequence[Tensor], descending: Sequence[int], **named: Any
) -> Any:
    batch = info.batch_size
    keys = [_batch_first(key, dim, batch) for key, dim in zip(keys, dims[0], strict=True)]
    if keys[0].ndim == 3:
        keys = keys[0].unbind(1)
    length = keys[0].shape[1]
    starts = torch.arange(batch, device=keys[0].device).unsqueeze(1) * length
    flat = [key.flatten() for key in (*keys, starts.expand(batch, length))]
    flags = [*descending] * (len(keys) // len(descending))
    return OPS.lexsort(flat, [*flags, 0], **named).view(batch, length) - starts, 0


def _unique(*args: Any, **named: Any) -> Any:
    raise RuntimeError("vmap needs outputs of one shape, so unique needs a size: pass size=")


def _unique_sized(info: Any, dims: Any, input: Tensor, *options: Any, **named: Any) -> Any:
    samples = [OPS.unique_sized(sample, *options, **named) for sample in input.unbind(dims[0])]
    # Not by torch.stack, which autocast refuses for one of the 16-bit float types.
    outputs = [first.new_empty((len(samples), *first.shape)) for first in samples[0]]
    for number, sample in enumerate(samples):
        for output, part in zip(outputs, sample, strict=True):
            output[number] = part
    return outputs, 0


def register() -> None:
    rules: dict[str, Any] = {
        "sort": partial(_along_dim, OPS.sort),
        "argsort": partial(_along_dim, OPS.argsort),
        "sort_values": partial(_along_dim, OPS.sort_values),
        "sort_by_key": _sort_by_key,
        "segmented_sort": _segmented_sort,
        "lexsort": _lexsort,
        "unique": _unique,
        "unique_sized": _unique_sized,
    }
    for name, rule in rules.items():
        torch.library.register_vmap(f"fastsort::{name}", rule, lib=LIBRARY)
