"""The primitives that follow from `sort` and `find_runs`, for any backend to inherit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastsort.backends.base import Backend, RunRequest, Runs, Sorted, new_outputs
from fastsort.backends.compose import select
from fastsort.backends.compose.packing import pack_orders, stack_orders
from fastsort.backends.compose.rows import consecutive_rows, unique_rows
from fastsort.keys import narrowest_index_dtype, order_of, take_rows

_ID_DTYPES = (torch.uint8, torch.int16, torch.int32, torch.int64)


class ComposedBackend(Backend):
    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        outputs = new_outputs(keys, values, index_dtype)
        self.sort(keys, dim, descending, *outputs)
        return outputs

    def _sort_to_scratch(
        self,
        keys: Tensor,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
        dim: int = 0,
    ) -> Sorted:
        if self.rehearsal:
            self.rehearsal.counts_all = False
        return self.sort_to_new(keys, dim, descending, values, index_dtype)

    def argsort(self, keys: Tensor, descending: bool = False) -> Tensor:
        order: Tensor = self._sort_to_scratch(keys, descending, False, torch.int64)[1]
        return order

    def sort_by_key(
        self, keys: Tensor, payloads: Sequence[Tensor], descending: bool
    ) -> tuple[Tensor, ...]:
        values, order = self._sort_to_scratch(
            keys, descending, True, narrowest_index_dtype(len(keys))
        )
        return (values, *self.gather(payloads, order))

    def gather(self, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
        return [take_rows(payload, order) for payload in payloads]

    def lexsort(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        if len(keys) == 1:
            return self.argsort(keys[0], descending[0])
        self.note("pack", "keys are packed into 64-bit words, which are sorted one by one")
        if self.on_host and keys[0].is_cpu:
            return self.order_words(self.pack(keys, descending))
        # The host may not learn the ranges. The words that they leave unused are all zero.
        most_words = -(-sum(key.element_size() for key in keys) // 8)
        return self.order_words(pack_orders(stack_orders(keys, descending), most_words))

    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        return pack_orders(stack_orders(keys, descending), 1 if self.rehearsal else None)

    def order_words(self, words: Tensor) -> Tensor:
        order = self.argsort(words[0])
        for word in words[1:]:
            (order,) = self.gather((order,), self.argsort(self.gather((word,), order)[0]))
        return order

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        index_dtype = narrowest_index_dtype(len(keys)) if request.needs_positions else None
        values, order = self._sort_to_scratch(keys, False, True, index_dtype)
        return self.find_runs(values, order if index_dtype else None, request)

    def unique_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        return unique_rows(self, rows, request, self.rank_rows)

    def rank_rows(self, rows: Tensor) -> Tensor:
        """For each of a few rows, how many are smaller. NaNs tie."""
        orders = order_of(rows)
        # argmax gives the first of equal maxima: the first column that differs, or else column 0.
        deciding = (orders.unsqueeze(1) != orders).view(torch.uint8).argmax(2)
        mine = orders.gather(1, deciding)
        return (mine > mine.t()).sum(1)

    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        return consecutive_rows(self, rows, request)

    def top(
        self, keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
    ) -> Sorted:
        found = self._sort_to_scratch(keys, descending, True, index_dtype, dim)
        return select.first(found[0], dim, k), select.first(found[1], dim, k)

    def select(self, keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
        index_dtype = torch.int64 if indexed else None
        values, order = self._sort_to_scratch(keys, False, True, index_dtype, dim)
        return select.at(values, dim, ranks), select.at(order, dim, ranks) if indexed else None

    def median(self, keys: Tensor, dim: int, skip_nans: bool, indexed: bool) -> Sorted:
        return self.select(keys, dim, select.median_ranks(keys, dim, skip_nans), indexed)

    def group_by(self, ids: Tensor, size: int, index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        if not ids.is_cpu:
            select.check_ids(ids, size)
        # A radix sort makes a pass for each byte of its keys, whatever their range.
        narrow = next(each for each in _ID_DTYPES if size <= torch.iinfo(each).max + 1)
        ascending, order = self._sort_to_scratch(ids.to(narrow), False, True, index_dtype)
        groups = torch.arange(size, dtype=narrow, device=ids.device)
        ends = torch.searchsorted(ascending, groups, right=True, out_int32=order.itemsize == 4)
        return order, torch.nn.functional.pad(ends, (1, 0))
