"""Sorting the ragged segments of a vector."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.return_types import sort as SortResult

from fastsort import eager, ops
from fastsort.arguments import (
    as_flag,
    check_keys,
    check_offset_count,
    check_same_device,
    check_tensor,
    check_vector,
)
from fastsort.entry import is_plain, public


def check_segmented_sort(input: Tensor, offsets: Tensor) -> None:
    """Check all but the numbers in `offsets`, which may lie on a GPU."""
    check_keys(input)
    check_vector(input, "input")
    check_tensor(offsets, "offsets")
    check_vector(offsets, "offsets")
    check_same_device(offsets, "offsets", input)
    if offsets.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"offsets must be int32 or int64, not {offsets.dtype}")
    check_offset_count(input, offsets)


@public
def segmented_sort(input: Tensor, offsets: Tensor, descending: bool = False) -> SortResult:
    """Sort each `input[offsets[i]:offsets[i + 1]]`, so that `values == input[indices]`.

    `offsets` is int32 or int64, rises from 0 to `len(input)`, and may repeat.
    """
    check_segmented_sort(input, offsets)
    run = eager.segmented_sort if is_plain(input, offsets) else ops.segmented_sort
    return SortResult(run(input, offsets, as_flag(descending, "descending")))
