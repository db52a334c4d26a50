"""Runs of equal neighbours, from torch's operators."""

import torch
from torch import Tensor

from fastsort.backends.base import RunRequest, Runs
from fastsort.keys import bits_of, differ, normalized, signed_bits, take_rows


def run_heads(keys: Tensor) -> Tensor:
    """Which keys start a run; for 2-D `keys`, which rows do."""
    changes = differ(keys[1:], keys[:-1])
    if changes.ndim > 1:
        changes = changes.any(1)
    return torch.cat((changes.new_ones(1), changes))


def find_runs(keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
    """`Backend.find_runs` on any device."""
    keys, length, size = normalized(keys), keys.shape[0], request.size
    heads = run_heads(keys)
    inverse = counts = index = total = None
    if request.inverse or size is not None:
        runs_so_far = heads.cumsum(0)
    if size is None:
        starts = heads.nonzero().view(-1)
        values = take_rows(keys, starts)
        if request.counts:
            counts = starts.diff(append=starts.new_full((1,), length))
        if request.index:
            index = starts if order is None else order.index_select(0, starts).long()
    else:
        # A run that does not exist starts at `length`, so its count comes out as 0.
        bounds = torch.searchsorted(runs_so_far, torch.arange(1, size + 2, device=keys.device))
        padding = bounds[:-1] == length
        starts = bounds[:-1].clamp(max=length - 1)
        values = pad_rows(take_rows(keys, starts), padding, request.fill)
        total = runs_so_far[-1].clone()
        if request.counts:
            counts = bounds.diff()
        if request.index:
            index = starts if order is None else order.index_select(0, starts).long()
            index.masked_fill_(padding, -1)
    if request.inverse:
        inverse = runs_so_far.sub_(1)
        if order is not None:
            inverse = torch.empty_like(inverse).scatter_(0, order.long(), inverse)
    return Runs(values, inverse, counts, index, total)


def pad_rows(rows: Tensor, padding: Tensor, fill: int) -> Tensor:
    """Set the rows that `padding` marks to the key whose bits are `fill`, in place."""
    mask = padding.unsqueeze(1) if rows.ndim == 2 else padding
    bits_of(rows).masked_fill_(mask, signed_bits(fill, rows.dtype))
    return rows


def no_runs(keys: Tensor, request: RunRequest) -> Runs:
    """The result for `keys` that have no rows."""
    size = request.size or 0
    values = keys.new_empty((size, *keys.shape[1:]))
    bits_of(values).fill_(signed_bits(request.fill, keys.dtype))

    def filled(shape: tuple[int, ...], value: int) -> Tensor:
        return keys.new_full(shape, value, dtype=torch.int64)

    return Runs(
        values,
        filled((0,), 0) if request.inverse else None,
        filled((size,), 0) if request.counts else None,
        filled((size,), -1) if request.index else None,
        None if request.size is None else filled((), 0),
    )
