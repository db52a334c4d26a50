"""When the numpy backend beats torch on a CPU, and how it divides its work."""

from __future__ import annotations

import torch
from torch import Tensor

from fastsort.backends.base import Call, Operation, Route

PIECE_KEYS = 1 << 15
KEYS_PER_THREAD = 1 << 16
MOST_THREADS = 8
COUNTING_BINS = 1 << 20


def threads_for(keys: int) -> int:
    return max(1, min(torch.get_num_threads(), MOST_THREADS, keys // KEYS_PER_THREAD))


def counting_bins(keys: int) -> int:
    return min(COUNTING_BINS, keys // 2)


def numpy_wins(
    operation: Operation, keys: Tensor, dim: int | None, descending: bool, indexed: bool
) -> bool:
    return keys.numel() >= 2000


def route(call: Call) -> Route:
    return Route("packed words", "NumPy's sort is vectorised")
