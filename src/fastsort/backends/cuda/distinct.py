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
    tally = None
    if shape := plan.tally:
        launcher.note("tally", "integers of a narrow range are counted, with no sort")
        tally = TallyPlan(column_of(keys), shape.entries, request.index, shape.blocks)
        if shape.always_holds:
            return _write_runs(launcher, _Search(launcher, keys, request, tally), None, request)

    ascending = launcher.scratch(length, keys.dtype)
    order = launcher.scratch(length, plan.order_dtype) if plan.order_dtype else None
    search = _Search(launcher, ascending, request, tally, has_hints=True)
    gate, grouped = search.overflow_gate, None
    if order is not None and plan.windows:
        thinning = plan.thinning and Thinning(launcher, keys, plan.thinning, gate)
        grouped = GroupedInverse(launcher, order, plan.windows, gate, thinning)
    if grouped and grouped.thinning:
        search.plan = search.plan._replace(shortened_length=grouped.thinning.shortened_length)
        grouped.thinning.sort(ascending, order, search.hints)
    else:
        sort_vector(launcher, keys, ascending, order, gate=gate, run_hints=search.hints)
    return _write_runs(launcher, search, order, request, grouped)


def find_runs(launcher: Launcher, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
    """`Backend.find_runs`."""
    order = None if order is None else order.contiguous()
    return _write_runs(launcher, _Search(launcher, keys, request), order, request)


class _Search:
    """A search for runs in `tally` if that holds, or else in `keys`, which may be sorted later."""

    def __init__(
        self,
        launcher: Launcher,
        keys: Tensor,
        request: RunRequest,
        tally: TallyPlan | None = None,
        has_hints: bool = False,
    ) -> None:
        length, kernels = keys.numel(), launcher.target.kernels
        blocks = run_search_blocks(launcher.target, max(length, tally.entries if tally else 0))
        plan = RunSearch(column_of(keys), length, 0, tally, blocks, has_hints, request.counts, 0)
        self.keys = keys
        self.workspace = launcher.scratch(kernels.run_search_bytes(plan) // 8, torch.int64)
        self.plan = plan._replace(workspace=self.workspace.data_ptr())
        self.overflow_gate = tally and Gate(self.plan.workspace + kernels.OVERFLOWED_OFFSET, 1)
        self.hints: int = launcher.queue.begin_run_search(self.plan)


def _write_runs(
    launcher: Launcher,
    search: _Search,
    order: Tensor | None,
    request: RunRequest,
    grouped: GroupedInverse | None = None,
) -> Runs:
    launcher.note("runs", "one kernel counts the runs, and a second writes every output")
    launcher.queue.count_runs(search.plan)
    keys, length = search.keys, search.plan.length
    inverse = launcher.output(length, torch.int64) if request.inverse else None
    if request.size is None:
        size, total = launcher.read(search.workspace[:1], [length])[0], None
    else:
        size, total = request.size, launcher.output((), torch.int64)
    values = launcher.output(size, keys.dtype)
    counts = launcher.output(size, torch.int64) if request.counts else None
    index = launcher.output(size, torch.int64) if request.index else None
    arrays = RunArrays(
        size,
        request.fill,
        address_of(total),
        values.data_ptr(),
        address_of(counts),
        address_of(index),
        address_of(inverse),
        address_of(order),
        width_of(order),
        grouped.marks if grouped else 0,
    )
    launcher.queue.write_runs(search.plan, arrays)
    if grouped and inverse is not None:
        grouped.write(inverse, counts)
    return Runs(values, inverse, counts, index, total)
