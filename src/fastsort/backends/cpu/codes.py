"""A key's bits to its code: a signed integer of the same width that orders as the key does."""

from typing import NamedTuple

import numpy as np
import torch

from fastsort.backends.cpu.arrays import UNSIGNED, Array, highest, lowest
from fastsort.keys import INFINITY_BITS


class Coder(NamedTuple):
    """Both zeros have code 0 and all NaNs share the highest code, before `descending` inverts."""

    dtype: torch.dtype
    descending: bool = False

    @property
    def nan(self) -> int | None:
        """The code of a NaN; None for a dtype that has none."""
        if not self.dtype.is_floating_point:
            return None
        code = INFINITY_BITS[self.dtype] + 1
        return ~code if self.descending else code

    @property
    def sign(self) -> int:
        return -1 << (8 * self.dtype.itemsize - 1)

    @property
    def _integer_flip(self) -> int:
        return (0 if self.dtype.is_signed else self.sign) ^ -self.descending

    @property
    def changes_nothing(self) -> bool:
        return not self.dtype.is_floating_point and not self._integer_flip

    def has_nan(self, bits: Array) -> bool:
        infinity = INFINITY_BITS[self.dtype]
        if highest(bits) > infinity:
            return True
        return highest(bits.view(UNSIGNED[bits.itemsize])) > infinity - self.sign

    def has_special(self, bits: Array) -> bool:
        """Whether floats hold a NaN or a negative zero, so that their bits do not say which tie."""
        return lowest(bits) == self.sign or self.has_nan(bits)

    def encode(self, bits: Array, out: Array | None = None) -> Array:
        if not self.dtype.is_floating_point:
            return np.bitwise_xor(bits, self._integer_flip, out=out)
        infinity = INFINITY_BITS[self.dtype]
        negative = bits >> (8 * bits.itemsize - 1)
        codes: Array = np.bitwise_and(bits, ~self.sign, out=out)
        if highest(codes) > infinity:
            negative *= codes <= infinity
            np.minimum(codes, infinity + 1, out=codes)
        codes ^= negative
        codes -= negative
        return np.invert(codes, out=codes) if self.descending else codes

    def decode(self, codes: Array, out: Array) -> None:
        """Undo `encode`, up to the signs of zeros and the bits of NaNs: see `restore`."""
        if not self.dtype.is_floating_point:
            np.bitwise_xor(codes, self._integer_flip, out=out)
            return
        ascending = ~codes if self.descending else codes
        np.bitwise_or(np.abs(ascending), ascending & self.sign, out=out)

    def restore(self, decoded: Array, bits: Array) -> None:
        """Give the zeros and NaNs of sorted, decoded rows the bits of those in the unsorted rows.

        Each kind ties, so in a stable sort it keeps its input order.
        """
        if not self.dtype.is_floating_point:
            return
        infinity = INFINITY_BITS[self.dtype]
        if lowest(bits) == self.sign:
            decoded[decoded == 0] = bits[bits & ~self.sign == 0]
        if decoded[:, 0 if self.descending else -1].max() > infinity:
            decoded[decoded > infinity] = bits[bits & ~self.sign > infinity]
