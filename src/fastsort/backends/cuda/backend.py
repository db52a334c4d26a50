"""The primitives, on whatever runs the kernels."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Concatenate, ParamSpec, TypeVar

import torch
from torch import Tensor

from fastsort.backends.base import Backend, Rehearsal, RunRequest, Runs, Sorted
from fastsort.backends.compose.backend import ComposedBackend
from fastsort.backends.cuda import distinct, groups, keyed, selecting, sorting
from fastsort.backends.cuda.launcher import Launcher, ListingLauncher
from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.select import most_ranks
from fastsort.backends.cuda.plan.structs import Selection
from fastsort.backends.cuda.plan.target import Target
from fastsort.backends.cuda.plan.tuning import Card

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class KernelBackend(ComposedBackend):
    extension: str

    def __init__(self) -> None:
        self._targets: dict[tuple[ModuleType, Card, int], Target] = {}

    @cached_property
    def kernels(self) -> ModuleType:
        return import_module(self.extension)

    @abstractmethod
    def card(self, device: torch.device) -> Card:
        """The limits of the device."""

    @abstractmethod
    def launcher(self, device: torch.device) -> Launcher | None:
        """For the device's current stream. None while another device is current."""

    def run(
        self,
        device: torch.device,
        work: Callable[Concatenate[Launcher, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Call `work` with a launcher for the device."""
        if launcher := self.launcher(device):
            return work(launcher, *args, **kwargs)
        with torch.cuda.device(device):
            return self.run(device, work, *args, **kwargs)

    def target(self, device: torch.device) -> Target:
        card = self.card(device)
        key = (self.kernels, card, table.revision)
        if (target := self._targets.get(key)) is None:
            target = self._targets[key] = Target(self.kernels, card, *table.tuning_for(card))
        return target

    def rehearse(self, run: Callable[[Backend], object], device: torch.device) -> Rehearsal:
        twin, rehearsal = copy(self), Rehearsal()
        launcher = ListingLauncher(self.target(device), rehearsal)
        vars(twin).update(rehearsal=rehearsal, launcher=lambda device: launcher)
        run(twin)
        rehearsal.kernels = launcher.launches()
        return rehearsal

    def sort(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: Tensor | None,
        indices: Tensor | None,
    ) -> None:
        self.run(keys.device, sorting.sort_rows, keys, dim, descending, values, indices)

    def sort_to_new(
        self,
        keys: Tensor,
        dim: int,
        descending: bool,
        values: bool,
        index_dtype: torch.dtype | None,
    ) -> Sorted:
        if launcher := self.launcher(keys.device):  # `run` would add a tenth to a small sort.
            return sorting.sort_to_new(launcher, keys, dim, descending, values, index_dtype)
        return self.run(
            keys.device, sorting.sort_to_new, keys, dim, descending, values, index_dtype
        )

    def sort_segments(self, keys: Tensor, offsets: Tensor, descending: bool) -> Sorted:
        return self.run(keys.device, sorting.sort_segments, keys, offsets, descending)

    def find_runs(self, keys: Tensor, order: Tensor | None, request: RunRequest) -> Runs:
        return self.run(keys.device, distinct.find_runs, keys, order, request)

    def unique(self, keys: Tensor, request: RunRequest) -> Runs:
        return self.run(keys.device, distinct.unique, keys, request)

    def rank_rows(self, rows: Tensor) -> Tensor:
        return self.run(rows.device, keyed.rank_rows, rows)

    def top(
        self, keys: Tensor, dim: int, k: int, descending: bool, index_dtype: torch.dtype
    ) -> Sorted:
        wanted = Selection(0, k)
        return self.run(keys.device, selecting.select, keys, dim, descending, wanted, index_dtype)

    def select(self, keys: Tensor, dim: int, ranks: int | Tensor, indexed: bool) -> Sorted:
        length = keys.shape[dim]
        if (ranks.shape[dim] if isinstance(ranks, Tensor) else 1) > most_ranks(length):
            return super().select(keys, dim, ranks, indexed)
        if isinstance(ranks, Tensor):
            return self._select(keys, dim, Selection(length // 2, 1), indexed, ranks)
        return self._select(keys, dim, Selection(ranks, 1), indexed)

    def median(self, keys: Tensor, dim: int, skip_nans: bool, indexed: bool) -> Sorted:
        length = keys.shape[dim]
        if not most_ranks(length):
            return super().median(keys, dim, skip_nans, indexed)
        wanted = Selection((length - 1) // 2, 1, keys.is_floating_point(), skip_nans)
        return self._select(keys, dim, wanted, indexed)

    def _select(
        self, keys: Tensor, dim: int, wanted: Selection, indexed: bool, ranks: Tensor | None = None
    ) -> Sorted:
        index_dtype = torch.int64 if indexed else None
        return self.run(keys.device, selecting.select, keys, dim, False, wanted, index_dtype, ranks)

    def group_by(self, ids: Tensor, size: int, index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        return self.run(ids.device, groups.group_by, ids, size, index_dtype)

    def sort_by_key(
        self, keys: Tensor, payloads: Sequence[Tensor], descending: bool
    ) -> tuple[Tensor, ...]:
        return self.run(keys.device, keyed.sort_by_key, keys, payloads, descending)

    def gather(self, payloads: Sequence[Tensor], order: Tensor) -> list[Tensor]:
        return self.run(order.device, keyed.gather, payloads, order)

    def lexsort(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        if len(keys) > self.kernels.MAX_COLUMNS:
            return super().lexsort(keys, descending)
        return self.run(keys[0].device, keyed.lexsort, keys, descending)

    def order_words(self, words: Tensor) -> Tensor:
        if len(words) > self.kernels.MAX_COLUMNS:
            return super().order_words(words)
        return self.lexsort(words.unbind(), (False,) * len(words))

    def pack(self, keys: Sequence[Tensor], descending: Sequence[bool]) -> Tensor:
        if len(keys) > self.kernels.MAX_COLUMNS:
            return super().pack(keys, descending)
        return self.run(keys[0].device, keyed.pack, keys, descending)
