"""Many keys as few 64-bit words, in a number of launches that does not grow with the keys.

Keys are the rows of a matrix, least significant first, as for `numpy.lexsort`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastsort.backends.base import Backend
from fastsort.backends.compose.plan import FEW_KEYS, packing_stretch
from fastsort.keys import bits_of, order_of


def stack_orders(keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    """The order of each 1-D key, as the rows of a signed integer matrix."""
    dtype = keys[0].dtype
    if len(set(descending)) == 1 and all(key.dtype == dtype for key in keys):
        return order_of(torch.stack([bits_of(key) for key in keys]).view(dtype), descending[0])
    return torch.stack([order_of(key, flag) for key, flag in zip(keys, descending, strict=True)])


def pack_orders(orders: Tensor, words: int | None = None) -> Tensor:
    """Signed integer rows, each cut to the bits that its range needs and laid end to end.

    The result is uint64. With `words`, an upper bound, it has that many rows and nothing waits for
    the device; otherwise it has as few as the ranges need.
    """
    lowest = orders.amin(1, keepdim=True).long()
    spans = orders.amax(1) - lowest[:, 0]
    powers = 1 << torch.arange(63, device=orders.device)
    # A span of 2^63 or more has wrapped to a negative number.
    widths = torch.bucketize(spans, powers, right=True).masked_fill_(spans < 0, 64)
    ends = widths.cumsum(0)
    if words is None:
        words = max(1, -(-int(ends[-1]) // 64))
    starts = ends - widths
    word, shift = starts >> 6, (starts & 63).unsqueeze(1)
    packed = lowest.new_empty((words, orders.shape[1]))
    count, length = orders.shape
    step = packing_stretch(count, length, orders.element_size())
    for start in range(0, length, step):
        stretch = slice(start, start + step)
        _pack_fields(orders[:, stretch] - lowest, word, shift, packed[:, stretch])
    return packed.view(torch.uint64)


def _pack_fields(fields: Tensor, word: Tensor, shift: Tensor, packed: Tensor) -> None:
    """Fields share no bits, so adding them joins them. Only zeros are ever clamped."""
    last = packed.shape[0] - 1
    if not last:
        torch.sum(fields.bitwise_left_shift_(shift), 0, keepdim=True, out=packed)
        return
    packed.zero_().index_add_(0, word.clamp(max=last), fields << shift)
    carried = fields.bitwise_right_shift_(63 - shift).bitwise_right_shift_(1)
    carried &= ~(torch.full_like(shift, -1) << shift)
    packed.index_add_(0, (word + 1).clamp_(max=last), carried)


def _join_orders(orders: Tensor) -> Tensor:
    """Rows of narrow signed integers, whole, as many to a uint64 word as fit."""
    count, length = orders.shape
    per_word = 8 // orders.element_size()
    joined = orders.new_zeros((length, count + -count % per_word))
    joined[:, :count].copy_(orders.t()).bitwise_xor_(torch.iinfo(orders.dtype).min)
    return joined.view(torch.uint64).t()  # In memory too, the least significant comes first.


def _join_fields(fields: Tensor, width: int) -> Tensor:
    """Rows of int64 in `range(2**width)`, as many to a uint64 word as fit."""
    per_word = min(64 // width, fields.shape[0])
    fields = torch.nn.functional.pad(fields, (0, 0, 0, -fields.shape[0] % per_word))
    shifts = torch.arange(0, per_word * width, width, device=fields.device).unsqueeze(1)
    return (fields.reshape(-1, per_word, fields.shape[1]) << shifts).sum(1).view(torch.uint64)


def condense(backend: Backend, orders: Tensor, may_wait: bool) -> Tensor:
    """At most `FEW_KEYS` rows that order and tie positions as the signed integer `orders` do.

    Each round replaces every row by its ranks, in one sort, and joins several ranks into a word.
    So the rounds are logarithmic in the keys, and their work is a geometric series.
    """
    words = orders if orders.dtype is torch.int64 else order_of(_join_orders(orders))
    if may_wait:
        words = pack_orders(words)
    rank_width = max(1, (orders.shape[1] - 1).bit_length())
    while words.shape[0] > FEW_KEYS and rank_width <= 32:
        words = _join_fields(_dense_ranks(backend, words), rank_width)
    return words


def _dense_ranks(backend: Backend, words: Tensor) -> Tensor:
    """For each word, how many distinct words in its row are smaller."""
    ascending = words.new_empty(words.shape)
    order = words.new_empty(words.shape, dtype=torch.int64)
    backend.sort(words, 1, False, ascending, order)
    bits = bits_of(ascending)
    ranks = torch.zeros_like(order)
    return ranks.scatter_(1, order[:, 1:], (bits[:, 1:] != bits[:, :-1]).cumsum(1))
