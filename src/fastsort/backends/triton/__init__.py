"""Sorting with Triton kernels, where the CUDA extension cannot run."""

from fastsort.backends.triton.backend import triton_backend

__all__ = ["triton_backend"]
