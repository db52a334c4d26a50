"""The steps of selection that torch's operators can do for any backend."""

import torch
from torch import Tensor

from fastsort.backends.base import IDS_RULE
from fastsort.keys import bits_of
from fastsort.torch_internals import assert_on_device


def first(tensor: Tensor, dim: int, count: int, start: int = 0) -> Tensor:
    """A contiguous copy of `count` slices, bit for bit."""
    part = bits_of(tensor).narrow(dim, start, count)
    return part.clone(memory_format=torch.contiguous_format).view(tensor.dtype)


def at(tensor: Tensor, dim: int, places: int | Tensor) -> Tensor:
    """`gather` for any dtype, bit for bit. One place stands for every row's."""
    if isinstance(places, int):
        return first(tensor, dim, 1, places)
    return bits_of(tensor).gather(dim, places).view(tensor.dtype)


def count_nans(keys: Tensor, dim: int) -> Tensor | int:
    """In each row. A plain 0 where it is known, without waiting, that there are none."""
    # On a CPU, a sum is many times quicker than a count. Any NaN shows in it.
    if not keys.is_floating_point() or (keys.is_cpu and not keys.sum().isnan()):
        return 0
    return keys.isnan().sum(dim, keepdim=True)


def median_ranks(keys: Tensor, dim: int, skip_nans: bool) -> Tensor | int:
    length = keys.shape[dim]
    numbers = length - count_nans(keys, dim)
    if isinstance(numbers, int):
        return (length - 1) // 2
    middle = (numbers - 1).clamp_(min=0) // 2
    return middle if skip_nans else middle.where(numbers == length, numbers)


def check_ids(ids: Tensor, size: int) -> None:
    """Raise for bad ids on the CPU. Elsewhere, check them on the device without waiting."""
    low, high = (ids if ids.dtype.is_signed else ids.long()).aminmax()
    if not ids.is_cpu:
        assert_on_device((low >= 0) & (high.long() < size), IDS_RULE)
    elif int(low) < 0 or int(high) >= size:
        stray = ids[int(((ids.long() < 0) | (ids.long() >= size)).nonzero()[0])].item()
        raise ValueError(f"{IDS_RULE} ({size}), but one is {stray}")
