"""The unique family: count or sort the keys, then write every output from their runs."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs, narrowest_index_dtype
from fastsort.backends.cuda.keyed import Column, column_of
from fastsort.backends.cuda.launcher import Gate, Launcher, address_of, width_of
from fastsort.backends.cuda.sorting import sort_vector
from fastsort.plan.cuda.unique import inverse_group_shift, plan_tally, run_search_blocks

_SCATTER_TILE = 1024


class TallyPlan(NamedTuple):
    column: Column
    length: int
    entries: int
    first_positions: bool
    blocks: int
    workspace: int


def unique(launcher: Launcher, keys: Tensor, request: RunRequest) -> Runs:
    """`Backend.unique`. Whether the tally held is settled on the device: the sort is queued too."""
    length = keys.numel()
    tally = gate = None
    if shape := plan_tally(launcher.target, keys.dtype, length):
        launcher.note("tally", "integers of a narrow range are counted, with no sort")
        tally = TallyPlan(column_of(keys), length, shape.entries, request.index, shape.blocks, 0)
        table = launcher.scratch(launcher.target.kernels.tally_bytes(tally))
        tally = tally._replace(workspace=table.data_ptr())
        launcher.queue.tally(tally)
        if shape.always_holds:
            return find_runs(launcher, keys, None, request, tally)
        gate = (tally.workspace, 1)

    ascending = launcher.scratch(length, keys.dtype)
    order = None
    if request.inverse or request.index:
        order = launcher.scratch(length, narrowest_index_dtype(length))
    sort_vector(launcher, keys, ascending, order, gate=gate)
    return find_runs(launcher, ascending, order, request, tally, gate)


def find_runs(
    launcher: Launcher,
    keys: Tensor,
    order: Tensor | None,
    request: RunRequest,
    tally: TallyPlan | None = None,
    sorted_gate: Gate = None,
) -> Runs:
    """`Backend.find_runs`, or the same from `tally` where that held."""
    launcher.note("runs", "one kernel counts the runs, and a second writes every output")
    target, length = launcher.target, keys.numel()
    order = None if order is None else order.contiguous()
    blocks = run_search_blocks(target, max(length, tally.entries if tally else 0))
    summaries = launcher.scratch(target.kernels.run_search_bytes(blocks))
    total = launcher.output((), torch.int64)
    search = (column_of(keys), length, tally, blocks, summaries.data_ptr(), total.data_ptr())
    launcher.queue.count_runs(search)

    inverse = launcher.output(length, torch.int64) if request.inverse else None
    shift = inverse_group_shift(target, length) if request.inverse and width_of(order) == 4 else 0
    run_numbers = launcher.scratch(length, torch.int32) if shift else None
    size = request.size if request.size is not None else launcher.read(total.view(1), [length])[0]
    values = launcher.output(size, keys.dtype)
    counts = launcher.output(size, torch.int64) if request.counts else None
    index = launcher.output(size, torch.int64) if request.index else None
    arrays = map(address_of, (values, counts, index, inverse, order))
    launcher.queue.write_runs(
        search, (size, request.fill, *arrays, width_of(order), address_of(run_numbers))
    )
    if order is not None and run_numbers is not None and inverse is not None:
        _scatter_in_groups(launcher, order, run_numbers, inverse, shift, sorted_gate)
    return Runs(values, inverse, counts, index, None if request.size is None else total)


def _scatter_in_groups(
    launcher: Launcher, positions: Tensor, values: Tensor, sink: Tensor, shift: int, gate: Gate
) -> None:
    """`sink[positions] = values`. A random 8-byte write reads and writes a whole sector of device
    memory, which costs more than one pass that brings each sector's writes together in time."""
    launcher.note("grouped inverse", "the inverse's writes are grouped so that they meet in L2")
    length = positions.numel()
    grouped_positions = launcher.scratch(length, torch.uint32)
    grouped_values = launcher.scratch(length, values.dtype)
    sort_vector(
        launcher,
        positions.view(torch.uint32),
        grouped_positions,
        grouped_values,
        payloads=values,
        low_bit=shift,
        gate=gate,
    )
    blocks = launcher.target.streaming_blocks(length, _SCATTER_TILE)
    launcher.queue.scatter(
        grouped_positions.data_ptr(),
        grouped_values.data_ptr(),
        sink.data_ptr(),
        length,
        gate,
        blocks,
    )
