"""What a backend supplies: primitives, and the thresholds from which they beat torch's.

Primitives take checked arguments: plain strided tensors of a supported dtype on one device, with no
lazy negation, no autograd history and at least one key. They never write an input. Any
non-zero byte of a bool key is True, and comes out as 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor

OFFSETS_RULE = "offsets must start at 0, never fall, and end at the length of input"
IDS_RULE = "ids must be at least 0 and below size"
NEIGHBOURS = ("comparison of neighbours", "runs of neighbours need no sort")
FEWEST_SELECTED_ROWS = 128
"""torch's `kthvalue` gives a row one block, so fewer leave a GPU idle. Reasoned, not timed."""

Sorted = tuple[Any, Any]
"""The values and the indices. One that was not asked for may be None."""


class RunRequest(NamedTuple):
    """The outputs wanted from a search for runs of equal keys."""

    inverse: bool = False
    counts: bool = False
    index: bool = False  # type: ignore[assignment]
    size: int | None = None
    fill: int = 0
    """The bits, as an unsigned integer, of the key that pads `values` up to `size`."""

    @property
    def needs_positions(self) -> bool:
        return self.inverse or self.index


class Runs(NamedTuple):
    """One entry per run, or `size` of them. All are 1-D, and int64 but for `values`."""

    values: Tensor
    inverse: Tensor | None
    counts: Tensor | None
    """Padded with 0."""
    index: Tensor | None = None  # type: ignore[assignment]
    """The input position of each run's first key, padded with -1."""
    total: Tensor | None = None
    """With `size`, the true number of runs as a 0-d tensor."""


class Thresholds(ABC):
    """For each primitive, whether `auto` prefers a backend to torch. There may be no keys.

    `indexed` says whether positions are wanted: indices, an inverse or first indices.
    """

    @abstractmethod
    def sort(self, keys: Tensor, dim: int, descending: bool, indexed: bool) -> bool: ...

    @abstractmethod
    def sort_segments(self, keys: Tensor) -> bool: ...

    @abstractmethod
    def lexsort(self, length: int) -> bool: ...

    @abstractmethod
    def unique(self, keys: Tensor, indexed: bool) -> bool: ...

    @abstractmethod
    def unique_rows(self, count: int) -> bool: ...

    def find_runs(self, keys: Tensor) -> bool:
        return False

    def consecutive_rows(self, count: int, row_bytes: int) -> bool:
        return False

    def top(self, keys: Tensor, dim: int, k: int) -> bool:
        """By default a backend sorts for it, which beats torch's selection only for a large k."""
        return 4 * k > keys.shape[dim] and self.sort(keys, dim, False, True)

    def select(self, keys: Tensor, dim: int, indexed: bool) -> bool:
        """By default a backend sorts for it, as torch must for a few rows."""
        few_rows = keys.numel() < FEWEST_SELECTED_ROWS * keys.shape[dim]
        return few_rows and self.sort(keys, dim, False, indexed)

    def median(self, keys: Tensor, dim: int, indexed: bool) -> bool:
        return self.select(keys, dim, indexed)

    def group_by(self, ids: Tensor) -> bool:
        return False


class Rehearsal:
    """What a backend would do, as `explain` prints it."""

    def __init__(self) -> None:
        self.notes: dict[str, str] = {}
        """The reason for each choice of route."""
        self.kernels: list[str] = []
        self.workspace_bytes = 0
        self.counts_all = True
        """False once torch or NumPy would make large temporaries of their own."""
        self.tuning = "default"


class _NeedsKeys(Exception):
    """Ends a rehearsal whose next step would read the keys."""


