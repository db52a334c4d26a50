"""Several keys in one word. torch's operators would each make all its threads meet."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.numpy.arrays import as_keys, new_tensor
from fastsort.backends.numpy.codes import Coder
from fastsort.backends.numpy.rows import encode
from fastsort.backends.numpy.threads import each_piece
from fastsort.backends.numpy.words import extremes


def pack_one_word(
    keys: Sequence[Tensor], descending: Sequence[bool], threads: int
) -> Tensor | None:
    """`Backend.pack`, or None if the keys' ranges need more than 64 bits."""
    fields, used_bits = [], 0
    for key, flag in zip(keys, descending, strict=True):
        codes = encode(as_keys(key), Coder(key.dtype, flag), threads)
        low, high = extremes(codes, threads)
        if high > low:
            fields.append((codes, low, used_bits))
        used_bits += (high - low).bit_length()
        if used_bits > 64:
            return None
    packed, words = new_tensor((keys[0].numel(),), torch.uint64)

    def join(piece: slice) -> None:
        words[piece] = 0
        for codes, low, shift in fields:
            words[piece] |= (codes[piece].astype(np.int64) - low) << shift

    each_piece(join, len(words), threads)
    return packed.unsqueeze(0)
