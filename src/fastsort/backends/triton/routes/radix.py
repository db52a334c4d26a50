"""The launches of a radix sort: a survey of the keys, then count, scan and scatter per digit."""

from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.radix import count_digits, scan_counts, scatter
from fastsort.backends.triton.kernels.schedule import SCHEDULE_WORDS, survey, write_schedule
from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.keys import narrowest_index_dtype


class Tiling(NamedTuple):
    """Which keys each program takes: tiles of equal rows, or of the long segments in `spans`."""

    rows: int
    row_tiles: int
    length: int
    spans: Tensor | None


def radix_sort(
    launcher: Launcher,
    keys: Tensor,
    tiling: Tiling,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    """Sort contiguous `keys` into contiguous outputs."""
    rows, row_tiles, length, spans = tiling
    tiles, flip = rows * row_tiles, -int(descending)
    passes, radix = keys.element_size(), plan.radix_for(keys.dtype)
    carried = narrowest_index_dtype(length)
    counts = launcher.scratch(keys, tiles * radix, carried)
    scan_tiles, scan_digits = plan.scan_shape(row_tiles, radix, launcher.limits)

    # Passes alternate between `home` and `spare`, so that the last one reads from `spare`.
    schedule = home = spare = home_order = spare_order = None
    if passes > 1:
        schedule = _schedule(launcher, keys, flip)
        home = launcher.scratch(keys, keys.numel()) if values is None else values
        spare = launcher.scratch(keys, keys.numel())
        if indices is not None:
            spare_order = launcher.scratch(keys, keys.numel(), carried)
            home_order = indices.view(-1).view(carried)

    registers = plan.registers_for(plan.TILE, carried.itemsize) if radix > 2 else None
    for step in range(passes):
        which = (schedule, step, flip, spans, length)
        launcher.launch(count_digits, tiles)(keys, home, spare, counts, *which, plan.TILE, radix)
        launcher.launch(scan_counts, rows * (radix // scan_digits), plan.STREAM_WARPS)(
            counts, schedule, step, spans, length, plan.TILE, radix, scan_tiles, scan_digits
        )
        launcher.launch(scatter, tiles, plan.warps_for(plan.TILE), registers)(
            *(keys, home, spare, home_order, spare_order, values, indices, counts),
            *(*which, plan.TILE, radix),
        )


def _schedule(launcher: Launcher, keys: Tensor, flip: int) -> Tensor:
    """Which digits to sort by, in device memory: the host never learns it."""
    count = keys.numel()
    programs = min(plan.SURVEY_PROGRAMS, -(-count // plan.STREAM_BLOCK))
    findings = launcher.scratch(keys, 3 * programs, torch.int64)
    schedule = launcher.scratch(keys, SCHEDULE_WORDS, torch.int64)
    launcher.launch(survey, programs, plan.STREAM_WARPS)(
        keys, findings, count, flip, plan.STREAM_BLOCK
    )
    launcher.launch(write_schedule, 1)(
        findings, schedule, programs, keys.element_size(), plan.SURVEY_PROGRAMS
    )
    return schedule