class Backend(ABC):
    name: str
    thresholds: Thresholds | None = None
    """None if `auto` always prefers this backend."""
    on_host = False
    """Whether it only calls NumPy or torch. It then has no launches to list."""
    rehearsal: Rehearsal | None = None

    @abstractmethod
    def refusal(self, device: torch.device) -> str | None:
        """Why this backend cannot run on `device`, and the mend; None if it can.

        The answer is kept for good, so a failure that may pass, such as a full card, raises.
        """

    def rehearse(self, run: Callable[["Backend"], object], device: torch.device) -> Rehearsal:
        """Give `run` a copy of this backend that lists its work for `device`, and does none."""
        twin = copy(self)
        twin.rehearsal = rehearsal = Rehearsal()
        with suppress(_NeedsKeys):
            run(twin)
        return rehearsal

    def note(self, route: str, why: str) -> None:
        """Tell `explain` of a choice. On the host, do so before the keys are read."""
        if self.rehearsal:
            self.rehearsal.notes.setdefault(route, why)
            if self.on_host:
                self.rehearsal.counts_all = False
                raise _NeedsKeys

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

    @abstractmethod
    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        """`sort` into new tensors, with the strides of `torch.empty_like(keys)`."""

    @abstractmethod
    def sort_segments(self, keys: Tensor, offsets: Tensor, descending: bool) -> Sorted:
        """Sorted keys and int64 indices. Offsets on a GPU are unchecked: check them there."""

    @abstractmethod
    def sort_by_key(
        self, keys: Tensor, payloads: Sequence[Tensor], descending: bool
    ) -> tuple[Tensor, ...]:
        """1-D `keys` sorted, then each payload with its rows in that order."""

    @abstractmethod
    def gather(self, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
        """`payload[order]`, contiguous, for payloads of any dtype, rank and strides."""

    @abstractmethod
    def lexsort(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        """The int64 permutation that orders by the last of the 1-D `keys` first."""

    @abstractmethod
    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        """The 1-D `keys` packed by their measured ranges, as uint64 of shape (words, length).

        Positions compare as for `lexsort`, on the last word first. Words that the ranges do not
        need are left out, so this may wait for the device once. There is at least one word.
        """

    @abstractmethod
    def order_words(self, words: Tensor) -> Tensor:
        """`lexsort` of what `pack` gave."""

    @abstractmethod
    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        """The runs of equal neighbours in 1-D `keys`. Zeros are equal; a NaN equals nothing.

        `order`, int32 or int64, gives each key's input position; None means the identity. Waits
        for the device once, or never with `request.size`.
        """

    @abstractmethod
    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        """The distinct values of 1-D `keys`, ascending."""

    @abstractmethod
    def unique_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        """The distinct rows of 2-D `rows`, ascending. Bools come normalized."""

    @abstractmethod
    def consecutive_rows(self, rows: Tensor, request: RunRequest) -> Runs:
        """The runs of equal neighbouring rows, in the form of `unique_rows`."""

    @abstractmethod
    def top(
        self, keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
    ) -> Sorted:
        """The first `k`, from 1 to all, of the sort along `dim`, as new contiguous tensors."""

    @abstractmethod
    def select(self, keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
        """Entries of the ascending sort along `dim`, counted from 0, as new contiguous tensors.

        One rank leaves `dim` with length 1. A tensor of them is int64, has any strides, and is
        shaped like `keys` but for its length along `dim`. Indices are int64. It never waits.
        """

    @abstractmethod
    def median(self, keys: Tensor, dim: int, skip_nans: bool, indexed: bool) -> Sorted:
        """`select` of each row's lower median.

        A row gives its first NaN if it has any, or with `skip_nans` if it has nothing else.
        """

    @abstractmethod
    def group_by(self, ids: Tensor, size: int, index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The order of 1-D integer `ids`, and the `size + 1` offsets of their groups in it.

        Both have `index_dtype`. Ids on a GPU are unchecked: check them there.
        """


def new_outputs(keys: Tensor, values: bool, index_dtype: torch.dtype | None) -> Sorted:
    indices = None if index_dtype is None else torch.empty_like(keys, dtype=index_dtype)
    return torch.empty_like(keys) if values else None, indices
