"""What `explain` prints for this backend."""

from __future__ import annotations

import torch

from fastsort.backends.base import Call, Route
from fastsort.plan import triton as plan

_RUN_KERNELS = tuple(
    f"{name}: {plan.STREAM_BLOCK} keys a program" for name in ("count_runs", "write_runs")
)


def describe(call: Call, limits: plan.Limits) -> Route:
    keys = call.keys[0]
    if call.operation == "unique_consecutive":
        return Route("runs", "neighbours need no sort", _RUN_KERNELS + _finish(call))
    if call.operation == "segmented_sort":
        return _segments(keys.dtype, keys.numel())
    if call.operation == "sort" and call.dim is not None:
        length = keys.shape[call.dim]
        route = _rows(keys.numel() // length, length, keys.dtype, limits)
        if keys.movedim(call.dim, -1).is_contiguous():
            return route
        staged = ("copy into contiguous rows", *route.kernels, "copy each output back")
        return route._replace(kernels=staged)
    if call.operation == "lexsort" or (call.dim is not None and keys.ndim > 1):
        length = keys.shape[-1 if call.dim is None else call.dim]
        route = _rows(1, length, torch.uint64, limits)
        route = route._replace(why=f"the keys are packed into 64-bit words, and {route.why}")
    else:
        route = _rows(1, keys.numel(), keys.dtype, limits)
    if call.operation == "unique":
        return route._replace(kernels=route.kernels + _RUN_KERNELS + _finish(call))
    return route


def _rows(rows: int, length: int, dtype: torch.dtype, limits: plan.Limits) -> Route:
    chosen = plan.plan_rows(rows, length, dtype, limits)
    if chosen.route == "radix":
        return Route(chosen.route, chosen.why, _radix_kernels(dtype))
    merges = (f"merge_runs: {ways} ways, {plan.SEARCH_BLOCK} keys a program" for ways in chosen.ways)
    return Route(chosen.route, chosen.why, (f"sort_rows: {chosen.tile} keys a program", *merges))


def _segments(dtype: torch.dtype, length: int) -> Route:
    kernels = (
        f"mark_segments: {plan.STREAM_BLOCK} offsets a program",
        f"locate_segments: {plan.SEARCH_BLOCK} windows a program",
        *(_radix_kernels(dtype) if length > plan.SHORT_SEGMENT else ()),
        f"sort_short_segments: up to {plan.TILE} keys a program",
    )
    why = f"the device sends each segment over {plan.SHORT_SEGMENT} keys to the radix sort"
    return Route("segments", why, kernels)


def _radix_kernels(dtype: torch.dtype) -> tuple[str, ...]:
    tile = f"{plan.TILE} keys a program"
    one_pass = (f"count_digits: {tile}", "scan_counts", f"scatter: {tile}")
    if dtype.itemsize == 1:
        return one_pass
    survey = (f"survey: {plan.STREAM_BLOCK} keys a step", "write_schedule: skips constant digits")
    return survey + one_pass * dtype.itemsize


def _finish(call: Call) -> tuple[str, ...]:
    needed = call.request.counts or call.request.size is not None
    return (f"finish_runs: {plan.STREAM_BLOCK} runs a program",) if needed else ()
