"""A key's place in the order. No floating-point instruction touches a key."""

from __future__ import annotations

import triton
import triton.language as tl


@triton.jit
def order_of(keys: tl.tensor, flip: tl.tensor) -> tl.tensor:
    """Signed integers that ascend as the keys sort; `flip` is 0, or -1 for descending.

    They lie in the signed range of the keys' width, and are held in at least 32 bits. Zeros tie.
    NaNs tie, above infinity.
    """
    WIDTH: tl.constexpr = keys.dtype.primitive_bitwidth
    if WIDTH == 1:
        order = keys.to(tl.int32)
    else:
        order = keys.to(_signed_type(WIDTH), bitcast=True)
        if WIDTH < 32:
            order = order.to(tl.int32)
        if keys.dtype.is_floating():
            INFINITY: tl.constexpr = (1 << (WIDTH - 1)) - (1 << keys.dtype.fp_mantissa_width)
            magnitude = tl.minimum(order & ((1 << (WIDTH - 1)) - 1), INFINITY + 1)
            # As signed integers, the negative numbers are exactly the bits up to those of -inf.
            order = tl.where(order <= INFINITY - (1 << (WIDTH - 1)), -magnitude, magnitude)
        elif keys.dtype.is_int_unsigned():
            order ^= -(1 << (WIDTH - 1))
    return order ^ flip


@triton.jit
def distinct(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """Zeros are equal; a NaN equals nothing."""
    if left.dtype.is_floating():
        WIDTH: tl.constexpr = left.dtype.primitive_bitwidth
        INFINITY: tl.constexpr = (1 << (WIDTH - 1)) - (1 << left.dtype.fp_mantissa_width)
        order = order_of(left, 0)
        result = (order != order_of(right, 0)) | (order > INFINITY)
    else:
        result = left != right
    return result


@triton.jit
def bit_length(word: tl.tensor) -> tl.tensor:
    """Of a scalar, read as unsigned."""
    shifts = tl.arange(0, word.dtype.primitive_bitwidth)
    return tl.sum(((word >> shifts) != 0).to(tl.int32))


@triton.constexpr_function
def _signed_type(width: int) -> tl.dtype:
    return tl.dtype(f"int{width}")
