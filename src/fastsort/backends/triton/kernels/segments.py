"""Binning segments by position, with no atomics and no list whose length the host must know.

The keys are cut into windows. A segment longer than a window holds a window's edge, and the radix
kernels find it there. The shorter ones are sorted by the window in which they start.
"""

from __future__ import annotations

import triton.language as tl

from fastsort.backends.triton.kernels.launch import kernel


@kernel
def mark_segments(
    offsets: tl.tensor, marks: tl.tensor, bounds: tl.int64, length: tl.int64, BLOCK: tl.constexpr
) -> None:
    """Clear the mark of each key that starts a segment, and `marks[length]` if offsets are bad."""
    bound = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real = bound < bounds
    offset = tl.load(offsets + bound, real, other=0).to(tl.int64)
    previous = tl.load(offsets + bound - 1, real & (bound > 0), other=0).to(tl.int64)
    bad = (offset < previous) | ((bound == 0) & (offset != 0))
    bad |= (bound == bounds - 1) & (offset != length)
    tl.store(marks + offset, 0, real & (offset >= 0) & (offset < length))
    tl.store(marks + length, 0, tl.max((bad & real).to(tl.int32)) != 0)


@kernel
def locate_segments(
    offsets: tl.tensor,
    marks: tl.tensor,
    spans: tl.tensor,
    bounds: tl.int64,
    length: tl.int64,
    WINDOW: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The start and end of the segment at each window's edge.

    Bad offsets make every span (0, 0), and no later kernel reads the offsets themselves.
    """
    window = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    edge = window * WINDOW
    segment = tl.full((BLOCK,), 0, tl.int64)
    left = bounds.to(tl.int64) - 2
    while left > 0:
        step = (left + 1) // 2
        segment += tl.where(tl.load(offsets + segment + step) <= edge, step, 0)
        left -= step
    real = edge < length
    good = edge < length * tl.load(marks + length)
    tl.store(spans + 2 * window, tl.load(offsets + segment, good, other=0), real)
    tl.store(spans + 2 * window + 1, tl.load(offsets + segment + 1, good, other=0), real)
