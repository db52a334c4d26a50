"""From shapes and strides to the two-level row layout that the kernels address."""

from collections.abc import Sequence
from typing import NamedTuple

from fastsort.backends.cuda.plan.structs import Layout, TransposePlan
from fastsort.backends.cuda.plan.target import Target, bits_for

_TRANSPOSE_ROW_BITS = 5


class RowLayouts(NamedTuple):
    rows: int
    length: int
    source: Layout
    sink: Layout


def dense(length: int) -> Layout:
    return Layout(1, length, 0, 1, 0)


def single_row(length: int, step: int) -> RowLayouts:
    return RowLayouts(1, length, Layout(1, length, 0, step, 0), dense(length))


def row_layouts(
    shape: Sequence[int], dim: int, source: Sequence[int], sink: Sequence[int]
) -> RowLayouts | None:
    """The rows along `dim`, in the order of the sink's memory. None if two levels are too few."""
    levels: list[tuple[int, int, int]] = []  # Size and both strides, the innermost first.
    for axis in sorted(range(len(shape)), key=sink.__getitem__):
        if axis == dim or shape[axis] == 1:
            continue
        if levels:
            size, source_stride, sink_stride = levels[-1]
            if (source[axis], sink[axis]) == (size * source_stride, size * sink_stride):
                levels[-1] = (size * shape[axis], source_stride, sink_stride)
                continue
        levels.append((shape[axis], source[axis], sink[axis]))
    if len(levels) > 2:
        return None
    length = shape[dim]
    if not levels:
        levels.append((1, length, length))
    inner, outer = levels[0], levels[-1]

    def layout(side: int, step: int) -> Layout:
        group_bits = bits_for(inner[0]) if 0 < inner[side] < step else 0
        if len(levels) == 1:
            return Layout(1, outer[side], 0, step, group_bits)
        return Layout(inner[0], outer[side], inner[side], step, group_bits)

    rows = inner[0] * outer[0] if len(levels) == 2 else inner[0]
    return RowLayouts(rows, length, layout(1, source[dim]), layout(2, sink[dim]))


def plan_transpose(target: Target, layouts: RowLayouts) -> TransposePlan:
    """A tile takes as many rows as lie together, up to a warp's worth."""
    together = max(layouts.source.group_bits, layouts.sink.group_bits)
    slot_bits = bits_for(target.kernels.ROW_TILE_KEYS)
    width_bits = min(slot_bits - min(together, _TRANSPOSE_ROW_BITS), bits_for(layouts.length))
    return TransposePlan(*layouts, width_bits)
