"""Random inputs, made on the generator's device so that none crosses the bus."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from fastsort.keys import KEY_DTYPES

Shape = tuple[int, ...]
Keys = Callable[[Shape, torch.dtype, Generator], Tensor]
Companion = Callable[[Tensor, Generator], Tensor]

_LONGEST_SEGMENT = 100_000


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


DTYPES = {dtype_name(dtype): dtype for dtype in KEY_DTYPES}


def bits(tensor: Tensor) -> Tensor:
    """A view as signed integers, which every torch operator takes and none rounds."""
    return tensor.view(DTYPES[f"int{8 * tensor.element_size()}"])


def uniform(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    """Integers over their full range; floats between -1 and 1."""
    keys = torch.empty(shape, dtype=dtype, device=generator.device)
    if dtype.is_floating_point:
        return keys.uniform_(-1, 1, generator=generator)
    if dtype == torch.bool:
        return keys.random_(generator=generator)
    bits(keys).random_(torch.iinfo(bits(keys).dtype).min, None, generator=generator)
    return keys


def random(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    """Integers over their full range; normal floats."""
    if not dtype.is_floating_point:
        return uniform(shape, dtype, generator)
    return torch.randn(shape, dtype=dtype, device=generator.device, generator=generator)


def below(limit: int, shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    return torch.randint(limit, shape, dtype=dtype, device=generator.device, generator=generator)


def ascending(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    keys = random((math.prod(shape),), dtype, generator)
    if dtype.is_signed:
        return keys.sort().values.view(shape)
    # torch cannot sort every unsigned dtype: sort as signed, then move the range up by half.
    sign = 0 if dtype == torch.bool else torch.iinfo(bits(keys).dtype).min
    return (bits(keys).sort().values ^ sign).view(dtype).view(shape)


def few(kinds: int, shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    palette = bits(random((kinds,), dtype, generator))
    return palette[below(kinds, shape, torch.int64, generator)].view(dtype)


def sparse_mask(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    return (_unit(math.prod(shape), generator, torch.float32) <= 0.03).to(dtype).view(shape)


def splats(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    """A 13-bit screen tile above the bits of a positive float32 depth."""
    depth = 0.2 + 100 * _unit(math.prod(shape), generator, torch.float32).view(shape)
    return below(1 << 13, shape, dtype, generator) << 32 | bits(depth)


def hashed_zipf(shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    ids = zipf(1.1, math.prod(shape), generator)
    # Each step is one-to-one modulo 2^64, so that the frequencies stay Zipf's.
    for multiplier in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        ids *= multiplier
        ids ^= (ids >> 32) & 0xFFFFFFFF
    return ids.to(dtype).view(shape)


def zipf(exponent: float, count: int, generator: Generator) -> Tensor:
    """Ranks from 1, by rejection from a rounded Pareto (Devroye, 1986)."""
    tail = exponent - 1
    kept = torch.empty(0, dtype=torch.int64, device=generator.device)
    while (wanted := count - len(kept)) > 0:
        rank = _unit(2 * wanted, generator).pow_(-1 / tail).floor_()
        mass = -torch.expm1(-tail * torch.log1p(1 / rank)) * rank
        accept = (_unit(2 * wanted, generator) * mass <= 1 - 2**-tail) & (rank < 2.0**63)
        kept = torch.cat([kept, rank[accept][:wanted].long()])
    return kept


def payload(keys: Tensor, generator: Generator) -> Tensor:
    return uniform((len(keys),), torch.int32, generator)


def power_law_offsets(keys: Tensor, generator: Generator) -> Tensor:
    """One segment in k is at least k - 1 long. The same for every copy of an input."""
    lengths = 1 / _unit(len(keys), Generator(generator.device).manual_seed(0))
    ends = (lengths - 1).clamp_(max=_LONGEST_SEGMENT).long().cumsum(0)
    return torch.cat([ends.new_zeros(1), ends[ends < len(keys)], ends.new_full((1,), len(keys))])


def _unit(count: int, generator: Generator, dtype: torch.dtype = torch.float64) -> Tensor:
    """Uniform in (0, 1]."""
    return 1 - torch.rand(count, dtype=dtype, device=generator.device, generator=generator)
