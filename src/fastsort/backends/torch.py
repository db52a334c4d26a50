"""torch's own sort, held to fastsort's order. It serves any device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import (
    Backend,
    Call,
    Route,
    RunRequest,
    Runs,
    Sorted,
    narrowest_index_dtype,
)
from fastsort.backends.compose.gather import index_rows
from fastsort.backends.compose.plan import (
    FEWEST_PACKED_POSITIONS,
    TORCH_GRAIN,
    torch_finds_runs_of_rows_faster,
)
from fastsort.backends.compose.runs import find_runs
from fastsort.backends.compose.segments import check_offsets
from fastsort.keys import WIDE_UNSIGNED, bits_of, flushes_denormals, normalized, order_of

_LONGEST_DEVICE_ROW = 2**31 - 1
# Below the Python that torch puts around its unique family, which takes microseconds.
_OPERATORS: Any = torch._C._VariableFunctions


def torch_sorts_exactly(keys: Tensor) -> bool:
    """Whether stable `torch.sort` gives fastsort's result for such keys."""
    if not keys.is_cpu:
        # On a GPU it orders NaNs by their sign, and may order bools by their byte.
        return keys.dtype not in (*WIDE_UNSIGNED, torch.bool) and not keys.is_floating_point()
    if _ties_denormals(keys):
        return False
    # Its radix sort, for long vectors, lacks these types.
    return keys.dtype not in WIDE_UNSIGNED or keys.ndim > 1 or keys.numel() < TORCH_GRAIN


def torch_finds_exactly(keys: Tensor, consecutive: bool, dim: int | None) -> bool:
    """Whether torch's own `unique` or `unique_consecutive` gives fastsort's result for `keys`.

    They are flat, unless `dim` is set.
    """
    if consecutive:
        return keys.is_cpu and not _ties_denormals(keys)
    if dim is not None or not torch_sorts_exactly(keys):
        return False
    if not keys.is_floating_point():
        return keys.is_cpu or keys.numel() <= _LONGEST_DEVICE_ROW
    # Its sort is not stable here, which shows only in NaNs and the signs of zeros.
    negative_zero = -1 << (8 * keys.itemsize - 1)
    return int(bits_of(keys).min()) != negative_zero and not math.isnan(keys.max())


def _ties_denormals(keys: Tensor) -> bool:
    return flushes_denormals() and keys.is_floating_point()


