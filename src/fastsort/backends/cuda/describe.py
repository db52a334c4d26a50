"""Explains a call by rehearsing it, so that the account cannot differ from what would run."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from fastsort.backends.base import Call, Route
from fastsort.backends.compose.plan import FEW_KEYS, compares_all_pairs
from fastsort.backends.cuda import distinct, keyed, sorting
from fastsort.backends.cuda.launcher import Rehearsal
from fastsort.backends.cuda.plan.target import Target


def describe(target: Target, call: Call) -> Route:
    rehearsal = Rehearsal(target)
    _rehearse(rehearsal, call)
    return Route(
        " + ".join(rehearsal.notes),
        "; ".join(rehearsal.notes.values()),
        tuple(_launch_line(*launch) for launch in rehearsal.queue.rehearsed()),
        rehearsal.scratch_bytes,
        target.tuning_source,
    )


def _rehearse(rehearsal: Rehearsal, call: Call) -> None:
    keys = call.keys[0]
    if call.operation == "sort":
        assert call.dim is not None
        values = torch.empty_like(keys, device="meta") if call.values else None
        indices = None
        if call.index_dtype is not None:
            indices = torch.empty_like(keys, dtype=call.index_dtype, device="meta")
        sorting.sort_rows(rehearsal, keys, call.dim, False, values, indices)
    elif call.operation == "sort_by_key":
        keyed.sort_by_key(rehearsal, keys, call.payloads, False)
    elif call.operation == "segmented_sort":
        offsets = rehearsal.output(call.segments + 1, torch.int64)
        sorting.sort_segments(rehearsal, keys, offsets, False)
    elif call.operation == "lexsort":
        columns = _first_columns(rehearsal, call.keys)
        keyed.lexsort(rehearsal, columns, [False] * len(columns))
    elif call.dim is not None:
        _rehearse_rows(rehearsal, call, keys.movedim(call.dim, 0))
    else:
        flat = keys if keys.ndim == 1 else rehearsal.output(keys.numel(), keys.dtype)
        _rehearse_flat(rehearsal, call, flat)


def _rehearse_flat(rehearsal: Rehearsal, call: Call, keys: torch.Tensor) -> None:
    if call.operation == "unique":
        distinct.unique(rehearsal, keys, call.request)
    else:
        distinct.find_runs(rehearsal, keys, None, call.request)


def _rehearse_rows(rehearsal: Rehearsal, call: Call, rows: torch.Tensor) -> None:
    """The later steps depend on the keys, so this shows the case in which one word is enough."""
    rehearsal.note("rows", "each slice is reduced to words; these are the kernels for one word")
    count, width = rows.shape[0], rows[0].numel()
    matrix = rehearsal.output((count, width), rows.dtype)
    if call.operation == "unique" and width > FEW_KEYS and compares_all_pairs(count, width):
        rehearsal.note("all pairs", "torch operators rank so few slices by comparing each pair")
    elif call.operation == "unique":
        columns = _first_columns(rehearsal, matrix[:, : FEW_KEYS + 1].unbind(1))
        keyed.pack(rehearsal, columns, [False] * len(columns))
    _rehearse_flat(rehearsal, call, rehearsal.scratch(count, torch.uint64))
    keyed.gather(rehearsal, (matrix,), rehearsal.output(count, torch.int64))


def _first_columns(rehearsal: Rehearsal, columns: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    if len(columns) > FEW_KEYS:
        rehearsal.note("condense", "so many keys are first joined into a few by torch operators")
    return columns[:FEW_KEYS]


def _launch_line(name: str, blocks: int, threads: int, shared_bytes: int, tile_keys: int) -> str:
    if not blocks:
        return name
    tile = f", tiles of {tile_keys:,} keys" if tile_keys else ""
    return f"{name}: {blocks:,} x {threads} threads, {shared_bytes:,} shared bytes{tile}"
