"""torch's own sort, held to fastsort's order. It serves any device."""

import math

import torch
from torch import Tensor

from fastsort.backends.base import (
    FEWEST_SELECTED_ROWS,
    NEIGHBOURS,
    OFFSETS_RULE,
    RunRequest,
    Runs,
    Sorted,
)
from fastsort.backends.compose import plan, select
from fastsort.backends.compose.backend import ComposedBackend
from fastsort.backends.compose.runs import find_runs
from fastsort.keys import (
    WIDE_UNSIGNED,
    bits_of,
    flushes_denormals,
    narrowest_index_dtype,
    normalized,
    order_of,
)
from fastsort.torch_internals import assert_on_device, native_unique, native_unique_consecutive

_LONGEST_DEVICE_ROW = 2**31 - 1
_EXACT = ("torch.sort", "torch's stable sort orders these keys as fastsort does")


def torch_sorts_exactly(keys: Tensor) -> bool:
    """Whether stable `torch.sort` gives fastsort's result for such keys."""
    if not keys.is_cpu:
        # On a GPU it orders NaNs by their sign, and may order bools by their byte.
        return keys.dtype not in (*WIDE_UNSIGNED, torch.bool) and not keys.is_floating_point()
    if _ties_denormals(keys):
        return False
    # Its radix sort, for long vectors, lacks these types.
    return keys.dtype not in WIDE_UNSIGNED or keys.ndim > 1 or keys.numel() < plan.TORCH_GRAIN


def torch_finds_exactly(keys: Tensor, consecutive: bool, dim: int | None) -> bool:
    """Whether torch's own `unique` or `unique_consecutive` gives fastsort's result for `keys`.

    They are flat, unless `dim` is set.
    """
    if consecutive:
        return keys.is_cpu and not _ties_denormals(keys)
    if dim is not None or not torch_sorts_exactly(keys):
        return False
    if not keys.is_floating_point():
        return keys.is_cpu or keys.numel() <= _LONGEST_DEVICE_ROW
    # Its sort is not stable here, which shows only in NaNs and the signs of zeros.
    negative_zero = -1 << (8 * keys.itemsize - 1)
    return int(bits_of(keys).min()) != negative_zero and not math.isnan(keys.max())


def _ties_denormals(keys: Tensor) -> bool:
    return flushes_denormals() and keys.is_floating_point()


def check_offsets(offsets: Tensor, length: int) -> None:
    """Raise for bad offsets on the CPU. Elsewhere, check them on the device without waiting."""
    valid = (offsets[0] == 0) & (offsets[-1].long() == length) & (offsets[1:] >= offsets[:-1]).all()
    if not offsets.is_cpu:
        assert_on_device(valid, OFFSETS_RULE)
    elif not valid:
        falls = (offsets[1:] < offsets[:-1]).nonzero()
        found = (
            f"they fall after offsets[{int(falls[0])}]"
            if len(falls)
            else f"they run from {int(offsets[0])} to {int(offsets[-1])}"
        )
        raise ValueError(f"{OFFSETS_RULE} ({length}), but {found}")