class TorchBackend(Backend):
    name = "torch"

    def refusal(self, device: torch.device) -> str | None:
        return None

    def describe(self, call: Call) -> Route:
        if call.operation == "unique_consecutive":
            return Route("comparison of neighbours", "runs of neighbours need no sort")
        if call.operation == "unique":
            if call.dim is not None:
                return Route("codes for slices", "few or wide slices are compared, others packed")
            keys = call.keys[0]
            if _torch_has_outputs(call.request) and torch_sorts_exactly(keys):
                unless = ", unless there is a -0.0 or a NaN" if keys.is_floating_point() else ""
                return Route(
                    "torch.unique", f"torch's own kernel gives this result exactly{unless}"
                )
            return Route("torch's sort, then runs", "torch.unique alone may give another result")
        if call.operation != "lexsort" and torch_sorts_exactly(call.keys[0]):
            return Route("torch.sort", "torch's stable sort orders these keys as fastsort does")
        return Route("torch.sort on integers", "the keys are first mapped to signed integers")

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        if not keys.is_cpu and keys.shape[dim] > _LONGEST_DEVICE_ROW:
            raise RuntimeError(
                f"torch cannot sort {keys.shape[dim]} keys in one row on {keys.device}, only "
                f"{_LONGEST_DEVICE_ROW}: use fastsort's cuda backend, or move input to the CPU"
            )
        if not torch_sorts_exactly(keys):
            order = torch.sort(order_of(keys), stable=True, dim=dim, descending=descending)[1]
            if values is not None:
                torch.gather(bits_of(normalized(keys)), dim, order, out=bits_of(values))
        elif _torch_can_fill(values, keys.dtype) and _torch_can_fill(indices, torch.int64):
            out = (
                torch.empty_like(keys) if values is None else values,
                torch.empty_like(keys, dtype=torch.int64) if indices is None else indices,
            )
            torch.sort(keys, stable=True, dim=dim, descending=descending, out=out)
            return
        else:
            ordered, order = torch.sort(keys, stable=True, dim=dim, descending=descending)
            if values is not None:
                bits_of(values).copy_(bits_of(ordered))
        if indices is not None:
            indices.copy_(order)

    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        # Allocating here and passing out= would add a tenth to a small sort.
        if index_dtype is not torch.int32 and keys.is_cpu and torch_sorts_exactly(keys):
            return torch.sort(keys, stable=True, dim=dim, descending=descending)
        return super().sort_to_new(keys, dim, descending, values, index_dtype)

    def sort_segments(
        self, keys: Tensor, offsets: Tensor, descending: bool
    ) -> tuple[Tensor, Tensor]:
        length = keys.shape[0]
        if not keys.is_cpu:
            check_offsets(offsets, length)
        order = keys.new_empty(length, dtype=torch.int64)
        self.sort(keys, 0, descending, None, order)
        narrow = narrowest_index_dtype(offsets.shape[0] + 1) == torch.int32
        segments = torch.searchsorted(
            offsets.long().contiguous(),
            torch.arange(length, device=keys.device),
            right=True,
            out_int32=narrow,
        )
        order = order[torch.sort(segments[order], stable=True)[1]]
        return self.gather((normalized(keys),), order)[0], order

    def lexsort(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        if not keys[0].is_cpu or keys[0].numel() >= FEWEST_PACKED_POSITIONS:
            return super().lexsort(keys, descending)
        order: Tensor = self.sort_to_new(keys[0], 0, descending[0], False, torch.int64)[1]
        for key, flag in zip(keys[1:], descending[1:], strict=True):
            order = order[self.sort_to_new(index_rows(key, order), 0, flag, False, torch.int64)[1]]
        return order

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        if request.size is not None or not torch_finds_exactly(keys, True, None):
            return find_runs(keys, order, request)
        runs = _native_consecutive(keys, None, request)
        if order is None:
            return runs
        values, inverse, counts, index, _ = runs
        if inverse is not None:
            inverse = torch.empty_like(inverse).scatter_(0, order.long(), inverse)
        return Runs(values, inverse, counts, None if index is None else order[index].long(), None)

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        if _torch_has_outputs(request) and torch_finds_exactly(keys, False, None):
            values, inverse, counts = torch._unique2(keys, True, request.inverse, request.counts)
            return _native_runs(values, inverse, counts, request)
        # torch makes int64 indices whether they are wanted or not.
        values, order = self.sort_to_new(keys, 0, False, True, torch.int64)
        return self.find_runs(values, order if request.needs_positions else None, request)

    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        count = rows.shape[0]
        exact = request.size is None and torch_finds_exactly(rows, True, 0)
        if exact and torch_finds_runs_of_rows_faster(count, rows.nbytes // count):
            return _native_consecutive(rows, 0, request)
        return super().consecutive_rows(rows, request)


def _native_consecutive(keys: Tensor, dim: int | None, request: RunRequest) -> Runs:
    values, inverse, counts = _OPERATORS.unique_consecutive(
        keys, request.inverse, request.counts or request.index, dim
    )
    index = counts.cumsum(0).sub_(counts) if request.index else None
    return _native_runs(values, inverse, counts, request, index)


def _torch_can_fill(output: Tensor | None, dtype: torch.dtype) -> bool:
    # torch sorts long integer vectors on a CPU by another routine, meant for dense outputs.
    return output is None or (output.dtype is dtype and (output.ndim > 1 or output.is_contiguous()))


def _torch_has_outputs(request: RunRequest) -> bool:
    return not request.index and request.size is None


def _native_runs(
    values: Tensor,
    inverse: Tensor,
    counts: Tensor,
    request: RunRequest,
    index: Tensor | None = None,
) -> Runs:
    return Runs(
        _trimmed(values),
        inverse if request.inverse else None,
        _trimmed(counts) if request.counts else None,
        index,
        None,
    )


def _trimmed(output: Tensor) -> Tensor:
    """torch shrinks its outputs in place, so they keep a storage as large as the input."""
    return output if output.untyped_storage().nbytes() == output.nbytes else output.clone()


@cache
def torch_backend() -> Backend:
    return TorchBackend()
