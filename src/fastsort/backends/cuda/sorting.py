"""Sorts of rows, of ragged segments and of keys with a payload."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.backends.cuda.launcher import Launcher
from fastsort.backends.cuda.plan.layout import RowLayouts, plan_transpose, row_layouts, single_row
from fastsort.backends.cuda.plan.sort import REASONS, Problem, plan_sort, planned_size
from fastsort.backends.cuda.plan.structs import (
    Gate,
    KeyType,
    Selection,
    SortPlan,
    TransposePlan,
    key_type,
)
from fastsort.backends.cuda.plan.target import Target
from fastsort.keys import narrowest_index_dtype
from fastsort.memory import Sizes, strides_like

_CACHED_PLANS = 4096


class PreparedSort:
    """A plan that the extension has taken in."""

    __slots__ = ("route", "sorter", "why", "workspace_bytes")

    def __init__(self, target: Target, plan: SortPlan) -> None:
        self.route = plan.route.name.lower()
        self.why = REASONS[plan.route]
        self.sorter: Any = target.kernels.Sorter(plan)
        self.workspace_bytes: int = self.sorter.workspace_bytes

    def run(
        self,
        launcher: Launcher,
        rows: int,
        length: int,
        keys: Tensor,
        sorted_keys: Tensor | None,
        sorted_payloads: Tensor | None,
        payloads: int = 0,
        offsets: int = 0,
        gate: Gate | None = None,
        run_hints: int = 0,
    ) -> None:
        launcher.note(self.route, self.why)
        workspace = (
            launcher.scratch(self.workspace_bytes, torch.uint8) if self.workspace_bytes else None
        )
        launcher.queue.sort(
            self.sorter,
            rows,
            length,
            keys.data_ptr(),
            payloads,
            offsets,
            # Three calls of address_of would be a twentieth of a small sort.
            0 if sorted_keys is None else sorted_keys.data_ptr(),
            0 if sorted_payloads is None else sorted_payloads.data_ptr(),
            0 if workspace is None else workspace.data_ptr(),
            gate,
            run_hints,
        )


@lru_cache(_CACHED_PLANS)
def _prepare_vector(
    target: Target, dtype: torch.dtype, descending: bool, length: int, step: int, *details: Any
) -> PreparedSort:
    """`details` are the later fields of `Problem`. A cache hit then builds no struct."""
    problem = Problem(key_type(dtype, descending), single_row(length, step), *details)
    return PreparedSort(target, plan_sort(target, problem))


@dataclass(slots=True)
class _RowSort:
    shape: Sizes
    sink_strides: Sizes
    dim: int
    descending: bool
    sort: PreparedSort | None = None
    """None for strides that the kernels do not address."""
    rows: int = 1
    before: TransposePlan | None = None
    after: TransposePlan | None = None

    def run(
        self,
        launcher: Launcher,
        keys: Tensor,
        values: Tensor | None,
        indices: Tensor | None,
        ranks: int = 0,
    ) -> None:
        if self.sort is None:
            _sort_through_copies(launcher, keys, self.dim, self.descending, values, indices)
        elif self.before or self.after:
            _sort_transposed(launcher, self, self.sort, keys, values, indices, ranks)
        else:
            self.sort.run(
                launcher, self.rows, self.shape[self.dim], keys, values, indices, 0, ranks
            )


@lru_cache(_CACHED_PLANS)
def prepare_rows(
    target: Target,
    dtype: torch.dtype,
    descending: bool,
    shape: Sizes,
    dim: int,
    source_strides: Sizes,
    sink_strides: Sizes | None,
    writes_keys: bool,
    index_dtype: torch.dtype | None,
    selection: Selection | None = None,
) -> _RowSort:
    """Without `sink_strides`, the outputs have the source's."""
    sink_strides = sink_strides or source_strides
    index_bytes = index_dtype.itemsize if index_dtype else 0
    call = (tuple(shape), sink_strides, dim, descending)
    if sink_strides == (1,) and not selection:
        details = (planned_size(shape[0]), source_strides[0], writes_keys, index_bytes)
        return _RowSort(*call, _prepare_vector(target, dtype, descending, *details))
    layouts = row_layouts(shape, dim, source_strides, sink_strides)
    if layouts is None:
        return _RowSort(*call)
    if selection and layouts.rows == 1:  # So that a dense sink is known as such.
        layouts = layouts._replace(sink=layouts.sink._replace(outer_stride=selection.count))
    problem = Problem(
        key_type(dtype, descending), layouts, writes_keys, index_bytes, selection=selection
    )
    plan = plan_sort(target, problem)
    before = after = None
    if plan.source != layouts.source:
        before = plan_transpose(target, layouts._replace(sink=plan.source))
    if plan.sink != layouts.sink:
        after = plan_transpose(
            target, layouts._replace(length=problem.written_length, source=plan.sink)
        )
        if index_bytes:  # The transpose widens them.
            plan = plan._replace(written_payload_bytes=narrowest_index_dtype(plan.length).itemsize)
    return _RowSort(*call, PreparedSort(target, plan), plan.rows, before, after)


