"""Sorting by several keys. Keys are least significant first, as for `numpy.lexsort`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fastsort.backends.compose.packing import join_fields, join_orders, pack_orders, stack_orders
from fastsort.backends.compose.plan import FEW_KEYS, runs_on_host
from fastsort.keys import bits_of, order_of

if TYPE_CHECKING:
    from fastsort.backends.base import Backend


def sort_by_words(backend: Backend, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    """`Backend.lexsort`: one stable sort for each packed word."""
    if len(keys) == 1:
        return argsort(backend, keys[0], descending[0])
    if runs_on_host(backend.name, keys[0].device):
        words = backend.pack(keys, descending)
    else:
        # The host may not learn the ranges. The words that they leave unused are all zero.
        most_words = -(-sum(key.element_size() for key in keys) // 8)
        words = pack_orders(stack_orders(keys, descending), most_words)
    return order_of_words(backend, words)


def order_of_words(backend: Backend, words: Tensor) -> Tensor:
    """The permutation that orders by the last row of `words` first."""
    order = argsort(backend, words[0])
    for word in words[1:]:
        (order,) = backend.gather((order,), argsort(backend, backend.gather((word,), order)[0]))
    return order


def argsort(backend: Backend, keys: Tensor, descending: bool = False) -> Tensor:
    order = keys.new_empty(keys.shape, dtype=torch.int64)
    backend.sort(keys, 0, descending, None, order)
    return order


def condense(backend: Backend, orders: Tensor, may_wait: bool) -> Tensor:
    """At most `FEW_KEYS` rows that order and tie positions as the signed integer `orders` do.

    Each round replaces every row by its ranks, in one sort, and joins several ranks into a word.
    So the rounds are logarithmic in the keys, and their work is a geometric series.
    """
    words = orders if orders.dtype is torch.int64 else order_of(join_orders(orders))
    if may_wait:
        words = pack_orders(words)
    rank_width = max(1, (orders.shape[1] - 1).bit_length())
    while words.shape[0] > FEW_KEYS and rank_width <= 32:
        words = join_fields(dense_ranks(backend, words), rank_width)
    return words


def dense_ranks(backend: Backend, words: Tensor) -> Tensor:
    """For each word, how many distinct words in its row are smaller."""
    ascending = words.new_empty(words.shape)
    order = words.new_empty(words.shape, dtype=torch.int64)
    backend.sort(words, 1, False, ascending, order)
    bits = bits_of(ascending)
    ranks = torch.zeros_like(order)
    return ranks.scatter_(1, order[:, 1:], (bits[:, 1:] != bits[:, :-1]).cumsum(1))
