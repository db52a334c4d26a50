"""A bitonic network on 32-bit words, at one instruction per word and stage.

Triton gives each thread of a 1-D tensor the elements that differ in the top bits of their index.
With 16 words a thread, a stage on one of the top four bits is a minimum and a maximum of two
registers. So the network never compares across threads, as `tl.sort` does with shuffles: it rotates
the index, one trip through shared memory, until the next four stages' bits are on top. Only speed
depends on that layout.
"""

from __future__ import annotations

import triton
import triton.language as tl

from fastsort.backends.triton.plan import KEYS_PER_THREAD

HELD = tl.constexpr(KEYS_PER_THREAD.bit_length() - 1)
"""The index bits within a thread. Between levels, they are the lowest of a word's position."""


@triton.jit
def sort_groups(words: tl.tensor, levels: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """Sort each group of `2**levels` neighbours among the `2**BITS` words."""
    return _sort(_rotate(words, BITS - HELD), levels, BITS)


@triton.jit
def sort_all(words: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """Sort all `2**BITS` words. Where each one starts is of no account, which saves a rotation."""
    return _sort(words, BITS, BITS)


@triton.jit
def _sort(words: tl.tensor, levels: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    slot = tl.arange(0, 1 << BITS)
    position = (slot >> (BITS - HELD)) | (slot << HELD) & ((1 << BITS) - 1)
    for level in tl.static_range(1, BITS + 1):
        # Level 1 has no branch, or the compiler would undo the first rotation at every level.
        if level == 1 or level <= levels:
            # Runs that must descend are complemented instead, so that every stage ascends.
            turn = (position >> level) & tl.where(level < levels, 1, 0)
            if level > 1:
                turn ^= (position >> (level - 1)) & 1
            # A multiply-add does so on another pipe than the one that the comparisons fill.
            words = words * (1 - 2 * turn).to(words.dtype) - turn.to(words.dtype)
            if level > HELD:
                # Rotations stop at multiples of HELD, as each distinct one holds address registers.
                words = _rotate(words, BITS + HELD - _top((level - 1) // HELD * HELD, HELD, BITS))
                for low in tl.static_range((level - 1) // HELD * HELD, 0, -HELD):
                    words = _exchange(words, level, low, _top(low, HELD, BITS))
                    words = _rotate(words, _top(low, HELD, BITS) - low)
            words = _exchange(words, level, 0, HELD)
    return _rotate(words, HELD)


@triton.constexpr_function
def _top(low: int, held: int, bits: int) -> int:
    """The end of the position bits that a thread holds, if they start at `low`."""
    return min(low + held, bits)


@triton.jit
def _exchange(
    words: tl.tensor, LEVEL: tl.constexpr, LOW: tl.constexpr, TOP: tl.constexpr
) -> tl.tensor:
    """A level's stages on the position bits from `LOW` to `TOP`, which lead the index."""
    COUNT: tl.constexpr = words.shape[0]
    for above in tl.static_range(TOP - LOW):
        if TOP - above <= LEVEL:
            halves = tl.reshape(words, (2**above, 2, COUNT >> (above + 1)))
            first, second = tl.split(tl.permute(halves, (0, 2, 1)))
            pairs = tl.join(tl.minimum(first, second), tl.maximum(first, second))
            words = tl.reshape(tl.permute(pairs, (0, 2, 1)), (COUNT,))
    return words


@triton.jit
def _rotate(words: tl.tensor, TOP: tl.constexpr) -> tl.tensor:
    """Move the `TOP` highest bits of the index to its bottom."""
    COUNT: tl.constexpr = words.shape[0]
    return tl.reshape(tl.permute(tl.reshape(words, (2**TOP, COUNT >> TOP)), (1, 0)), (COUNT,))
