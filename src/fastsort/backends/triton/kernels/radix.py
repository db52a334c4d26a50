"""A stable radix pass over one byte: count each tile's digits, scan the counts, scatter.

`counts` has a row for each tile and a column for each digit. One program counts a group of tiles,
and sums as it goes, so the scan need only visit each group's last tile. Raw key bits travel between
passes, beside indices of the same type as `counts`.

The count of byte 0 also surveys the keys. `findings` gains a bit for each byte that varies and,
above those, one for each that is more than a copy of the sign. Other bytes' passes are skipped.
"""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.kernels.keys import order_of
from fastsort.backends.triton.kernels.launch import kernel
from fastsort.backends.triton.kernels.network import sort_all


@kernel
def count_digits(
    keys: tl.tensor,
    home: tl.tensor | None,
    spare: tl.tensor | None,
    counts: tl.tensor,
    findings: tl.tensor | None,
    byte: tl.int32,
    flip: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    group: tl.int32,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
    SURVEY: tl.constexpr,
) -> None:
    # Backwards, so that L2 is left with the keys that the scatter reads first.
    program = tl.num_programs(0) - 1 - tl.program_id(0)
    row, start, size, number = _locate(program, spans, length, TILE, group)
    if number * TILE >= size:
        return
    if not SURVEY:
        skipped, is_first, left = _schedule(keys, findings, byte)
        if skipped:
            return
        keys = _source(keys, home, spare, is_first, left)
    slot, digits = tl.arange(0, TILE), tl.arange(0, RADIX)
    sample = tl.load(keys + start)
    varying = tl.zeros_like(order_of(sample, flip) + slot)
    significant = varying
    found = tl.full((RADIX,), 0, counts.dtype.element_ty)
    end = tl.minimum(number + group, tl.cdiv(size, TILE))
    while number < end:
        count = tl.minimum(size - number * TILE, TILE).to(tl.int32)
        raw = tl.load(keys + (start + number * TILE) + slot, slot < count, other=sample)
        found -= tl.where(digits == _digit(sample, byte, flip), TILE - count, 0)
        if RADIX == 2:
            ones = tl.sum(_digit(raw, byte, flip))
            found += tl.where(digits == 0, TILE - ones, ones)
        else:
            found += tl.histogram(_digit(raw, byte, flip), RADIX)
        tl.store(counts + (row + number) * RADIX + digits, found)
        order = order_of(raw, flip)
        varying |= order ^ order_of(sample, flip)
        significant |= order ^ (order >> (order.dtype.primitive_bitwidth - 1))
        number += 1
    if SURVEY:
        bits = _nonzero_bytes(varying, keys) | _nonzero_bytes(significant, keys) << 8
        tl.atomic_or(findings, bits, sem="relaxed")


