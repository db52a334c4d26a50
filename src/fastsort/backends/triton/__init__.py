"""Sorting with Triton kernels, where the CUDA extension cannot run."""
