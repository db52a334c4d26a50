"""Stable orders from NumPy's unstable sort.

A word holds a code above the key's position. Words are distinct, so every sort of them is stable.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import UNSIGNED, Array, highest, lowest
from fastsort.backends.cpu.threads import each_piece, share

# Wide words are sorted as doubles, for which AVX2 has min and max. 62 bits above this bias are all
# positive, normal and finite, so they order as integers do in any floating-point mode.
WIDE_BITS = 62
_WIDE_BIAS = 1 << 52
_NARROW_BITS = 31

FALLS, RISES = np.less, np.greater

_NETWORK = (
    *((0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6)),
    *((0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6)),
)
"""Batcher's merge sort of eight keys. Fewer need only the pairs that they have."""


class _Layout(NamedTuple):
    """From the top, a word holds the group, `(code >> dropped_bits) - base` and the position."""

    narrow: bool
    base: int
    dropped_bits: int
    code_bits: int
    position_bits: int


def sort_rows(rows: Array, threads: int) -> None:
    """Sort each row of a contiguous matrix in place. Only a lone row uses threads."""
    count, length = rows.shape
    threads = min(threads, plan.threads_for(length))
    if 1 < length <= plan.LONGEST_NETWORK and count >= plan.NETWORK_ROWS << length:
        columns = list(rows.T)
        for left, right in _NETWORK:
            if right < length:
                pair = columns[left], columns[right]
                columns[left], columns[right] = np.minimum(*pair), np.maximum(*pair)
        for place, column in enumerate(columns):
            rows[:, place] = column
    elif count == 1 and threads > 1 and not has_frequent_value(rows[0]):
        _sort_in_parts(rows[0], threads)
    else:
        rows.sort()


