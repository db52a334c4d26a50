"""What a backend supplies, and the compositions that it gets for free.

Primitives take checked arguments: plain strided tensors of a supported dtype on one device, with no
lazy negation, no autograd history and at least one key. They never write an input. Any
non-zero byte of a bool key is True, and comes out as 1.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from fastsort.backends.compose.gather import take_rows
from fastsort.backends.compose.lexsort import order_of_words, sort_by_words
from fastsort.backends.compose.packing import pack_orders, stack_orders
from fastsort.backends.compose.rows import consecutive_rows, unique_rows
from fastsort.backends.compose.runs import RunRequest, Runs

__all__ = [
    "Backend",
    "Call",
    "Operation",
    "Route",
    "RunRequest",
    "Runs",
    "Sorted",
    "narrowest_index_dtype",
    "new_outputs",
]

Operation = Literal[
    "sort", "sort_by_key", "segmented_sort", "lexsort", "unique", "unique_consecutive"
]
Sorted = tuple[Any, Any]
"""The values and the indices. One that was not asked for may be None."""


class Call(NamedTuple):
    """A checked call, as `explain` hands it to a backend."""

    operation: Operation
    keys: tuple[Tensor, ...]
    """One tensor, except for lexsort."""
    dim: int | None = None
    """Set for sort, and for unique along a dimension."""
    values: bool = True
    index_dtype: torch.dtype | None = torch.int64
    payloads: tuple[Tensor, ...] = ()
    segments: int = 0
    request: RunRequest = RunRequest()

    @property
    def indexed(self) -> bool:
        """Whether positions are wanted: indices, an inverse or first indices."""
        if self.operation.startswith("unique") and self.dim is None:
            return self.request.needs_positions
        return self.index_dtype is not None


class Route(NamedTuple):
    """How a backend would serve a call."""

    name: str
    why: str
    kernels: tuple[str, ...] = ()
    """One line per launch, with its tile size."""
    workspace_bytes: int | None = None
    """None where the backend does not control its temporaries."""
    tuning: str = "default"
    """Where the tile shapes and thresholds came from."""


class Backend(ABC):
    name: str

    @abstractmethod
    def refusal(self, device: torch.device) -> str | None:
        """Why this backend cannot run on `device`, and the mend; None if it can.

        The answer is kept for good, so a failure that may pass, such as a full card, raises.
        """

    def outruns_torch(
        self,
        operation: Operation,
        keys: Tensor,
        dim: int | None,
        descending: bool = False,
        indexed: bool = True,
    ) -> bool:
        """Whether `auto` should prefer this backend to torch's own kernels. On the hot path.

        `indexed` says whether positions are wanted: indices, an inverse or first indices.
        """
        return True

    @abstractmethod
    def describe(self, call: Call) -> Route:
        """The route for `call`, without running anything."""

    @abstractmethod
    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        """Sort along `dim`, which is in `range(keys.ndim)`, into one output or both.

        Outputs have the shape of `keys`, any strides, and share no memory with it. `indices` is
        int64, or int32 where that fits.
        """

    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        """`sort` into new tensors, with the strides of `torch.empty_like(keys)`."""
        outputs = new_outputs(keys, values, index_dtype)
        self.sort(keys, dim, descending, *outputs)
        return outputs

    @abstractmethod
    def sort_segments(
        self, keys: Tensor, offsets: Tensor, descending: bool
    ) -> tuple[Tensor, Tensor]:
        """Sorted keys and int64 indices. Offsets on a GPU are unchecked: check them there."""

    @abstractmethod
    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        """The runs of equal neighbours in 1-D `keys`. Zeros are equal; a NaN equals nothing.

        `order`, int32 or int64, gives each key's input position; None means the identity. Waits
        for the device once, or never with `request.size`.
        """

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        """The distinct values of 1-D `keys`, ascending."""
        values = keys.new_empty(keys.shape)
        order = None
        if request.needs_positions:
            order = keys.new_empty(keys.shape, dtype=narrowest_index_dtype(keys.numel()))
        self.sort(keys, 0, False, values, order)
        return self.find_runs(values, order, request)

    def sort_by_key(
        self, keys: Tensor, payloads: Sequence[Tensor], descending: bool
    ) -> tuple[Tensor, ...]:
        """1-D `keys` sorted, then each payload with its rows in that order."""
        values = keys.new_empty(keys.shape)
        order = keys.new_empty(keys.shape, dtype=narrowest_index_dtype(keys.numel()))
        self.sort(keys, 0, descending, values, order)
        return (values, *self.gather(payloads, order))

    def gather(self, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
        """`payload[order]`, contiguous, for payloads of any dtype, rank and strides."""
        return [take_rows(payload, order) for payload in payloads]

    def lexsort(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        """The int64 permutation that orders by the last of the 1-D `keys` first."""
        return sort_by_words(self, keys, descending)

    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        """The 1-D `keys` packed by their measured ranges, as uint64 of shape (words, length).

        Positions compare as for `lexsort`, on the last word first. Words that the ranges do not
        need are left out, so this may wait for the device once. There is at least one word.
        """
        return pack_orders(stack_orders(keys, descending))

    def order_words(self, words: Tensor) -> Tensor:
        """`lexsort` of what `pack` gave."""
        return order_of_words(self, words)

    def unique_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        """The distinct rows of 2-D `rows`, ascending. Here `values` is 2-D and contiguous.

        Bools come normalized.
        """
        return unique_rows(self, rows, request)

    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        """The runs of equal neighbouring rows of 2-D `rows`, in the form of `unique_rows`."""
        return consecutive_rows(self, rows, request)


def new_outputs(keys: Tensor, values: bool, index_dtype: torch.dtype | None) -> Sorted:
    indices = None if index_dtype is None else torch.empty_like(keys, dtype=index_dtype)
    return torch.empty_like(keys) if values else None, indices


def narrowest_index_dtype(length: int) -> torch.dtype:
    return torch.int32 if length <= 2**31 else torch.int64
