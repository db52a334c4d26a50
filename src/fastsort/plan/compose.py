"""The thresholds of the compositions that every backend shares."""

from __future__ import annotations

import torch

FEW_KEYS = 16
"""Up to this many keys or columns go to a backend one by one. More are first condensed."""

ALL_PAIRS_ROWS = 128
ALL_PAIRS_BYTES = 1 << 26


def runs_on_host(backend: str, device: torch.device) -> bool:
    """Whether reading a result is free. A simulated GPU takes the routes of a real one."""
    return device.type == "cpu" and backend in ("numpy", "torch")


def compares_all_pairs(rows: int, width: int) -> bool:
    """Whether a GPU should compare each row with every other, spending work to save launches.

    Reasoned, not timed.
    """
    return rows <= ALL_PAIRS_ROWS and rows * rows * width <= ALL_PAIRS_BYTES


def torch_compares_rows_faster(rows: int, row_bytes: int, consecutive: bool) -> bool:
    """Whether torch's own CPU kernel wins. It costs a microsecond or two a row, and little a key.

    Timed on one AVX2 core.
    """
    if consecutive:  # It also compares and copies wide rows on all its threads.
        return rows * (2048 - row_bytes) < 1 << 18
    return rows * (row_bytes + (1 << 16)) < 3 << 20