class TorchBackend(ComposedBackend):
    name = "torch"
    on_host = True

    def refusal(self, device: torch.device) -> str | None:
        return None

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        if not keys.is_cpu and keys.shape[dim] > _LONGEST_DEVICE_ROW:
            raise RuntimeError(
                f"torch cannot sort {keys.shape[dim]} keys in one row on {keys.device}, only "
                f"{_LONGEST_DEVICE_ROW}: use fastsort's cuda backend, or move input to the CPU"
            )
        if not torch_sorts_exactly(keys):
            self.note("torch.sort on integers", "the keys are first mapped to signed integers")
            order = torch.sort(order_of(keys), stable=True, dim=dim, descending=descending)[1]
            if values is not None:
                torch.gather(bits_of(normalized(keys)), dim, order, out=bits_of(values))
        elif _torch_can_fill(values, keys.dtype) and _torch_can_fill(indices, torch.int64):
            self.note(*_EXACT)
            out = (
                torch.empty_like(keys) if values is None else values,
                torch.empty_like(keys, dtype=torch.int64) if indices is None else indices,
            )
            torch.sort(keys, stable=True, dim=dim, descending=descending, out=out)
            return
        else:
            self.note(*_EXACT)
            ordered, order = torch.sort(keys, stable=True, dim=dim, descending=descending)
            if values is not None:
                bits_of(values).copy_(bits_of(ordered))
        if indices is not None:
            indices.copy_(order)

    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        # Allocating here and passing out= would add a tenth to a small sort.
        if index_dtype is not torch.int32 and keys.is_cpu and torch_sorts_exactly(keys):
            self.note(*_EXACT)
            return torch.sort(keys, stable=True, dim=dim, descending=descending)
        return super().sort_to_new(keys, dim, descending, values, index_dtype)

    def sort_segments(self, keys: Tensor, offsets: Tensor, descending: bool) -> Sorted:
        self.note("two sorts", "the keys are sorted, and then stably by segment")
        length = keys.shape[0]
        if not keys.is_cpu:
            check_offsets(offsets, length)
        order = self.argsort(keys, descending)
        narrow = narrowest_index_dtype(offsets.shape[0] + 1) == torch.int32
        segments = torch.searchsorted(
            offsets.long().contiguous(),
            torch.arange(length, device=keys.device),
            right=True,
            out_int32=narrow,
        )
        order = order[torch.sort(segments[order], stable=True)[1]]
        return self.gather((normalized(keys),), order)[0], order

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        self.note(*NEIGHBOURS)
        if request.size is not None or not torch_finds_exactly(keys, True, None):
            return find_runs(keys, order, request)
        runs = _native_consecutive(keys, None, request)
        if order is None:
            return runs
        values, inverse, counts, index, _ = runs
        if inverse is not None:
            inverse = torch.empty_like(inverse).scatter_(0, order.long(), inverse)
        return Runs(values, inverse, counts, None if index is None else order[index].long())

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        if not request.index and request.size is None and torch_sorts_exactly(keys):
            self.note("torch.unique", "torch's kernel is exact, unless there is a -0.0 or a NaN")
            if torch_finds_exactly(keys, False, None):
                return _native_runs(request, *native_unique(keys, True, *request[:2]))
        self.note("torch's sort, then runs", "torch.unique alone may give another result")
        # torch makes int64 indices whether they are wanted or not.
        values, order = self.sort_to_new(keys, 0, False, True, torch.int64)
        return self.find_runs(values, order if request.needs_positions else None, request)

    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        count = rows.shape[0]
        exact = request.size is None and torch_finds_exactly(rows, True, 0)
        if exact and plan.torch_finds_runs_of_rows_faster(count, rows.nbytes // count):
            self.note(*NEIGHBOURS)
            return _native_consecutive(rows, 0, request)
        return super().consecutive_rows(rows, request)

    def top(
        self, keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
    ) -> Sorted:
        worth_trying = keys.numel() >= plan.FEWEST_SELECTED_KEYS and 4 * k <= keys.shape[dim]
        if keys.is_cpu and worth_trying and select.torch_compares(keys):
            self.note("torch.topk", "its result is the stable one, unless some of its keys tie")
            if found := select.top_from_torch(keys, dim, k, descending, index_dtype):
                return found
        if not plan.torch_sorts_sooner(keys, dim) and (width := plan.chunk_width(keys, dim, k)):
            return select.top_by_chunks(self, keys, dim, k, descending, index_dtype, width)
        return super().top(keys, dim, k, descending, index_dtype)

    def select(self, keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
        busy = keys.is_cpu or keys.numel() >= FEWEST_SELECTED_ROWS * keys.shape[dim]
        if not isinstance(ranks, int) or not busy or plan.torch_sorts_sooner(keys, dim):
            return super().select(keys, dim, ranks, indexed)
        self.note("torch.kthvalue", "it finds the key, and a count of its copies the stable index")
        values, indices = select.select_from_torch(keys, dim, ranks)
        return values, indices if indexed else None

    def median(self, keys: Tensor, dim: int, skip_nans: bool, indexed: bool) -> Sorted:
        exact = keys.is_cpu and select.torch_compares(keys)
        if not exact or (skip_nans and select.may_hold_nans(keys)):
            return super().median(keys, dim, skip_nans, indexed)
        self.note("torch.median", "on a CPU it breaks ties by index, as fastsort does")
        # torch misreads a dimension of stride 0.
        values, indices = (keys if keys.stride(dim) else keys.contiguous()).median(dim, True)
        return values, indices if indexed else None


def _native_consecutive(keys: Tensor, dim: int | None, request: RunRequest) -> Runs:
    values, inverse, counts = native_unique_consecutive(
        keys, request.inverse, request.counts or request.index, dim
    )
    index = counts.cumsum(0).sub_(counts) if request.index else None
    return _native_runs(request, values, inverse, counts)._replace(index=index)


def _torch_can_fill(output: Tensor | None, dtype: torch.dtype) -> bool:
    # torch sorts long integer vectors on a CPU by another routine, meant for dense outputs.
    return output is None or (output.dtype is dtype and (output.ndim > 1 or output.is_contiguous()))


def _native_runs(request: RunRequest, values: Tensor, inverse: Tensor, counts: Tensor) -> Runs:
    return Runs(
        trim(values),
        inverse if request.inverse else None,
        trim(counts) if request.counts else None,
    )


def trim(output: Tensor) -> Tensor:
    """torch shrinks its outputs in place, so they keep a storage as large as the input."""
    return output if output.untyped_storage().nbytes() == output.nbytes else output.clone()


TORCH = TorchBackend()
