"""The launches of a radix sort: a survey of the keys, then count, scan and scatter per digit."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import narrowest_index_dtype
from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.launch import launch
from fastsort.backends.triton.kernels.radix import count_digits, scan_counts, scatter
from fastsort.backends.triton.kernels.schedule import SCHEDULE_WORDS, survey, write_schedule


class Tiling(NamedTuple):
    """Which keys each program takes: tiles of equal rows, or of the long segments in `spans`."""

    rows: int
    row_tiles: int
    length: int
    spans: Tensor | None


def radix_sort(
    keys: Tensor,
    tiling: Tiling,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
    limits: plan.Limits,
) -> None:
    """Sort contiguous `keys` into contiguous outputs."""
    rows, row_tiles, length, spans = tiling
    tiles, flip = rows * row_tiles, -int(descending)
    passes, radix = keys.element_size(), plan.radix_for(keys.dtype)
    carried = narrowest_index_dtype(length)
    counts = keys.new_empty(tiles * radix, dtype=carried)
    scan_tiles, scan_digits = plan.scan_shape(row_tiles, radix, limits)

    # Passes alternate between `home` and `spare`, so that the last one reads from `spare`.
    schedule = home = spare = home_order = spare_order = None
    if passes > 1:
        schedule = _schedule(keys, flip)
        home = torch.empty_like(keys) if values is None else values
        spare = torch.empty_like(keys)
        if indices is not None:
            spare_order = torch.empty_like(keys, dtype=carried)
            home_order = indices.view(-1).view(carried)

    registers = plan.registers_for(plan.TILE, carried.itemsize) if radix > 2 else None
    for step in range(passes):
        which = (schedule, step, flip, spans, length)
        launch(count_digits, tiles)(keys, home, spare, counts, *which, plan.TILE, radix)
        launch(scan_counts, rows * (radix // scan_digits), plan.STREAM_WARPS)(
            counts, schedule, step, spans, length, plan.TILE, radix, scan_tiles, scan_digits
        )
        launch(scatter, tiles, plan.warps_for(plan.TILE), registers)(
            *(keys, home, spare, home_order, spare_order, values, indices, counts),
            *(*which, plan.TILE, radix),
        )


def _schedule(keys: Tensor, flip: int) -> Tensor:
    """Which digits to sort by, in device memory: the host never learns it."""
    count = keys.numel()
    programs = min(plan.SURVEY_PROGRAMS, -(-count // plan.STREAM_BLOCK))
    findings = keys.new_empty(3 * programs, dtype=torch.int64)
    schedule = keys.new_empty(SCHEDULE_WORDS, dtype=torch.int64)
    launch(survey, programs, plan.STREAM_WARPS)(keys, findings, count, flip, plan.STREAM_BLOCK)
    launch(write_schedule, 1)(
        findings, schedule, programs, keys.element_size(), plan.SURVEY_PROGRAMS
    )
    return schedule
