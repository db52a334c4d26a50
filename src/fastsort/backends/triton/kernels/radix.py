"""One stable radix pass, as three launches: count each tile's digits, scan the counts, scatter.

`counts` has a row for each tile and a column for each digit. Raw key bits travel between passes,
beside indices of the same type as `counts`.
"""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.kernels.launch import kernel
from fastsort.backends.triton.kernels.network import sort_all
from fastsort.backends.triton.kernels.schedule import digit_of, passes_left


@kernel
def count_digits(
    keys: tl.tensor,
    home: tl.tensor | None,
    spare: tl.tensor | None,
    counts: tl.tensor,
    schedule: tl.tensor | None,
    step: tl.int32,
    flip: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
) -> None:
    tile = tl.program_id(0).to(tl.int64)
    left = passes_left(schedule, step)
    start, size, number = _locate(tile, spans, length, TILE)
    if (left < 0) | (number * TILE >= size):
        return
    slot = tl.arange(0, TILE)
    real = slot < tl.minimum(size - number * TILE, TILE).to(tl.int32)
    source = _source(keys, home, spare, step, left) + (start + number * TILE)
    digit = digit_of(tl.load(source + slot, real), schedule, step, flip)
    digits = tl.arange(0, RADIX)
    if RADIX == 2:
        found = tl.sum(((digit[None, :] == digits[:, None]) & real[None, :]).to(tl.int32), 1)
    else:
        found = tl.histogram(digit, RADIX, mask=real)
    tl.store(counts + tile * RADIX + digits, found)


@kernel
def scan_counts(
    counts: tl.tensor,
    schedule: tl.tensor | None,
    step: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
    TILES: tl.constexpr,
    DIGITS: tl.constexpr,
) -> None:
    """Sum `DIGITS` columns of one row's counts down its tiles, in place and inclusively."""
    first = (tl.program_id(0) // (RADIX // DIGITS)).to(tl.int64)
    if spans is None:
        first *= (length - 1) // TILE + 1
    _, size, number = _locate(first, spans, length, TILE)
    if (passes_left(schedule, step) < 0) | (number != 0) | (size <= TILE):
        return
    tiles = ((size - 1) // TILE + 1).to(tl.int32)
    columns = counts + first * RADIX + tl.program_id(0) % (RADIX // DIGITS) * DIGITS
    tile = tl.arange(0, TILES)[:, None]
    cells = tile * RADIX + tl.arange(0, DIGITS)[None, :]
    earlier = tl.full((DIGITS,), 0, counts.dtype.element_ty)
    while tiles > 0:
        found = tl.load(columns + cells, tile < tiles, other=0)
        tl.store(columns + cells, earlier[None, :] + tl.cumsum(found, 0), tile < tiles)
        earlier += tl.sum(found, 0)
        columns += TILES * RADIX
        tiles -= TILES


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
    schedule: tl.tensor | None,
    step: tl.int32,
    flip: tl.int32,
    spans: tl.tensor | None,
    length: tl.int64,
    TILE: tl.constexpr,
    RADIX: tl.constexpr,
) -> None:
    """Move a tile's keys to their places. The first pass makes indices; the last widens them."""
    tile = tl.program_id(0).to(tl.int64)
    left = passes_left(schedule, step)
    start, size, number = _locate(tile, spans, length, TILE)
    if (left < 0) | (number * TILE >= size):
        return
    first = start + number * TILE
    slot = tl.arange(0, TILE)
    real = slot < tl.minimum(size - number * TILE, TILE).to(tl.int32)
    keys = _source(keys, home, spare, step, left) + first
    raw = tl.load(keys + slot, real)
    digit = digit_of(raw, schedule, step, flip)
    bases, found = _bases(counts + (tile - number) * RADIX, number, (size - 1) // TILE, RADIX)

    if RADIX == 2:
        # Two runs are written in whole sectors as they are.
        source = slot
        ones = tl.cumsum(tl.where(real, digit, 0), 0)
        place = tl.gather(bases, digit, 0) + tl.where(digit == 0, slot - ones, ones - 1)
    else:
        # In digit order, neighbouring threads write neighbouring addresses.
        words = sort_all(tl.where(real, digit, RADIX) * TILE + slot, _log2(TILE))
        source = words & (TILE - 1)
        bases -= tl.cumsum(found, 0) - found
        place = tl.gather(bases, (words.to(tl.uint32) // TILE).to(tl.int32) & (RADIX - 1), 0) + slot
        # Padding is still last. Finding it and the keys again frees registers for the network.
        real = words < RADIX * TILE
        raw = tl.gather(tl.load(keys + slot, real), source, 0)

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
            if step > 0:
                carried = tl.load(_target(home_order, spare_order, left + 1) + first + slot, real)
                index = tl.gather(carried, source, 0)
            if left > 0:
                tl.store(_target(home_order, spare_order, left) + start + place, index, real)
        if left == 0:
            tl.store(indices + start + place, index, real)


@triton.constexpr_function
def _log2(power: int) -> int:
    return power.bit_length() - 1


@triton.jit
def _locate(
    tile: tl.tensor, spans: tl.tensor | None, length: tl.tensor, TILE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The start and size of a tile's row, and its number in that row. It may lie past the end."""
    if spans is None:
        size = length.to(tl.int64)
        row_tiles = ((size - 1) // TILE + 1).to(tl.int32)  # Dividing 64 bits is a subroutine.
        start = tile.to(tl.int32) // row_tiles * size
        number = (tile.to(tl.int32) % row_tiles).to(tl.int64)
    else:
        # A long segment takes the programs of the window edges in it: at least one for each tile.
        WINDOW: tl.constexpr = TILE // 2
        start = tl.load(spans + 2 * tile)
        size = tl.load(spans + 2 * tile + 1) - start
        size = tl.where(size > WINDOW, size, 0)
        number = tile - (start + WINDOW - 1) // WINDOW
    return start, size, number


@triton.jit
def _bases(
    counts: tl.tensor, number: tl.tensor, last: tl.tensor, RADIX: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """For each digit, the place in the row of a tile's first such key, and how many it has."""
    digits = tl.arange(0, RADIX)
    totals = tl.load(counts + last * RADIX + digits)
    earlier = tl.load(counts + (number - 1) * RADIX + digits, digits < number * RADIX, other=0)
    found = tl.load(counts + number * RADIX + digits) - earlier
    return tl.cumsum(totals, 0) - totals + earlier, found


@triton.jit
def _target(home: tl.tensor, spare: tl.tensor, left: tl.tensor) -> tl.tensor:
    """Where a pass writes, if `left` more follow it."""
    return spare if (left & 1) != 0 else home


@triton.jit
def _source(
    keys: tl.tensor,
    home: tl.tensor | None,
    spare: tl.tensor | None,
    step: tl.tensor,
    left: tl.tensor,
) -> tl.tensor:
    if home is not None:
        if step > 0:
            keys = _target(home, spare, left + 1)
    return keys
