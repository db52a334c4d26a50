"""Several keys in few words. torch's operators would each make all its threads meet."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.cpu.arrays import as_keys, new_tensor
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.threads import each_piece
from fastsort.backends.cpu.words import extremes


def pack(keys: Sequence[Tensor], descending: Sequence[bool], threads: int) -> Tensor:
    """`Backend.pack`. It takes all keys a piece at a time, as they may share cache lines."""
    sources = [as_keys(key) for key in keys]
    coders = [Coder(key.dtype, flag) for key, flag in zip(keys, descending, strict=True)]
    length = len(sources[0])
    columns = [np.empty(length, bits.dtype) for bits in sources]

    def encode(piece: slice) -> None:
        for bits, coder, codes in zip(sources, coders, columns, strict=True):
            coder.encode(bits[piece], codes[piece])

    each_piece(encode, length, threads)
    fields, used_bits = [], 0
    for codes in columns:
        low, high = extremes(codes, threads)
        if width := (high - low).bit_length():
            fields.append((codes, low, width, *divmod(used_bits, 64)))
        used_bits += width
    packed, words = new_tensor((max(1, -(-used_bits // 64)), length), torch.uint64)

    def join(piece: slice) -> None:
        part = words[:, piece].view(np.uint64)
        part[...] = 0
        for codes, low, width, word, shift in fields:
            field = np.subtract(codes[piece], low, dtype=np.int64).view(np.uint64)
            if shift + width > 64:
                part[word + 1] |= field >> (64 - shift)
            field <<= shift
            part[word] |= field

    each_piece(join, length, threads)
    return packed
