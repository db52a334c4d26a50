"""The backend's primitives, from tensors to arrays and back."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import NEIGHBOURS, RunRequest, Runs, Sorted
from fastsort.backends.compose.backend import ComposedBackend
from fastsort.backends.compose.select import top_by_chunks, top_from_torch, torch_compares
from fastsort.backends.cpu import counting, plan, rows, runs, select, slices
from fastsort.backends.cpu.arrays import as_array, as_keys, dense, new_tensor, take_rows
from fastsort.backends.cpu.codes import Coder


class NumpyBackend(ComposedBackend):
    name = "numpy"
    thresholds = plan.CpuThresholds()
    on_host = True

    def refusal(self, device: torch.device) -> str | None:
        return None if device.type == "cpu" else "it sorts CPU tensors only: move input there"

    def _note_sort(self, keys: Tensor, indexed: bool, shortcut: str = "") -> int:
        """Returns the most threads that the sort may use."""
        threads = plan.threads_for(keys.numel())
        if self.rehearsal:
            what = "(key, position) words" if indexed else "keys as integers"
            why = "distinct words make any sort stable" if indexed else "no positions are wanted"
            if not plan.has_vector_sort():
                why += "; this NumPy has no vectorised sort for this CPU"
            where = "one thread" if threads == 1 else f"up to {threads} threads"
            self.note(f"numpy.sort of {what}{shortcut}, on {where}", why)
        return threads

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        threads = self._note_sort(keys, indices is not None)
        bits = as_keys(keys).swapaxes(dim, -1)
        value_rows = None if values is None else as_array(values).swapaxes(dim, -1)
        index_rows = None if indices is None else as_array(indices).swapaxes(dim, -1)
        rows.sort_last_axis(bits, Coder(keys.dtype, descending), value_rows, index_rows, threads)

    def sort_segments(self, keys: Tensor, offsets: Tensor, descending: bool) -> Sorted:
        coder, threads = Coder(keys.dtype, descending), self._note_sort(keys, True)
        bits = as_keys(keys)
        values, value_bits = new_tensor(bits.shape, keys.dtype)
        indices, order = new_tensor(bits.shape)
        rows.sort_segments(bits, as_array(offsets), coder, value_bits, order, threads)
        return values, indices

    def gather(self, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
        # NumPy moves short rows twice as fast as torch.
        if any(payload.ndim < 2 or payload.itemsize > 8 for payload in payloads):
            return super().gather(payloads, order)
        outputs = [new_tensor((len(order), *each.shape[1:]), each.dtype) for each in payloads]
        for payload, (_, array) in zip(payloads, outputs, strict=True):
            take_rows(dense(as_array(payload)), as_array(order), array)
        return [tensor for tensor, _ in outputs]

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        self.note(*NEIGHBOURS)
        positions = None if order is None else as_array(order.long())
        return runs.find_runs(dense(as_keys(keys)), keys.dtype, positions, request)

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        dtype = keys.dtype
        if dtype is torch.bool:
            self.note("a count of the true keys", "bools need no sort")
            return counting.count_flags(as_array(keys), request)
        shortcut = "" if dtype.is_floating_point else ", or counting for a narrow range"
        threads = self._note_sort(keys, request.needs_positions, shortcut)
        bits = dense(as_array(keys))
        if not dtype.is_floating_point:
            low, high = counting.bounds(bits, dtype, threads)
            if high - low < plan.counting_bins(len(bits)):
                return counting.count_keys(bits, dtype, low, high, request)
        ascending, order = np.empty_like(bits), None
        if request.needs_positions:
            order = np.empty(len(bits), np.int64)
        rows.sort_last_axis(bits, Coder(dtype), ascending, order, threads)
        return runs.find_runs(ascending, dtype, order, request)

    def unique_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        if not plan.orders_rows_as_strings(len(rows), rows.shape[1], rows.dtype):
            return super().unique_rows(rows, request)
        self.note("leading columns", "few or wide slices are read only as far as tells them apart")
        return slices.unique_rows(dense(as_array(rows)), rows.dtype, request)

    def top(
        self, keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
    ) -> Sorted:
        # torch's minimum of int64 is not vectorised.
        if (descending or keys.dtype is not torch.int64) and (
            width := plan.takes_chunks(keys, dim, k)
        ):
            return top_by_chunks(self, keys, dim, k, descending, index_dtype, width)
        if torch_compares(keys) and plan.torch_selects_sooner(keys, dim, k):
            self.note("torch.topk", "it is quick on such keys, and stable unless some of them tie")
            if found := top_from_torch(keys, dim, k, descending, index_dtype):
                return found
        self.note("numpy.argmin or numpy.partition", "only the best keys are put in order")
        return select.top(keys, dim, k, descending, index_dtype)

    def select(self, keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
        if not isinstance(ranks, int) and ranks.shape[dim] > 2 * plan.MOST_PARTITIONS:
            return super().select(keys, dim, ranks, indexed)
        self.note("numpy.partition of keys as integers", "a few ranks need no positions moved")
        return select.select(keys, dim, ranks, indexed)

    def median(self, keys: Tensor, dim: int, skip_nans: bool, indexed: bool) -> Sorted:
        ordered = torch_compares(keys) and plan.torch_selects_sooner(keys, dim, None)
        nans_matter = keys.is_floating_point() and (skip_nans or not ordered)
        if nans_matter and Coder(keys.dtype).has_nan(as_array(keys)):
            if skip_nans or not keys.amax(dim).isnan().all():
                return super().median(keys, dim, skip_nans, indexed)
        elif not ordered:
            return self.select(keys, dim, (keys.shape[dim] - 1) // 2, indexed)
        self.note("torch.median", "it stops at a row's first NaN, and is quick on ordered rows")
        values, indices = keys.contiguous().median(dim, True)
        return values, indices if indexed else None


NUMPY = NumpyBackend()
