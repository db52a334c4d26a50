"""Choosing, on the device, which digits a radix sort must visit.

A schedule is int64: a base to subtract from each key's order, the number of passes, then the shift
of each pass's digit.
"""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.kernels.keys import order_of
from fastsort.backends.triton.kernels.launch import kernel

SCHEDULE_WORDS = 2 + 8


@kernel
def survey(
    keys: tl.tensor, findings: tl.tensor, count: tl.int64, flip: tl.int32, BLOCK: tl.constexpr
) -> None:
    """Each program's lowest order, its highest, and a bit for each byte that varies."""
    program = tl.program_id(0)
    first = order_of(tl.load(keys), flip)
    varying = tl.full((BLOCK,), 0, first.dtype)
    lowest = varying + first
    highest = lowest
    start = program.to(tl.int64) * BLOCK
    while start < count:
        last = tl.minimum(count - start, BLOCK).to(tl.int32) - 1
        order = order_of(tl.load(keys + start + tl.minimum(tl.arange(0, BLOCK), last)), flip)
        lowest = tl.minimum(lowest, order)
        highest = tl.maximum(highest, order)
        varying |= order ^ first
        start += tl.num_programs(0) * BLOCK

    byte = tl.arange(0, keys.dtype.element_ty.primitive_bitwidth // 8)
    differs = tl.max(((varying[None, :] >> (8 * byte[:, None])) & 255).to(tl.int32), 1)
    tl.store(findings + 3 * program, tl.min(lowest))
    tl.store(findings + 3 * program + 1, tl.max(highest))
    tl.store(findings + 3 * program + 2, tl.sum((differs != 0).to(tl.int32) << byte))


@kernel
def write_schedule(
    findings: tl.tensor,
    schedule: tl.tensor,
    programs: tl.int32,
    width: tl.int32,
    PROGRAMS: tl.constexpr,
) -> None:
    """Visit the bytes that vary, or the bytes of the distance from the lowest key if fewer.

    The second serves narrow ranges across zero or any other carry, where every byte varies.
    """
    found = findings + 3 * tl.minimum(tl.arange(0, PROGRAMS), programs - 1)
    lowest = tl.min(tl.load(found))
    span = tl.max(tl.load(found + 1)) - lowest
    byte = tl.arange(0, 8)
    varies = tl.max((tl.load(found + 2).to(tl.int32)[None, :] >> byte[:, None]) & 1, 1)
    spanned = ((span >> (8 * byte)) != 0) & (tl.cumsum(varies, 0) > 0)

    by_distance = tl.sum(spanned.to(tl.int32)) < tl.sum(varies)
    visited = tl.where(by_distance, spanned.to(tl.int32), varies)
    # Equal keys still take one pass, which writes the outputs.
    visited |= (byte + tl.sum(visited) == 0).to(tl.int32)
    smallest = tl.full((), -1, tl.int64) << (8 * width - 1)
    tl.store(schedule, tl.where(by_distance, lowest, smallest))
    tl.store(schedule + 1, tl.sum(visited))
    tl.store(schedule + 1 + tl.cumsum(visited, 0), 8 * byte, visited != 0)


@triton.jit
def passes_left(schedule: tl.tensor | None, step: tl.tensor) -> tl.tensor:
    """How many passes follow pass `step`; negative if it is skipped. Bytes need no schedule."""
    if schedule is None:
        left = -step
    else:
        left = tl.load(schedule + 1).to(tl.int32) - 1 - step
    return left


@triton.jit
def digit_of(
    keys: tl.tensor, schedule: tl.tensor | None, step: tl.tensor, flip: tl.tensor
) -> tl.tensor:
    order = order_of(keys, flip)
    if keys.dtype == tl.int1:
        digit = order & 1
    elif schedule is None:
        digit = order + 128
    else:
        distance = order - tl.load(schedule).to(order.dtype)
        digit = (distance >> tl.load(schedule + 2 + step).to(tl.int32)).to(tl.int32) & 255
    return digit
