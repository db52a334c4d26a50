"""The unique family: count or sort the keys, then write every output from their runs."""

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.cuda.inverse import GroupedInverse, Thinning
from fastsort.backends.cuda.keyed import column_of
from fastsort.backends.cuda.launcher import Launcher, address_of, width_of
from fastsort.backends.cuda.plan.structs import Gate, RunArrays, RunSearch, TallyPlan
from fastsort.backends.cuda.plan.unique import plan_unique, run_search_blocks
from fastsort.backends.cuda.sorting import sort_vector


def unique(launcher: Launcher, keys: Tensor, request: RunRequest) -> Runs:
    """`Backend.unique`. Whether the tally held is settled on the device: the sort is queued too."""
    length = keys.numel()
    plan = plan_unique(launcher.target, keys.dtype, length, request.inverse, request.index)
    tally = gate = None
    if shape := plan.tally:
        launcher.note("tally", "integers of a narrow range are counted, with no sort")
        tally = TallyPlan(column_of(keys), length, shape.entries, request.index, shape.blocks, 0)
        table = launcher.scratch(launcher.target.kernels.tally_bytes(tally), torch.uint8)
        tally = tally._replace(workspace=table.data_ptr())
        launcher.queue.tally(tally)
        if shape.always_holds:
            return find_runs(launcher, keys, None, request, tally)
        gate = Gate(tally.workspace, 1)

    ascending = launcher.scratch(length, keys.dtype)
    order = launcher.scratch(length, plan.order_dtype) if plan.order_dtype else None
    grouped = None
    if order is not None and plan.group_shift:
        thinning = plan.thinning and Thinning(launcher, keys, plan.thinning, gate)
        grouped = GroupedInverse(launcher, order, plan.group_shift, gate, thinning)
    if grouped and grouped.thinning:
        grouped.thinning.sort(ascending, order)
    else:
        sort_vector(launcher, keys, ascending, order, gate=gate)
    return find_runs(launcher, ascending, order, request, tally, grouped)


def find_runs(
    launcher: Launcher,
    keys: Tensor,
    order: Tensor | None,
    request: RunRequest,
    tally: TallyPlan | None = None,
    grouped: GroupedInverse | None = None,
) -> Runs:
    """`Backend.find_runs`, or the same from `tally` where that held."""
    launcher.note("runs", "one kernel counts the runs, and a second writes every output")
    target, length = launcher.target, keys.numel()
    order = None if order is None else order.contiguous()
    blocks = run_search_blocks(target, max(length, tally.entries if tally else 0))
    summaries = launcher.scratch(target.kernels.run_search_bytes(blocks), torch.uint8)
    total = launcher.output((), torch.int64)
    search = RunSearch(
        column_of(keys),
        length,
        grouped.shortened_length if grouped else 0,
        tally,
        blocks,
        summaries.data_ptr(),
        total.data_ptr(),
    )
    launcher.queue.count_runs(search)

    inverse = launcher.output(length, torch.int64) if request.inverse else None
    run_numbers = launcher.scratch(length, torch.int32) if grouped else None
    size = request.size if request.size is not None else launcher.read(total.view(1), [length])[0]
    values = launcher.output(size, keys.dtype)
    counts = launcher.output(size, torch.int64) if request.counts else None
    index = launcher.output(size, torch.int64) if request.index else None
    arrays = RunArrays(
        size,
        request.fill,
        values.data_ptr(),
        address_of(counts),
        address_of(index),
        address_of(inverse),
        address_of(order),
        width_of(order),
        address_of(run_numbers),
    )
    launcher.queue.write_runs(search, arrays)
    if grouped and run_numbers is not None and inverse is not None:
        grouped.write(run_numbers, inverse, counts)
    return Runs(values, inverse, counts, index, None if request.size is None else total)
