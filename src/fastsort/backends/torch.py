"""torch's own sort, held to fastsort's order. It serves any device."""

from __future__ import annotations

from functools import cache

import torch
from torch import Tensor

from fastsort.backends.base import Backend, Call, Route, RunRequest, Runs, narrowest_index_dtype
from fastsort.compose.keys import bits_of, order_of
from fastsort.compose.runs import find_runs
from fastsort.compose.segments import check_offsets

_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
_LONGEST_DEVICE_ROW = 2**31 - 1


def torch_sorts_exactly(keys: Tensor) -> bool:
    """Whether stable `torch.sort` gives fastsort's result for such keys, at any length."""
    return keys.dtype not in _WIDE_UNSIGNED and (keys.is_cpu or not keys.is_floating_point())


class TorchBackend(Backend):
    name = "torch"

    def refusal(self, device: torch.device) -> str | None:
        return None

    def describe(self, call: Call) -> Route:
        if call.operation == "unique_consecutive":
            return Route("torch operators", "runs of neighbours need no sort")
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
                torch.gather(bits_of(keys), dim, order, out=bits_of(values))
        elif _torch_can_fill(values, keys.dtype) and _torch_can_fill(indices, torch.int64):
            assert values is not None and indices is not None
            torch.sort(keys, stable=True, dim=dim, descending=descending, out=(values, indices))
            return
        else:
            ordered, order = torch.sort(keys, stable=True, dim=dim, descending=descending)
            if values is not None:
                bits_of(values).copy_(bits_of(ordered))
        if indices is not None:
            indices.copy_(order)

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
        return self.gather((keys,), order)[0], order

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        return find_runs(keys, order, request)


def _torch_can_fill(output: Tensor | None, dtype: torch.dtype) -> bool:
    return output is not None and output.dtype == dtype and output.is_contiguous()


@cache
def torch_backend() -> Backend:
    return TorchBackend()
