"""Sorting along a dimension."""

from __future__ import annotations

import torch
from torch import Tensor

from fastsort.backends.base import narrowest_index_dtype
from fastsort.backends.triton import plan
from fastsort.backends.triton.kernels.launch import launch
from fastsort.backends.triton.kernels.merge import merge_runs
from fastsort.backends.triton.kernels.tiles import sort_rows
from fastsort.backends.triton.kernels.transpose import transpose
from fastsort.backends.triton.routes.radix import Tiling, radix_sort
from fastsort.keys import bits_of


def sort(
    keys: Tensor,
    dim: int,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
    limits: plan.Limits,
) -> None:
    """`Backend.sort`. The kernels take contiguous rows, so any other layout is staged."""
    if dim != keys.ndim - 1:
        keys = keys.movedim(dim, -1)
        values = None if values is None else values.movedim(dim, -1)
        indices = None if indices is None else indices.movedim(dim, -1)
    if not keys.is_contiguous():
        strided, keys = keys, keys.new_empty(keys.shape)
        _copy(strided, keys, dim)
    row_values, row_indices = _staged(values), _staged(indices)

    length = keys.shape[-1]
    rows = keys.numel() // length
    chosen = plan.plan_rows(rows, length, keys.dtype, limits)
    if chosen.route == "radix":
        tiling = Tiling(rows, -(-length // plan.TILE), length, None)
        radix_sort(keys, tiling, descending, row_values, row_indices, limits)
    else:
        _sort_and_merge(keys, rows, chosen, descending, row_values, row_indices)

    for staged, output in ((row_values, values), (row_indices, indices)):
        if staged is not None and output is not None and staged is not output:
            _copy(staged, output, dim)


def _sort_and_merge(
    keys: Tensor,
    rows: int,
    chosen: plan.Plan,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    length, tile, flip = keys.shape[-1], chosen.tile, -int(descending)

    def targets(merges_left: int) -> tuple[Tensor | None, Tensor | None]:
        if not merges_left:
            return values, indices
        carried = narrowest_index_dtype(length)
        order = None if indices is None else keys.new_empty(keys.shape, dtype=carried)
        return torch.empty_like(keys), order

    levels = max(1, (min(length, tile) - 1).bit_length())
    programs = -(-rows // (tile >> levels)) * -(-length // tile)
    source = targets(len(chosen.ways))
    launch(
        sort_rows, programs, plan.warps_for(tile), plan.registers_for(tile, keys.element_size())
    )(keys, *source, rows, length, levels, flip, tile.bit_length() - 1)
    run = tile
    for done, ways in enumerate(chosen.ways, 1):
        target = targets(len(chosen.ways) - done)
        launch(merge_runs, rows * -(-length // plan.SEARCH_BLOCK), plan.SEARCH_WARPS)(
            *source, *target, length, run, ways, flip, plan.SEARCH_BLOCK
        )
        source, run = target, run * ways


def _staged(output: Tensor | None) -> Tensor | None:
    return output if output is None or output.is_contiguous() else output.new_empty(output.shape)


def _copy(source: Tensor, target: Tensor, dim: int) -> None:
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
    launch(transpose, programs, plan.STREAM_WARPS)(source, target, height, width, side)
