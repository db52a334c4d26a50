"""Rows of any dtype, picked by index."""

from __future__ import annotations

import torch
from torch import Tensor

from fastsort.keys import SIGNED, WIDE_UNSIGNED, bits_of


def take_rows(payload: Tensor, order: Tensor) -> Tensor:
    """`payload[order]`, contiguous and bit for bit."""
    rows = payload.new_empty((order.shape[0], *payload.shape[1:]))
    source, target = payload, rows
    if payload.element_size() in SIGNED:
        source, target = bits_of(payload), bits_of(rows)
    torch.index_select(source, 0, order, out=target)
    return rows


def index_rows(payload: Tensor, *indices: Tensor) -> Tensor:
    """`payload[indices]`, contiguous, by operators that carry gradients."""
    if payload.dtype in WIDE_UNSIGNED:
        return index_rows(bits_of(payload), *indices).view(payload.dtype)
    return payload[indices].contiguous()
