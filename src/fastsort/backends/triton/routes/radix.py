"""The launches of a radix sort: count, scan and scatter for each byte of the key."""

import torch
from torch import Tensor

from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.radix import count_digits, scan_counts, scatter
from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.keys import narrowest_index_dtype


def radix_sort(
    launcher: Launcher,
    keys: Tensor,
    rows: int,
    length: int,
    spans: Tensor | None,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    """Sort contiguous rows; or with `spans`, the long segments of `rows` windows."""
    ragged, passes = spans is not None, keys.element_size()
    row_tiles = 1 if ragged else -(-length // plan.TILE)
    # Wider digits cost the network nothing, but would scatter runs shorter than a memory sector.
    radix = 2 if keys.dtype is torch.bool else 256
    carried = narrowest_index_dtype(length)
    counts = launcher.scratch(keys, rows * row_tiles * radix, carried)
    group = plan.group_for(rows, row_tiles, launcher.limits)
    digits = min(radix, plan.scan_digits(rows, ragged))

    # Passes alternate between `home` and `spare`, so that the last one reads from `spare`.
    findings = home = spare = home_order = spare_order = None
    if passes > 1:
        findings = launcher.scratch(keys, 1, torch.int32).zero_()
        home = launcher.scratch(keys, keys.numel()) if values is None else values
        spare = launcher.scratch(keys, keys.numel())
        if indices is not None:
            spare_order = launcher.scratch(keys, keys.numel(), carried)
            home_order = indices.view(-1).view(carried)

    registers = plan.REGISTERS if carried is torch.int32 else plan.MORE_REGISTERS
    tiling, flip = (spans, length, group, plan.TILE, radix), -int(descending)
    for byte in range(passes):
        launcher.launch(count_digits, rows * -(-row_tiles // group))(
            keys, home, spare, counts, findings, byte, flip, *tiling, byte == 0 and passes > 1
        )
        if ragged or group < row_tiles:
            launcher.launch(scan_counts, rows * (radix // digits))(
                keys, counts, findings, byte, *tiling, plan.TILE // digits, digits
            )
        launcher.launch(scatter, rows * row_tiles, plan.warps_for(plan.TILE), registers)(
            *(keys, home, spare, home_order, spare_order, values, indices),
            *(counts, findings, byte, flip, *tiling),
        )
