"""The backend itself. It imports Triton only once it is asked to run."""

from __future__ import annotations

from functools import cache, cached_property
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from fastsort.backends.base import Backend, Call, Operation, Route, RunRequest, Runs
from fastsort.backends.compose.plan import torch_wastes_memory
from fastsort.backends.triton import plan
from fastsort.backends.triton.describe import describe

OLDEST_TRITON = (3, 5)


class TritonBackend(Backend):
    name = "triton"

    def __init__(self, limits: plan.Limits) -> None:
        self.limits = limits

    @cached_property
    def _routes(self) -> ModuleType:
        return import_module("fastsort.backends.triton.routes")

    def refusal(self, device: torch.device) -> str | None:
        try:
            import triton

            version = triton.__version__
        except Exception as error:  # A broken install fails in many ways.
            return f"Triton failed to import ({error}): install the triton that torch asks for"
        if tuple(map(int, version.split(".")[:2])) < OLDEST_TRITON:
            return f"Triton {version} is too old: install the triton that torch 2.9 or later brings"
        try:
            from fastsort.backends.triton.kernels.launch import INTERPRETED, probe

            if device.type == "cpu" and not INTERPRETED:
                return (
                    "it takes CPU tensors only in Triton's interpreter: move them to a GPU, or set "
                    "TRITON_INTERPRET=1 before Triton is imported"
                )
            if device.type not in ("cpu", "cuda"):
                return f"it has no kernels for {device.type} tensors: move them to a CUDA device"
            with torch.cuda.device(device if device.type == "cuda" else -1):
                probe()
        except Exception as error:
            if _may_pass(error):
                raise
            return (
                f"Triton failed to run a kernel ({error}): it needs a C compiler, Python's headers "
                "and a GPU and driver that it supports"
            )
        return None

    def outruns_torch(
        self,
        operation: Operation,
        keys: Tensor,
        dim: int | None,
        descending: bool = False,
        indexed: bool = True,
    ) -> bool:
        dtype, count = keys.dtype, keys.numel()
        if torch_wastes_memory(operation, indexed, count):
            return True
        if operation == "sort" and dim is not None:
            dense = keys.stride(dim) == 1
            return plan.outruns_torch(operation, dtype, count, keys.shape[dim], dense)
        if operation == "unique" and dim is not None:  # It sorts one packed word for each slice.
            dtype, count = torch.uint64, keys.shape[dim]
        return plan.outruns_torch(operation, dtype, count, count, True)

    def describe(self, call: Call) -> Route:
        return describe(call, self.limits)

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        with _on_device_of(keys):
            self._routes.sort(keys, dim, descending, values, indices, self.limits)

    def sort_segments(
        self, keys: Tensor, offsets: Tensor, descending: bool
    ) -> tuple[Tensor, Tensor]:
        values = keys.new_empty(keys.shape)
        indices = keys.new_empty(keys.shape, dtype=torch.int64)
        with _on_device_of(keys):
            self._routes.sort_segments(keys, offsets, descending, values, indices, self.limits)
        return values, indices

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        with _on_device_of(keys):
            runs: Runs = self._routes.find_runs(keys, order, request)
        return runs


def _may_pass(error: Exception) -> bool:
    """Triton gives the driver's errors no type of their own, only the driver's text."""
    causes = ("out of memory", "busy or unavailable", "is capturing", "during capture")
    return isinstance(error, MemoryError) or any(cause in str(error) for cause in causes)


def _on_device_of(keys: Tensor) -> torch.cuda.device:
    """Triton launches on the current device. A CPU tensor's number, -1, changes nothing."""
    return torch.cuda.device(keys.get_device())


@cache
def triton_backend() -> Backend:
    return TritonBackend(plan.Limits())
