"""Everything that is timed: fastsort's backends and their peers."""

from __future__ import annotations

from pathlib import Path

import torch

from fastsort.bench.contenders.arrays import CuPy, NumPy
from fastsort.bench.contenders.base import Contender
from fastsort.bench.contenders.cub import Cub
from fastsort.bench.contenders.fastsort import Fastsort
from fastsort.bench.contenders.torch import Torch
from fastsort.bench.results import FASTSORT, TRITON


def line_up(backend: str, device: torch.device, cub_source: Path) -> list[Contender]:
    """All who might run on `device`. Each says for itself if it cannot."""
    cub = Cub(cub_source, told_range=False)
    return [
        Fastsort(FASTSORT, backend),
        Torch(),
        *([NumPy()] if device.type == "cpu" else []),
        CuPy(),
        cub,
        Cub(cub_source, told_range=True, unbuilt=cub.unbuilt),
        Fastsort(TRITON, "triton"),
    ]
