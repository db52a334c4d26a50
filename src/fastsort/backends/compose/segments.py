"""The rules for segment offsets."""

from __future__ import annotations

import torch
from torch import Tensor

_RULE = "offsets must start at 0, never fall, and end at the length of input"


def check_offsets(offsets: Tensor, length: int) -> None:
    """Raise for bad offsets on the CPU. Elsewhere, check them on the device without waiting."""
    valid = (offsets[0] == 0) & (offsets[-1].long() == length) & (offsets[1:] >= offsets[:-1]).all()
    if not offsets.is_cpu:
        torch._assert_async(valid, _RULE)
    elif not valid:
        falls = (offsets[1:] < offsets[:-1]).nonzero()
        found = (
            f"they fall after offsets[{int(falls[0])}]"
            if len(falls)
            else f"they run from {int(offsets[0])} to {int(offsets[-1])}"
        )
        raise ValueError(f"{_RULE} ({length}), but {found}")
