"""Sorts that carry values along, and sorts by several keys."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastsort.backends.cuda.launcher import Launcher, address_of, width_of
from fastsort.backends.cuda.plan.sort import index_bytes
from fastsort.backends.cuda.plan.structs import (
    Column,
    Gate,
    GatherArray,
    PackArrays,
    PairsJob,
    key_type,
)
from fastsort.backends.cuda.plan.target import divide_up
from fastsort.backends.cuda.sorting import sort_vector
from fastsort.keys import narrowest_index_dtype

_WORD_BITS = 64
_WIDEST_ACCESS = 16
UNSIGNED = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32, 8: torch.uint64}


def column_of(keys: Tensor, descending: bool = False) -> Column:
    return Column(keys.data_ptr(), keys.stride()[0], key_type(keys.dtype, descending))


def sort_by_key(
    launcher: Launcher, keys: Tensor, payloads: Sequence[Tensor], descending: bool
) -> tuple[Tensor, ...]:
    """`Backend.sort_by_key`."""
    length = keys.numel()
    values = launcher.output(length, keys.dtype)
    if len(payloads) == 1 and _has_words_for_rows(payload := payloads[0], length):
        launcher.note("carried value", "one small value rides through the sort with its key")
        moved = launcher.output(payload.shape, payload.dtype)
        sort_vector(launcher, keys, values, moved, payloads=payload, descending=descending)
        return values, moved
    order = launcher.scratch(length, narrowest_index_dtype(length)) if payloads else None
    sort_vector(launcher, keys, values, order, descending=descending)
    return (values,) if order is None else (values, *gather(launcher, payloads, order))


def _has_words_for_rows(payload: Tensor, rows: int) -> bool:
    """Whether its rows are small, dense and aligned enough to move as one integer each."""
    row_bytes = payload.nbytes // rows
    return row_bytes in UNSIGNED and payload.is_contiguous() and not payload.data_ptr() % row_bytes


def gather(launcher: Launcher, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
    """`Backend.gather`."""
    launcher.note("gather", "one kernel moves all the values by the sorted positions")
    order = order.contiguous()
    rows = order.numel()
    outputs = [launcher.output((rows, *payload.shape[1:]), payload.dtype) for payload in payloads]
    arrays, sources, most_words = [], [], 0
    for payload, output in zip(payloads, outputs, strict=True):
        if not output.numel():
            continue
        source = payload if payload[0].is_contiguous() else launcher.contiguous(payload)
        sources.append(source)  # Kept until the launch.
        row_bytes = output.nbytes // rows
        stride_bytes = source.stride(0) * source.element_size()
        combined = row_bytes | stride_bytes | source.data_ptr() | _WIDEST_ACCESS
        word_bytes = combined & -combined
        words = row_bytes // word_bytes
        most_words = max(most_words, words)
        arrays.append(
            GatherArray(
                source.data_ptr(), output.data_ptr(), stride_bytes // word_bytes, words, word_bytes
            )
        )
    target = launcher.target
    blocks = target.streaming_blocks(rows * most_words, target.kernels.GATHER_TILE_WORDS)
    launcher.queue.gather(arrays, order.data_ptr(), order.element_size(), rows, blocks)
    return outputs


class _Packer:
    """Measures the columns' ranges on the device, and makes one packed word at a time."""

    def __init__(
        self, launcher: Launcher, keys: Sequence[Tensor], descending: Sequence[bool]
    ) -> None:
        launcher.note("pack", "keys are packed into words by the ranges that the device measures")
        self.launcher = launcher
        self.columns = [column_of(*pair) for pair in zip(keys, descending, strict=True)]
        self.length = keys[0].numel()
        self.most_words = divide_up(8 * sum(key.element_size() for key in keys), _WORD_BITS)
        target = launcher.target
        self.blocks = target.streaming_blocks(self.length, target.kernels.PACK_TILE_KEYS)
        self.ranges = launcher.scratch(2 * len(keys), torch.uint64)
        launcher.queue.measure_columns(
            self.columns, self.length, self.ranges.data_ptr(), self.blocks
        )

    def measured_words(self) -> int:
        """Waits for the device, unless one word is sure to do."""
        if self.most_words == 1:
            return 1
        bounds = self.launcher.read(self.ranges, [0, 2**_WORD_BITS - 1] * len(self.columns))
        bits = sum(
            (high - (inverted_low ^ 2**_WORD_BITS - 1)).bit_length()
            for high, inverted_low in zip(bounds[::2], bounds[1::2], strict=True)
        )
        return max(1, divide_up(bits, _WORD_BITS))

    def pack(
        self,
        word: int,
        words: Tensor,
        needed: Tensor | None = None,
        order: Tensor | None = None,
        order_copy: Tensor | None = None,
    ) -> None:
        arrays = PackArrays(
            self.ranges.data_ptr(),
            words.data_ptr(),
            address_of(needed),
            address_of(order),
            address_of(order_copy),
            width_of(order_copy),
        )
        self.launcher.queue.pack_columns(self.columns, self.length, word, arrays, self.blocks)


def pack(launcher: Launcher, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    """`Backend.pack`."""
    packer = _Packer(launcher, keys, descending)
    words = launcher.scratch((packer.measured_words(), packer.length), torch.uint64)
    for word in range(words.shape[0]):
        packer.pack(word, words[word])
    return words


def lexsort(launcher: Launcher, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
    """`Backend.lexsort`. The sorts of words that the ranges leave unused return at once."""
    length = keys[0].numel()
    order = launcher.output(length, torch.int64)
    if len(keys) == 1:
        sort_vector(launcher, keys[0], None, order, descending=descending[0])
        return order
    packer = _Packer(launcher, keys, descending)
    words = launcher.scratch(length, torch.uint64)
    packer.pack(0, words)
    sort_vector(launcher, words, None, order)
    if packer.most_words > 1:
        needed = launcher.scratch(1, torch.int32)
        positions = launcher.scratch(length, UNSIGNED[index_bytes(launcher.target, length)])
        for word in range(1, packer.most_words):
            packer.pack(word, words, needed, order, positions)
            sort_vector(
                launcher, words, None, order, payloads=positions, gate=Gate(needed.data_ptr(), 1)
            )
    return order


def rank_rows(launcher: Launcher, rows: Tensor) -> Tensor:
    """`ComposedBackend.rank_rows`."""
    (count, width), target = rows.shape, launcher.target
    verdicts, ranks = launcher.scratch(count**2, torch.uint64), launcher.scratch(count, torch.int32)
    tiles = divide_up(width, target.kernels.PACK_TILE_KEYS)
    parts = min(tiles, divide_up(8 * target.card.multiprocessors, count**2))
    addresses = (verdicts.data_ptr(), ranks.data_ptr())
    launcher.queue.rank_rows(
        PairsJob(column_of(rows[0]), rows.stride(0), count, width, parts, *addresses)
    )
    return ranks