def has_frequent_value(row: Array) -> bool:
    """NumPy's partition is up to 20 times slower on such a row, and its sort is faster."""
    sample = np.sort(row[:: len(row) // 509 | 1])
    gap = len(sample) // 32 + 1
    return bool((sample[gap:] == sample[:-gap]).any())


def _sort_in_parts(row: Array, threads: int) -> None:
    lower = threads // 2
    middle = len(row) * lower // threads
    row.partition(middle)
    parts = [(row[None, :middle], lower), (row[None, middle:], threads - lower)]
    share(lambda part: sort_rows(*part), parts, 2)


def extremes(codes: Array, threads: int) -> tuple[int, int]:
    found = each_piece(lambda p: (lowest(codes[p]), highest(codes[p])), len(codes), threads)
    lows, highs = zip(*found, strict=True)
    return min(lows), max(highs)


def stable_order(
    codes: Array, length: int, order: Array, threads: int, groups: Array | None = None
) -> Array:
    """Fill int64 `order` with the positions in flat `codes` that sort each stretch of `length`.

    With `groups`, which are int64 and never fall, keys also stay within their group.
    """
    if never(FALLS, codes, length, groups):
        positions = _positions(plan.PIECE_KEYS, False)
        each_piece(
            lambda p: np.add(positions[: p.stop - p.start], p.start, out=order[p]),
            len(order),
            threads,
        )
    elif groups is None and never(RISES, codes, length) and _seldom_tie(codes):
        _reverse_but_for_ties(codes, length, order)
    else:
        _sort_words(codes, length, order, threads, groups)
    return order


def _sort_words(
    codes: Array, length: int, order: Array, threads: int, groups: Array | None
) -> None:
    low, high = extremes(codes, threads)
    layout = _choose_layout(low, high, len(codes), groups)
    if layout is None:
        order[...] = _order_by_merging(codes, length, groups)
        return
    if layout.dropped_bits and _seems_narrow_but_for_sentinels(codes, low, high, layout):
        low, high = _drawn_in(codes, low, high, threads)
        tight = _choose_layout(low, high, len(codes), groups) if low < high else None
        if tight and not tight.dropped_bits:
            codes, layout = codes.clip(low, high), tight
    words = np.empty(len(codes), np.int32) if layout.narrow else order
    _pack(codes, groups, layout, words, threads)
    sort_rows((words if layout.narrow else words.view(np.float64)).reshape(-1, length), threads)
    tied = _tied_with_next(words, length, layout, threads) if layout.dropped_bits else None
    mask = (1 << layout.position_bits) - 1
    each_piece(lambda p: np.bitwise_and(words[p], mask, out=order[p]), len(words), threads)
    if tied is not None:
        _settle_ties(order, tied, codes, layout.dropped_bits, threads)


def never(step: np.ufunc, codes: Array, length: int, groups: Array | None = None) -> bool:
    """Whether no code `FALLS`, or none `RISES`, from the one before it in its row and group."""
    # The first few keys of most inputs settle it.
    for stop in (64, len(codes)):
        head = codes[:stop]
        steps = step(head[1:], head[:-1])
        steps[length - 1 :: length] = False
        if groups is not None:
            steps &= groups[1:stop] == groups[: len(steps)]
        if np.count_nonzero(steps):
            return False
    return True


def _seldom_tie(codes: Array) -> bool:
    """Otherwise sorting is quicker than turning the runs of ties round."""
    return 4 * int(np.count_nonzero(codes[1:] == codes[:-1])) < len(codes)


def _reverse_but_for_ties(codes: Array, length: int, order: Array) -> None:
    """The stable order of rows that never rise."""
    order.reshape(-1, length)[...] = np.arange(len(codes)).reshape(-1, length)[:, ::-1]
    ascending = codes.take(order)
    tied = np.append(ascending[1:] == ascending[:-1], False)
    tied[length - 1 :: length] = False
    members, starts_run = _members_of_runs(tied)
    if len(members):
        # Each run of ties is backwards now: mirror it about its middle.
        starts = np.flatnonzero(starts_run)
        lengths = np.diff(starts, append=len(members))
        mirrors = (2 * members.take(starts) + lengths - 1).repeat(lengths)
        order[members] = order.take(mirrors - members)


def _members_of_runs(tied: Array) -> tuple[Array, Array]:
    """The places that tie with a neighbour, and which of those start a run."""
    continues = np.concatenate(((False,), tied[:-1]))
    members = np.flatnonzero(tied | continues)
    return members, ~continues.take(members)


def _seems_narrow_but_for_sentinels(codes: Array, low: int, high: int, layout: _Layout) -> bool:
    inner = [code for code in codes[:: len(codes) // 16 | 1].tolist() if low < code < high]
    return not inner or (max(inner) - min(inner)).bit_length() < layout.code_bits - 1


def _drawn_in(codes: Array, low: int, high: int, threads: int) -> tuple[int, int]:
    """Places for the lowest and the highest code right beside the others. With none, they cross."""
    unsigned, modulus = UNSIGNED[codes.itemsize], 1 << 8 * codes.itemsize

    def gaps(piece: slice) -> tuple[int, int]:
        # The differences wrap around, so the least gap comes out highest and no gap as zero.
        above_low, below_high = low - codes[piece], codes[piece] - high
        return modulus - highest(above_low.view(unsigned)), modulus - highest(
            below_high.view(unsigned)
        )

    low_gaps, high_gaps = zip(*each_piece(gaps, len(codes), threads), strict=True)
    return low + min(low_gaps) - 1, high - min(high_gaps) + 1


def _choose_layout(low: int, high: int, count: int, groups: Array | None) -> _Layout | None:
    """None where positions and groups leave too little room for the codes."""
    position_bits = (count - 1).bit_length()
    taken = position_bits + (0 if groups is None else int(groups[-1]).bit_length())
    if taken > WIDE_BITS - 2:
        return None
    range_bits = (high - low).bit_length()
    dropped = max(0, taken + range_bits - WIDE_BITS)
    if taken + ((high >> dropped) - (low >> dropped)).bit_length() > WIDE_BITS:
        dropped += 1
    code_bits = ((high >> dropped) - (low >> dropped)).bit_length()
    narrow = not dropped and taken + code_bits <= _NARROW_BITS
    return _Layout(narrow, low >> dropped, dropped, code_bits, position_bits)


@lru_cache
def _positions(count: int, narrow: bool) -> Array:
    return np.arange(count, dtype=np.int32 if narrow else np.int64)


def _pack(codes: Array, groups: Array | None, layout: _Layout, words: Array, threads: int) -> None:
    positions = _positions(plan.PIECE_KEYS, layout.narrow)
    origin = (0 if layout.narrow else _WIDE_BIAS) - (layout.base << layout.position_bits)
    half = 1 << (8 * words.itemsize - 1)

    def pack(piece: slice) -> None:
        # Steps on the way may wrap around; the finished word fits.
        part = words[piece]
        if layout.dropped_bits or codes.dtype == words.dtype:
            np.right_shift(codes[piece], layout.dropped_bits, out=part)
        else:
            part[...] = codes[piece]
        if groups is not None:
            part += groups[piece] << layout.code_bits
        part <<= layout.position_bits
        part += positions[: len(part)]
        part += (origin + piece.start + half) % (2 * half) - half

    each_piece(pack, len(codes), threads)


def _tied_with_next(words: Array, length: int, layout: _Layout, threads: int) -> Array:
    """Where only its position tells a sorted word from the next in its row."""
    tied = np.empty(len(words), np.bool_)

    def compare(piece: slice) -> None:
        np.less(words[piece] ^ words[1:][piece], 1 << layout.position_bits, out=tied[piece])

    each_piece(compare, len(words) - 1, threads)
    tied[length - 1 :: length] = False
    return tied


def _settle_ties(order: Array, tied: Array, codes: Array, dropped_bits: int, threads: int) -> None:
    """Reorder each run of tied words by the bits that their words had no room for."""

    def misordered(piece: slice) -> bool:
        flags = tied[piece]
        if 4 * np.count_nonzero(flags) > len(flags):
            ascending = codes.take(order[piece.start : piece.stop + 1])
            return bool(((ascending[:-1] > ascending[1:]) & flags).any())
        ties = flags.nonzero()[0]
        return bool(
            (codes.take(order[piece].take(ties)) > codes.take(order[1:][piece].take(ties))).any()
        )

    # Most ties are between equal keys, which are in order already.
    if not tied.any() or not any(each_piece(misordered, len(order) - 1, threads)):
        return
    members, starts_run = _members_of_runs(tied)
    groups = np.cumsum(starts_run, dtype=np.int64)
    positions = order.take(members)
    remainders = codes.take(positions)
    remainders &= (1 << dropped_bits) - 1
    within = stable_order(remainders, len(members), np.empty_like(positions), threads, groups)
    order[members] = positions.take(within)


def _order_by_merging(codes: Array, length: int, groups: Array | None) -> Array:
    if groups is None:
        groups = np.arange(len(codes)) // length
    return np.lexsort((codes, groups))
