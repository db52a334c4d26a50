"""Selection: part of each sorted row, from whichever route the plan finds best."""

import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.backends.cuda.launcher import Launcher
from fastsort.backends.cuda.plan.structs import Selection
from fastsort.backends.cuda.sorting import prepare_rows


def select(
    launcher: Launcher,
    keys: Tensor,
    dim: int,
    descending: bool,
    selection: Selection,
    index_dtype: torch.dtype | None,
    ranks: Tensor | None = None,
) -> Sorted:
    """The results are contiguous. With `ranks`, they have one entry for each."""
    columns = selection.count if ranks is None else ranks.shape[dim]
    shape = (*keys.shape[:dim], columns, *keys.shape[dim + 1 :])
    values = launcher.output(shape, keys.dtype)
    indices = launcher.output(shape, index_dtype) if index_dtype else None
    call = (launcher.target, keys.dtype, descending, keys.shape, dim)
    sink = (values.stride(), True, index_dtype, selection)
    rows = prepare_rows(*call, keys.stride(), *sink)
    if rows.sort is None:
        keys = launcher.contiguous(keys)
        rows = prepare_rows(*call, keys.stride(), *sink)
    if ranks is None:
        rows.run(launcher, keys, values, indices)
        return values, indices
    ranks = launcher.contiguous(ranks)
    for column in range(columns):
        own_values = values.select(dim, column)
        own_indices = None if indices is None else indices.select(dim, column)
        rows.run(launcher, keys, own_values, own_indices, ranks.select(dim, column).data_ptr())
    return values, indices