@kernel
def scan_counts(
    keys: tl.tensor,
    counts: tl.tensor,
    findings: tl.tensor | None,
    byte: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    group: tl.int32,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
    GROUPS: tl.constexpr,
    DIGITS: tl.constexpr,
) -> None:
    """Sum `DIGITS` columns of one row's counts down its groups, in place and inclusively."""
    tile = tl.program_id(0) // (RADIX // DIGITS)
    if spans is None:
        tile *= tl.cdiv(length, TILE).to(tl.int32)
    row, _, size, number = _locate(tile, spans, length, TILE, 1)
    skipped, _, _ = _schedule(keys, findings, byte)
    if skipped | (number != 0) | (size <= TILE):
        return
    tiles = tl.cdiv(size, TILE).to(tl.int32)
    digits = tl.program_id(0) % (RADIX // DIGITS) * DIGITS + tl.arange(0, DIGITS)
    earlier = tl.full((DIGITS,), 0, counts.dtype.element_ty)
    done = 0
    while done < tiles:
        first = done + tl.arange(0, GROUPS)[:, None] * group
        cells = counts + (row + tl.minimum(first + group, tiles) - 1) * RADIX + digits[None, :]
        found = tl.load(cells, first < tiles, other=0)
        tl.store(cells, earlier[None, :] + tl.cumsum(found, 0), first < tiles)
        earlier += tl.sum(found, 0)
        done += GROUPS * group


@kernel
def scatter(
    keys: tl.tensor,
    home: tl.tensor | None,
    spare: tl.tensor | None,
    home_order: tl.tensor | None,
    spare_order: tl.tensor | None,
    values: tl.tensor | None,
    indices: tl.tensor | None,
    counts: tl.tensor,
    findings: tl.tensor | None,
    byte: tl.int32,
    flip: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    group: tl.int32,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
) -> None:
    """Move a tile's keys to their places. The first pass makes indices; the last widens them."""
    skipped, is_first, left = _schedule(keys, findings, byte)
    row, start, size, number = _locate(tl.program_id(0), spans, length, TILE, 1)
    if skipped | (number * TILE >= size):
        return
    first = start + number * TILE
    slot = tl.arange(0, TILE)
    count = tl.minimum(size - number * TILE, TILE).to(tl.int32)
    real = slot < count
    raw = tl.load(_source(keys, home, spare, is_first, left) + first + slot, real)
    if home_order is not None:
        order = _target(home_order, spare_order, left + 1) + first
        carried = tl.load(order + slot, slot < tl.where(is_first, 0, count))
    counts += row * RADIX
    last = (size - 1) // TILE
    totals = _counts_through(counts, last, last, group, RADIX)
    earlier = _counts_through(counts, number - 1, last, group, RADIX)
    if RADIX > 2:
        found = _counts_through(counts, number, last, group, RADIX) - earlier
        totals -= found  # A key's slot in the sorted tile already counts its smaller digits.
    bases = tl.cumsum(totals, 0) - totals + earlier
    digit = _digit(raw, byte, flip)

    if RADIX == 2:
        # Two runs are written in whole sectors as they are.
        source = slot
        ones = tl.cumsum(digit, 0)
        place = tl.gather(bases, digit, 0) + tl.where(digit == 0, slot - ones, ones - 1)
    else:
        # In digit order, neighbouring threads write neighbouring addresses. Padding stays last.
        # A `where` would hold each load's predicate until its key came, and so hold up the next.
        padding = (count - 1 - slot) & (RADIX - 1) * TILE
        words = digit * TILE | slot | padding
        if tl.max(found) < count:  # Repeated keys soon fill whole tiles with one digit.
            words = sort_all(words, _log2(TILE))
        source = words & (TILE - 1)
        real = source < count  # The same mask, found again so that the network need not hold it.
        place = tl.gather(bases, words >> _log2(TILE), 0) + slot
        raw = tl.gather(raw, source, 0)

    if place.dtype == tl.int32:
        place = place.to(tl.uint32)  # Which needs no sign extension.
    if home is not None:
        if values is not None or left > 0:  # `home` is `values`, where those are wanted.
            tl.store(_target(home, spare, left) + start + place, raw, real)
    elif values is not None:
        tl.store(values + start + place, raw, real)

    if indices is not None:
        # Segments count their indices from the start of the input, and rows from their own.
        index = (number * TILE if spans is None else first).to(bases.dtype) + source
        if home_order is not None:
            if not is_first:
                index = tl.gather(carried, source, 0)
            if left > 0:
                tl.store(_target(home_order, spare_order, left) + start + place, index, real)
        if left == 0:
            tl.store(indices + start + place, index, real)


@triton.constexpr_function
def _log2(power: int) -> int:
    return power.bit_length() - 1


@triton.jit
def _digit(keys: tl.tensor, byte: tl.tensor, flip: tl.tensor) -> tl.tensor:
    WIDTH: tl.constexpr = keys.dtype.primitive_bitwidth
    if WIDTH == 1:
        digit = order_of(keys, flip) & 1
    else:
        digit = ((order_of(keys, flip) ^ (-1 << (WIDTH - 1))) >> (8 * byte)).to(tl.int32) & 255
    return digit


@triton.jit
def _nonzero_bytes(words: tl.tensor, keys: tl.tensor) -> tl.tensor:
    """A bit for each of a key's bytes that any of the words uses."""
    byte = tl.arange(0, keys.dtype.element_ty.primitive_bitwidth // 8)
    used = tl.max(((words[None, :] >> (8 * byte[:, None])) & 255).to(tl.int32), 1)
    return tl.sum((used != 0).to(tl.int32) << byte)


@triton.jit
def _schedule(
    keys: tl.tensor, findings: tl.tensor | None, byte: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Whether the pass over `byte` is skipped, whether it is the first, and how many follow it."""
    BYTES: tl.constexpr = keys.dtype.element_ty.primitive_bitwidth // 8
    passes = tl.full((), 1, tl.int32)  # Equal keys still take a pass, which writes the outputs.
    left = 0
    if findings is not None:
        found = tl.load(findings)
        # The top byte orders those that copy its sign.
        passes = tl.maximum(found & (found >> 8 | 1 << (BYTES - 1)), passes)
    for above in tl.static_range(1, BYTES):
        left += passes >> (byte + above) & 1
    return passes >> byte & 1 == 0, passes & ((1 << byte) - 1) == 0, left


@triton.jit
def _locate(
    program: tl.tensor,
    spans: tl.tensor | None,
    length: tl.tensor,
    TILE: tl.constexpr,
    group: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The first tile, start and size of a program's row, and the number in it of its own tile."""
    if spans is None:
        size = length.to(tl.int64)
        row_tiles = tl.cdiv(size, TILE).to(tl.int32)  # Dividing 64 bits is a subroutine.
        row_programs = tl.cdiv(row_tiles, group)
        row = (program // row_programs).to(tl.int64)
        first, start = row * row_tiles, row * size
        number = (program % row_programs * group).to(tl.int64)
    else:
        # A long segment takes the programs of the window edges in it: at least one for each tile.
        WINDOW: tl.constexpr = TILE // 2
        start = tl.load(spans + 2 * program.to(tl.int64))
        size = tl.load(spans + 2 * program.to(tl.int64) + 1) - start
        size = tl.where(size > WINDOW, size, 0)
        first = tl.cdiv(start, WINDOW)
        number = program - first
    return first, start, size, number


@triton.jit
def _counts_through(
    counts: tl.tensor, number: tl.tensor, last: tl.tensor, group: tl.tensor, RADIX: tl.constexpr
) -> tl.tensor:
    """How many keys of each digit a row has in its tiles up to `number`, which may be -1."""
    before = (number & -group) - 1
    # A group's last tile already includes the earlier groups.
    before = tl.where(number < tl.minimum(before + group, last), before, -1)
    own, earlier = number * RADIX + tl.arange(0, RADIX), before * RADIX + tl.arange(0, RADIX)
    return tl.load(counts + own, own >= 0, 0) + tl.load(counts + earlier, earlier >= 0, 0)


@triton.jit
def _target(home: tl.tensor, spare: tl.tensor, left: tl.tensor) -> tl.tensor:
    """Where a pass writes, if `left` more follow it."""
    return spare if (left & 1) != 0 else home


@triton.jit
def _source(
    keys: tl.tensor,
    home: tl.tensor | None,
    spare: tl.tensor | None,
    is_first: tl.tensor,
    left: tl.tensor,
) -> tl.tensor:
    if home is not None:
        if not is_first:
            keys = _target(home, spare, left + 1)
    return keys
