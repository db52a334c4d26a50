"""The distinct rows of a matrix of few or wide rows, read no further than tells them apart."""

import numpy as np
import torch

from fastsort.backends.base import RunRequest, Runs
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.arrays import Array
from fastsort.backends.cpu.codes import Coder
from fastsort.backends.cpu.runs import write_runs
from fastsort.backends.cpu.threads import pieces


def unique_rows(rows: Array, dtype: torch.dtype, request: RunRequest) -> Runs:
    """Order by ever more leading columns, until the rows that tie on those tie on all."""
    coder = Coder(dtype)
    columns = max(plan.LEADING_COLUMNS, plan.LEADING_BYTES // (len(rows) * rows.itemsize))
    is_head = np.empty(len(rows), np.bool_)
    is_head[0] = True
    while True:
        texts = _as_texts(rows[:, :columns], coder)
        order = texts.argsort(kind="stable")
        texts = texts.take(order)
        is_head[1:] = texts[1:] != texts[:-1]
        settled = columns >= rows.shape[1] and (coder.nan is None or not coder.has_nan(rows))
        if settled or _settle_ties(rows, coder, order, is_head):
            return write_runs(is_head, rows, dtype, order, request)
        columns *= plan.LEADING_COLUMNS


def _as_texts(rows: Array, coder: Coder) -> Array:
    """For each row, one byte string that orders and ties as the row does."""
    codes = rows if coder.changes_nothing else coder.encode(rows)
    big_endian = (codes ^ coder.sign).byteswap(True)
    return big_endian.view((np.void, rows.shape[1] * rows.itemsize))[:, 0]


def _settle_ties(rows: Array, coder: Coder, order: Array, is_head: Array) -> bool:
    """Compare each row that is not yet a head, whole, with the one before it in `order`.

    Flags those that are not equal. Returns whether all the pairs tie.
    """
    if np.count_nonzero(is_head) == len(is_head):
        return True
    tied, width, all_tie = (~is_head).nonzero()[0], rows.shape[1], True
    for batch in pieces(len(tied), max(1, plan.PIECE_KEYS // width)):
        places = tied[batch]
        ours, theirs = _pick(rows, order.take(places - 1)), _pick(rows, order.take(places))
        for columns in pieces(width, plan.RUN_PIECE_KEYS):
            differ, unequal = _compare(ours[:, columns], theirs[:, columns], coder)
            is_head[places] |= unequal
            if differ:
                all_tie = False
                break
    return all_tie


def _pick(rows: Array, picks: Array) -> Array:
    return rows[picks[0], None] if len(picks) == 1 else rows.take(picks, 0)


def _compare(ours: Array, theirs: Array, coder: Coder) -> tuple[bool, Array | bool]:
    """Whether any pair of rows fails to tie, and which pairs are not equal.

    Rows that hold NaNs can tie, but are never equal.
    """
    changes = ours != theirs
    differ = bool(np.count_nonzero(changes))
    if coder.nan is not None and (
        coder.has_special(ours) or (differ and coder.has_special(theirs))
    ):
        codes = coder.encode(ours)
        changes = codes != coder.encode(theirs)
        return bool(changes.any()), (changes | (codes == coder.nan)).any(1)
    return differ, differ and changes.any(1)
