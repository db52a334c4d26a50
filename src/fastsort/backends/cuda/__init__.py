"""Our own CUDA kernels: on a GPU, or on CPU tensors through the emulator."""

from __future__ import annotations

from functools import cache

from fastsort.backends.cuda.hosts import CudaBackend, EmulatorBackend


@cache
def cuda_backend() -> CudaBackend:
    return CudaBackend()


@cache
def emulator_backend() -> EmulatorBackend:
    return EmulatorBackend()
