"""What `explain` prints for this backend."""

from __future__ import annotations

import torch

from fastsort.backends.base import Call, Route, narrowest_index_dtype
from fastsort.backends.triton import plan

_WORD = torch.uint64


def describe(call: Call, limits: plan.Limits) -> Route:
    """The workspace is given for sorts and segments. The rest leave temporaries to torch."""
    keys = call.keys[0]
    if call.operation == "sort":
        return _sort(call, limits)
    if call.operation == "segmented_sort":
        return _segments(keys.dtype, keys.numel())
    if call.operation == "unique_consecutive":
        return Route("runs", "neighbours need no sort", _run_kernels(call))
    if len(call.keys) > 1 or call.dim is not None:
        route = _rows(plan.plan_rows(1, keys.shape[call.dim or 0], _WORD, limits), _WORD)
        route = route._replace(why=f"the keys are packed into 64-bit words, and {route.why}")
    else:
        route = _rows(plan.plan_rows(1, keys.numel(), keys.dtype, limits), keys.dtype)
    if call.operation == "unique":
        return route._replace(kernels=route.kernels + _run_kernels(call))
    return route


def _sort(call: Call, limits: plan.Limits) -> Route:
    (keys,), dim = call.keys, call.dim or 0
    count, length, width = keys.numel(), keys.shape[dim], keys.element_size()
    chosen = plan.plan_rows(count // length, length, keys.dtype, limits)
    route = _rows(chosen, keys.dtype)
    carried = narrowest_index_dtype(length).itemsize
    moved = width + (0 if call.index_dtype is None else carried)
    if chosen.route == "radix":
        tiles = count // length * -(-length // plan.TILE)
        workspace = tiles * plan.radix_for(keys.dtype) * carried
        if width > 1:
            workspace += count * (moved + (0 if call.values else width))
    else:
        workspace = count * moved * min(2, len(chosen.ways))
    if not keys.movedim(dim, -1).is_contiguous():
        workspace += count * width
        route = route._replace(kernels=("copy into contiguous rows", *route.kernels))
    if not torch.empty_like(keys, device="meta").movedim(dim, -1).is_contiguous():
        index_width = 0 if call.index_dtype is None else call.index_dtype.itemsize
        workspace += count * (width * call.values + index_width)
        route = route._replace(kernels=(*route.kernels, "copy each output into place"))
    return route._replace(workspace_bytes=workspace)


def _rows(chosen: plan.Plan, dtype: torch.dtype) -> Route:
    if chosen.route == "radix":
        return Route(chosen.route, chosen.why, _radix_kernels(dtype))
    merges = (
        f"merge_runs: {ways} ways, {plan.SEARCH_BLOCK} keys a program" for ways in chosen.ways
    )
    return Route(chosen.route, chosen.why, (f"sort_rows: {chosen.tile} keys a program", *merges))


def _segments(dtype: torch.dtype, length: int) -> Route:
    windows, carried = -(-length // plan.SHORT_SEGMENT), narrowest_index_dtype(length).itemsize
    kernels: tuple[str, ...] = (
        f"mark_segments: {plan.STREAM_BLOCK} offsets a program",
        f"locate_segments: {plan.SEARCH_BLOCK} windows a program",
    )
    workspace = length + 16 * windows
    if length > plan.SHORT_SEGMENT:
        kernels += _radix_kernels(dtype)
        workspace += windows * plan.radix_for(dtype) * carried
        if dtype.itemsize > 1:
            workspace += length * (dtype.itemsize + carried)
    kernels += (f"sort_short_segments: up to {plan.TILE} keys a program",)
    why = f"the device sends each segment over {plan.SHORT_SEGMENT} keys to the radix sort"
    return Route("segments", why, kernels, workspace)


def _radix_kernels(dtype: torch.dtype) -> tuple[str, ...]:
    tile = f"{plan.TILE} keys a program"
    one_pass = (f"count_digits: {tile}", "scan_counts", f"scatter: {tile}")
    if dtype.itemsize == 1:
        return one_pass
    survey = (f"survey: {plan.STREAM_BLOCK} keys a step", "write_schedule: skips constant digits")
    return survey + one_pass * dtype.itemsize


def _run_kernels(call: Call) -> tuple[str, ...]:
    names = ["count_runs", "write_runs"]
    if call.request.counts or call.request.size is not None:
        names.append("finish_runs")
    return tuple(f"{name}: {plan.STREAM_BLOCK} keys a program" for name in names)
