"""The distinct rows of a matrix: `unique` and `unique_consecutive` along a dimension.

Each route reduces a row to one integer code, finds the runs of the codes, and gathers the rows.
"""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from fastsort.backends.base import Backend, RunRequest, Runs
from fastsort.backends.compose.packing import condense
from fastsort.backends.compose.plan import FEW_KEYS, compares_all_pairs
from fastsort.backends.compose.runs import pad_rows, run_heads
from fastsort.keys import bits_of, differ, order_of


def unique_rows(
    backend: Backend, rows: Tensor, request: RunRequest, rank_rows: Callable[[Tensor], Tensor]
) -> Runs:
    """`Backend.unique_rows`."""
    backend.note("rows", "each slice is reduced to words, as few as the keys' ranges allow")
    count, width = rows.shape
    may_wait = request.size is None
    if width <= FEW_KEYS:
        keys = rows.unbind(1)[::-1]
    elif not (backend.on_host and rows.is_cpu) and compares_all_pairs(count, width):
        backend.note("all pairs", "so few slices are ranked by comparing each pair")
        keys = (rank_rows(rows),)
    elif may_wait and (runs := _unique_by_leading_columns(backend, rows, request)):
        return _with_rows(backend, rows, runs, request)
    else:
        keys = condense(backend, order_of(rows).flip(1).t(), may_wait).unbind()
    if rows.is_floating_point():
        # Rows that tie hold their NaNs in the same places, so one more key can part them.
        positions = torch.arange(count, device=rows.device)
        keys = (positions * rows.isnan().any(1), *keys)
    return _with_rows(backend, rows, _unique_by_keys(backend, keys, _for_codes(request)), request)


def consecutive_rows(backend: Backend, rows: Tensor, request: RunRequest) -> Runs:
    """The runs of equal neighbouring rows."""
    backend.note("rows", "torch operators compare neighbouring slices")
    runs = backend.find_runs(run_heads(rows).cumsum(0), None, _for_codes(request))
    return _with_rows(backend, rows, runs, request)


def _for_codes(request: RunRequest) -> RunRequest:
    """What `_with_rows` needs to know of the codes' runs."""
    return request._replace(index=True, fill=0)


def _unique_by_leading_columns(backend: Backend, rows: Tensor, request: RunRequest) -> Runs | None:
    """The runs, if the rows that agree in their first few columns are equal throughout."""
    leading = rows[:, :FEW_KEYS].unbind(1)[::-1]
    runs = _unique_by_keys(backend, leading, _for_codes(request)._replace(inverse=True))
    assert runs.index is not None and runs.inverse is not None
    if runs.index.shape[0] < rows.shape[0]:
        (firsts,) = backend.gather((rows,), runs.index[runs.inverse])
        if differ(firsts, rows).any():
            return None
    return runs if request.inverse else runs._replace(inverse=None)


def _unique_by_keys(backend: Backend, keys: tuple[Tensor, ...], request: RunRequest) -> Runs:
    """The runs of positions that tie on every key. NaNs tie here, and `values` means nothing."""
    if len(keys) == 1:
        return backend.unique(keys[0], request)
    if request.size is None:
        words = backend.pack(keys, (False,) * len(keys))
        if words.shape[0] == 1:
            return backend.unique(words[0], request)
        order = backend.order_words(words)
        heads = reduce(Tensor.logical_or_, (_heads(backend, word, order) for word in words))
        del words
    else:
        order = backend.lexsort(keys, (False,) * len(keys))
        columns = (order_of(key) if key.is_floating_point() else bits_of(key) for key in keys)
        heads = _heads(backend, torch.stack(list(columns), 1), order)
    return backend.find_runs(heads.cumsum(0), order, request)


def _heads(backend: Backend, keys: Tensor, order: Tensor) -> Tensor:
    return run_heads(backend.gather((keys,), order)[0])


def _with_rows(backend: Backend, rows: Tensor, runs: Runs, request: RunRequest) -> Runs:
    """The runs of codes, with the first row of each as its value."""
    first = runs.index
    assert first is not None
    if request.size is None:
        (values,) = backend.gather((rows,), first)
    elif request.size == 0:
        values = rows.new_empty((0, rows.shape[1]))
    else:
        values = pad_rows(backend.gather((rows,), first.clamp(min=0))[0], first < 0, request.fill)
    return runs._replace(values=values, index=first if request.index else None)
