"""The backend's primitives, from tensors to arrays and back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Backend, Call, Operation, Route, RunRequest, Runs
from fastsort.backends.numpy import rows, runs
from fastsort.backends.numpy.arrays import as_array, dense, new_vector
from fastsort.backends.numpy.codes import Coder
from fastsort.backends.numpy.packing import pack_one_word
from fastsort.backends.numpy.words import extremes, stable_order
from fastsort.plan import cpu


class NumpyBackend(Backend):
    name = "numpy"

    def refusal(self, device: torch.device) -> str | None:
        return None if device.type == "cpu" else "it sorts CPU tensors only: move input there"

    def outruns_torch(
        self,
        operation: Operation,
        keys: Tensor,
        dim: int | None,
        descending: bool = False,
        indexed: bool = True,
    ) -> bool:
        return cpu.numpy_wins(operation, keys, dim, descending, indexed)

    def describe(self, call: Call) -> Route:
        return cpu.route(call)

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        bits, value_rows, index_rows = (
            None if tensor is None else as_array(tensor).swapaxes(dim, -1)
            for tensor in (keys, values, indices)
        )
        assert bits is not None
        coder = Coder(keys.dtype, descending)
        rows.sort_last_axis(bits, coder, value_rows, index_rows, cpu.threads_for(bits.size))

    def sort_segments(
        self, keys: Tensor, offsets: Tensor, descending: bool
    ) -> tuple[Tensor, Tensor]:
        bits = as_array(keys)
        values, indices = new_vector(len(bits), keys.dtype), new_vector(len(bits))
        rows.sort_segments(
            bits,
            as_array(offsets),
            Coder(keys.dtype, descending),
            as_array(values),
            as_array(indices),
            cpu.threads_for(len(bits)),
        )
        return values, indices

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        bits = dense(as_array(keys))
        positions = None if order is None else dense(as_array(order))
        return runs.find_runs(bits, keys.dtype, positions, request, cpu.threads_for(len(bits)))

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        bits, coder = dense(as_array(keys)), Coder(keys.dtype)
        threads = cpu.threads_for(len(bits))
        if not keys.is_floating_point():
            low, high = extremes(runs.as_integers(bits, keys.dtype), threads)
            if high - low < cpu.counting_bins(len(bits)):
                return runs.count_keys(bits, keys.dtype, low, high, request, threads)
        ascending, order = np.empty_like(bits), None
        if request.inverse or request.index:
            order = stable_order(rows.encode(bits, coder, threads), len(bits), threads)
            rows.write_sorted(bits, order, None, ascending, None, threads)
        else:
            rows.sort_last_axis(bits, coder, ascending, None, threads)
        return runs.find_runs(ascending, keys.dtype, order, request, threads)

    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        word = pack_one_word(keys, descending, cpu.threads_for(len(keys[0])))
        return super().pack(keys, descending) if word is None else word