def sort_to_new(
    launcher: Launcher,
    keys: Tensor,
    dim: int,
    descending: bool,
    values: bool,
    index_dtype: torch.dtype | None,
) -> Sorted:
    """`Backend.sort_to_new`."""
    dtype, target, allocate = keys.dtype, launcher.target, launcher.allocate
    sink = None if keys.is_contiguous() else strides_like(keys)
    rows = prepare_rows(
        target, dtype, descending, keys.shape, dim, keys.stride(), sink, values, index_dtype
    )
    new_values = allocate(rows.shape, rows.sink_strides, dtype) if values else None
    indices = allocate(rows.shape, rows.sink_strides, index_dtype) if index_dtype else None
    rows.run(launcher, keys, new_values, indices)
    return new_values, indices


def sort_rows(
    launcher: Launcher,
    keys: Tensor,
    dim: int,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    """`Backend.sort`."""
    sink = indices if values is None else values
    assert sink is not None
    strides = sink.stride()
    if indices is not None and indices.stride() != strides:
        _sort_through_copies(launcher, keys, dim, descending, values, indices)
        return
    outputs = (strides, values is not None, None if indices is None else indices.dtype)
    rows = prepare_rows(
        launcher.target, keys.dtype, descending, keys.shape, dim, keys.stride(), *outputs
    )
    rows.run(launcher, keys, values, indices)


def _sort_through_copies(
    launcher: Launcher,
    keys: Tensor,
    dim: int,
    descending: bool,
    values: Tensor | None,
    indices: Tensor | None,
) -> None:
    """Give all three tensors one dense layout, copying those that have another."""
    strides = strides_like(keys)

    def conforming(tensor: Tensor) -> Tensor:
        if tensor.stride() == strides:
            return tensor
        return launcher.scratch(keys.numel(), tensor.dtype).as_strided(keys.shape, strides)

    source = conforming(keys)
    if source is not keys:
        launcher.copy(source, keys)
    sinks = [None if output is None else conforming(output) for output in (values, indices)]
    sort_rows(launcher, source, dim, descending, *sinks)
    for output, sink in zip((values, indices), sinks, strict=True):
        if output is not None and sink is not None and sink is not output:
            launcher.copy(output, sink)


def _sort_transposed(
    launcher: Launcher,
    rows: _RowSort,
    sort: PreparedSort,
    keys: Tensor,
    values: Tensor | None,
    indices: Tensor | None,
    ranks: int,
) -> None:
    launcher.note("transpose", "strided rows go through tiles, so that whole sectors move")

    def transpose(plan: TransposePlan, source: Tensor, sink: Tensor) -> Tensor:
        launcher.queue.transpose(
            plan, source.data_ptr(), source.element_size(), sink.data_ptr(), sink.element_size()
        )
        return sink

    count, length = keys.numel(), rows.shape[rows.dim]
    if rows.before:
        keys = transpose(rows.before, keys, launcher.scratch(count, keys.dtype))
    if not rows.after:
        sort.run(launcher, rows.rows, length, keys, values, indices, 0, ranks)
        return
    count = rows.rows * rows.after.length
    index_dtype = narrowest_index_dtype(length)
    dense_values = None if values is None else launcher.scratch(count, keys.dtype)
    dense_indices = None if indices is None else launcher.scratch(count, index_dtype)
    sort.run(launcher, rows.rows, length, keys, dense_values, dense_indices)
    for source, sink in ((dense_values, values), (dense_indices, indices)):
        if source is not None and sink is not None:
            transpose(rows.after, source, sink)


def sort_vector(
    launcher: Launcher,
    keys: Tensor,
    sorted_keys: Tensor | None,
    sorted_payloads: Tensor | None,
    *,
    payloads: Tensor | None = None,
    descending: bool = False,
    gate: Gate | None = None,
    run_hints: int = 0,
) -> None:
    """Sort 1-D `keys` with contiguous `payloads`, or else positions, into contiguous outputs.

    A payload is one row of `payloads`.
    """
    length = keys.numel()
    _prepare_vector(
        launcher.target,
        keys.dtype,
        descending,
        planned_size(length),
        keys.stride()[0],
        sorted_keys is not None,
        0 if sorted_payloads is None else sorted_payloads.nbytes // length,
        0 if payloads is None else payloads.nbytes // length,
    ).run(
        launcher,
        1,
        length,
        keys,
        sorted_keys,
        sorted_payloads,
        0 if payloads is None else payloads.data_ptr(),
        0,
        gate,
        run_hints,
    )


def sort_segments(
    launcher: Launcher, keys: Tensor, offsets: Tensor, descending: bool
) -> tuple[Tensor, Tensor]:
    """`Backend.sort_segments`."""
    offsets = launcher.contiguous(offsets)
    values = launcher.output(keys.shape, keys.dtype)
    indices = launcher.output(keys.shape, torch.int64)
    segments, length = offsets.numel() - 1, keys.numel()
    _prepare_segments(
        launcher.target,
        key_type(keys.dtype, descending),
        single_row(planned_size(length), keys.stride()[0]),
        planned_size(segments),
        offsets.element_size(),
    ).run(launcher, segments, length, keys, values, indices, offsets=offsets.data_ptr())
    return values, indices


@lru_cache(_CACHED_PLANS)
def _prepare_segments(
    target: Target, key: KeyType, layouts: RowLayouts, segments: int, offset_bytes: int
) -> PreparedSort:
    problem = Problem(key, layouts, True, 8, segments=segments, offset_bytes=offset_bytes)
    return PreparedSort(target, plan_sort(target, problem))
