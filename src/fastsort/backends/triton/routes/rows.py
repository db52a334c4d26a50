"""Sorting along a dimension."""

from itertools import pairwise

import torch
from torch import Tensor

from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.merge import merge_runs
from fastsort.backends.triton.kernels.tiles import sort_rows
from fastsort.backends.triton.kernels.transpose import transpose
from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.backends.triton.routes.radix import radix_sort
from fastsort.keys import bits_of


def sort(
    launcher: Launcher,
    keys: Tensor,
    dim: int,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    """`Backend.sort`. The kernels take contiguous rows, so any other layout is staged."""
    if dim != keys.ndim - 1:
        keys = keys.movedim(dim, -1)
        values = None if values is None else values.movedim(dim, -1)
        indices = None if indices is None else indices.movedim(dim, -1)
    if not keys.is_contiguous():
        strided, keys = keys, launcher.scratch(keys, keys.numel()).view(keys.shape)
        _copy(launcher, strided, keys, dim)
    row_values, row_indices = _staged(launcher, values), _staged(launcher, indices)

    length = keys.shape[-1]
    rows = keys.numel() // length
    chosen = plan.plan_rows(rows, length, keys.element_size(), launcher.limits)
    launcher.note(chosen.route, chosen.why)
    if chosen.route == "radix":
        radix_sort(launcher, keys, rows, length, None, descending, row_values, row_indices)
    else:
        _sort_and_merge(launcher, keys, rows, chosen.tile, descending, row_values, row_indices)

    for staged, output in ((row_values, values), (row_indices, indices)):
        if staged is not None and output is not None and staged is not output:
            _copy(launcher, staged, output, dim)


def _sort_and_merge(
    launcher: Launcher,
    keys: Tensor,
    rows: int,
    tile: int,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    length, count, flip = keys.shape[-1], keys.numel(), -int(descending)
    runs = [run for level in range(16) if (run := tile * plan.MERGE_WAYS**level) < length]

    def spare() -> tuple[Tensor, Tensor | None]:
        order = None if indices is None else launcher.scratch(keys, count, torch.int32)
        return launcher.scratch(keys, count), order

    spares = [spare() for _ in runs[:2]]
    targets = [*(spares[level % 2] for level in range(len(runs))), (values, indices)]
    levels = max(1, (min(length, tile) - 1).bit_length())
    programs = -(-rows // (tile >> levels)) * -(-length // tile)
    launcher.launch(sort_rows, programs, plan.warps_for(tile), plan.REGISTERS)(
        keys, *targets[0], rows, length, levels, flip, tile.bit_length() - 1
    )
    for run, (source, target) in zip(runs, pairwise(targets), strict=True):
        launcher.launch(
            merge_runs, rows * -(-length // plan.SEARCH_BLOCK), registers=plan.REGISTERS
        )(*source, *target, length, run, flip, plan.MERGE_WAYS, plan.SEARCH_BLOCK)


def _staged(launcher: Launcher, output: Tensor | None) -> Tensor | None:
    if output is None or output.is_contiguous():
        return output
    return launcher.scratch(output, output.numel()).view(output.shape)


def _copy(launcher: Launcher, source: Tensor, target: Tensor, dim: int) -> None:
    """Copy between contiguous rows and a tensor whose dimension `dim` was moved to the end."""
    source, target = bits_of(source), bits_of(target)
    outward = source.is_contiguous()
    original = (target if outward else source).movedim(-1, dim)
    length, inner = original.shape[dim], original.shape[dim + 1 :].numel()
    if not original.is_contiguous() or min(length, inner) < plan.TRANSPOSE_MIN_SIDE:
        target.copy_(source)
        return
    height, width = (inner, length) if outward else (length, inner)
    side = plan.TRANSPOSE_SIDE
    programs = original.shape[:dim].numel() * -(-height // side) * -(-width // side)
    launcher.launch(transpose, programs, plan.STREAM_WARPS)(source, target, height, width, side)
