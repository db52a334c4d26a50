"""The backend's primitives, from tensors to arrays and back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Backend, Call, Route, RunRequest, Runs
from fastsort.backends.cpu import counting, few_rows, packing, plan, rows, runs, slices
from fastsort.backends.cpu.arrays import as_array, as_keys, dense, new_tensor
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.cpu_choice import numpy_wins


class NumpyBackend(Backend):
    name = "numpy"

    def refusal(self, device: torch.device) -> str | None:
        return None if device.type == "cpu" else "it sorts CPU tensors only: move input there"

    outruns_torch = staticmethod(numpy_wins)

    def describe(self, call: Call) -> Route:
        return plan.route(call)

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        bits = as_keys(keys).swapaxes(dim, -1)
        value_rows = None if values is None else as_array(values).swapaxes(dim, -1)
        index_rows = None if indices is None else as_array(indices).swapaxes(dim, -1)
        coder = Coder(keys.dtype, descending)
        rows.sort_last_axis(bits, coder, value_rows, index_rows, plan.threads_for(bits.size))

    def sort_segments(
        self, keys: Tensor, offsets: Tensor, descending: bool
    ) -> tuple[Tensor, Tensor]:
        bits = as_keys(keys)
        values, value_bits = new_tensor(bits.shape, keys.dtype)
        indices, order = new_tensor(bits.shape)
        coder, threads = Coder(keys.dtype, descending), plan.threads_for(len(bits))
        rows.sort_segments(bits, as_array(offsets), coder, value_bits, order, threads)
        return values, indices

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        positions = None if order is None else as_array(order.long())
        return runs.find_runs(dense(as_keys(keys)), keys.dtype, positions, request)

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        bits, dtype = as_array(keys), keys.dtype
        if dtype is torch.bool:
            return counting.count_flags(bits, request)
        bits, coder, threads = dense(bits), Coder(dtype), plan.threads_for(len(bits))
        if not dtype.is_floating_point:
            low, high = counting.bounds(bits, dtype, threads)
            if high - low < plan.counting_bins(len(bits)):
                return counting.count_keys(bits, dtype, low, high, request)
        ascending, order = np.empty_like(bits), None
        if request.needs_positions:
            order = np.empty(len(bits), np.int64)
        rows.sort_last_axis(bits, coder, ascending, order, threads)
        return runs.find_runs(ascending, dtype, order, request)

    def unique_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        count, width = rows.shape
        if count <= plan.FEW_ROWS and request.size is None:
            rows = rows.contiguous()
            if found := few_rows.unique_rows(rows, request):
                return found
        if not plan.orders_rows_as_strings(count, width, rows.dtype):
            return super().unique_rows(rows, request)
        return slices.unique_rows(dense(as_array(rows)), rows.dtype, request)

    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        return slices.consecutive_rows(dense(as_array(rows)), rows.dtype, request)

    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        return packing.pack(keys, descending, plan.threads_for(len(keys[0])))
