"""Keys as integers: their raw bits, their place in the order, and moving them unchanged."""

import struct

import torch
from torch import Tensor

KEY_DTYPES = (
    torch.bool,
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
)

SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
"""The signed integer type of each width in bytes."""

WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
"""The key types that many of torch's operators lack."""

INFINITY_BITS = {
    torch.float16: 0x7C00,
    torch.bfloat16: 0x7F80,
    torch.float32: 0x7F80_0000,
    torch.float64: 0x7FF0_0000_0000_0000,
}

_DENORMAL: float = struct.unpack("<d", (1).to_bytes(8, "little"))[0]


def flushes_denormals() -> bool:
    """Whether this thread's float comparisons, Python's and torch's, take a denormal for zero.

    They do after `torch.set_flush_denormal(True)`.
    """
    return _DENORMAL == 0.0


def bits_of(keys: Tensor) -> Tensor:
    """A view as signed integers, which every torch operator takes and moves unchanged."""
    return keys.view(SIGNED[keys.element_size()])


def normalized(keys: Tensor) -> Tensor:
    """`keys`, with each True held as 1. Any other byte but 0 is True too."""
    # On a CPU, clamping is twenty times faster than comparing with 0.
    return (
        keys.view(torch.uint8).clamp(max=1).view(torch.bool) if keys.dtype is torch.bool else keys
    )


def order_of(keys: Tensor, descending: bool = False) -> Tensor:
    """Signed integers of the keys' width that ascend as the keys sort. May be a view of `keys`.

    Zeros tie. NaNs tie, above infinity.
    """
    order = bits_of(normalized(keys))
    limits = torch.iinfo(order.dtype)
    if keys.is_floating_point():
        infinity = INFINITY_BITS[keys.dtype]
        magnitude = (order & limits.max).clamp_(max=infinity + 1)
        # As signed integers, the negative numbers are exactly the bits up to those of -inf.
        order = torch.where(order <= limits.min + infinity, -magnitude, magnitude)
    elif not keys.dtype.is_signed and keys.dtype != torch.bool:
        order = order ^ limits.min
    return ~order if descending else order


def differ(left: Tensor, right: Tensor) -> Tensor:
    """Where normalized keys are distinct. Zeros are equal; a NaN equals nothing."""
    if not left.is_floating_point():
        return bits_of(left) != bits_of(right)
    if left.is_cpu and flushes_denormals():
        return (order_of(left) != order_of(right)) | left.isnan()
    return left != right


def signed_bits(bits: int, dtype: torch.dtype) -> int:
    """Unsigned `bits` as the element of `bits_of` that holds them."""
    sign = 1 << (8 * dtype.itemsize - 1)
    return (bits ^ sign) - sign


def narrowest_index_dtype(length: int) -> torch.dtype:
    return torch.int32 if length <= 2**31 else torch.int64


def take_rows(payload: Tensor, order: Tensor) -> Tensor:
    """`payload[order]`, contiguous and bit for bit."""
    rows = payload.new_empty((order.shape[0], *payload.shape[1:]))
    # On a CPU, torch copies strided rows one by one, at ten times the cost of a transpose.
    source, target = payload.contiguous() if payload.is_cpu and payload.ndim > 1 else payload, rows
    if payload.element_size() in SIGNED:
        source, target = bits_of(source), bits_of(rows)
    torch.index_select(source, 0, order, out=target)
    return rows


def index_rows(payload: Tensor, *indices: Tensor) -> Tensor:
    """`payload[indices]`, contiguous, by operators that carry gradients."""
    if payload.dtype in WIDE_UNSIGNED:
        return index_rows(bits_of(payload), *indices).view(payload.dtype)
    return payload[indices].contiguous()
