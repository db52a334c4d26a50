"""The backend itself. It imports Triton only once it is asked to run."""

from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs, Sorted, new_outputs
from fastsort.backends.compose.backend import ComposedBackend
from fastsort.backends.triton import plan

OLDEST_TRITON = (3, 5)


class TritonBackend(ComposedBackend):
    name = "triton"
    thresholds = plan.TritonThresholds()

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

    def _run(self, route: Any, keys: Tensor, *args: Any) -> Any:
        # Triton launches on the current device. A CPU tensor's number, -1, changes nothing.
        with torch.cuda.device(keys.get_device()):
            return route(self._routes.Launcher(self.limits, self.rehearsal), keys, *args)

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        self._run(self._routes.sort, keys, dim, descending, values, indices)

    def sort_segments(self, keys: Tensor, offsets: Tensor, descending: bool) -> Sorted:
        outputs = new_outputs(keys, True, torch.int64)
        self._run(self._routes.sort_segments, keys, offsets, descending, *outputs)
        return outputs

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        runs: Runs = self._run(self._routes.find_runs, keys, order, request)
        return runs


def _may_pass(error: Exception) -> bool:
    """Triton gives the driver's errors no type of their own, only the driver's text."""
    causes = ("out of memory", "busy or unavailable", "is capturing", "during capture")
    return isinstance(error, MemoryError) or any(cause in str(error) for cause in causes)


TRITON = TritonBackend(plan.Limits())
