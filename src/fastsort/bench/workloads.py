"""The suite: shapes that real callers sort, and the speed-up over torch that each aims for."""

from __future__ import annotations

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, bfloat16, float32, float64, int32, int64

from fastsort.bench import inputs
from fastsort.bench.errors import UsageError
from fastsort.bench.inputs import Shape

RANKED = ("topk", "kthvalue")
MEDIANS = ("median", "nanmedian")
QUANTILES = ("quantile", "nanquantile")
SELECTIONS = (*RANKED, *MEDIANS, *QUANTILES, "group_by")
UNIQUES = ("unique", "unique_consecutive")
SORTS = ("sort", "argsort", "sort_values", "sort_by_key", "segmented_sort", "lexsort")
_COMPANIONS: dict[str, inputs.Companion] = {
    "sort_by_key": inputs.payload,
    "segmented_sort": inputs.power_law_offsets,
}


class Job(NamedTuple):
    """A public function with its options."""

    function: str
    dim: int | None = None
    """None is the function's default: the last dimension, or the flat input."""
    descending: bool = False
    inverse: bool = False
    counts: bool = False
    parameter: float | None = None
    """A selection's second argument: k, q, or the number of groups."""
    firsts: bool = False
    """`return_index`."""

    def has_array_recipe(self, rank: int) -> bool:
        """Whether NumPy, CuPy and CUB are timed on it, and not torch alone."""
        if self.function == "unique":
            return not self.firsts and (self.dim is None or (self.dim, rank) == (0, 2))
        return self.function in (*SORTS, *RANKED, "group_by")

    def arguments(self, keys: Tensor) -> tuple[Any, ...]:
        """What follows the tensors in the call. k is the middle by default, and at most all."""
        if self.function in RANKED:
            length = keys.shape[self.axis]
            return (min(self.parameter or (length + 1) // 2, length),)
        return () if self.parameter is None else (self.parameter,)

    @property
    def axis(self) -> int:
        return -1 if self.dim is None else self.dim

    def __str__(self) -> str:
        options = [] if self.parameter is None else [str(self.parameter)]
        options += [] if self.dim is None else [f"dim {self.dim}"]
        flags = ("descending", "inverse", "counts", "firsts")
        options += [flag for flag in flags if getattr(self, flag)]
        return self.function + (f"({', '.join(options)})" if options else "")


@dataclass(frozen=True)
class Workload:
    name: str
    job: Job
    dtype: torch.dtype
    shape: Shape
    target: float | None = None
    """torch's time over fastsort's on an H100 or H200: an aim from bytes moved, not a timing."""
    stands_for: str = ""
    make_keys: inputs.Keys = inputs.random
    shrink_axis: int = 0
    cpu_keys: int = 300_000
    """The default size on a CPU, where torch takes tens of milliseconds for it."""
    shrunk_from: int | None = None

    @property
    def keys(self) -> int:
        return math.prod(self.shape)

    @property
    def call(self) -> str:
        shape = " x ".join(f"{size:,}" for size in self.shape)
        return f"{self.job} {inputs.dtype_name(self.dtype)} {shape}"

    def make(self, generator: Generator) -> tuple[Tensor, ...]:
        keys = self.make_keys(self.shape, self.dtype, generator)
        companion = _COMPANIONS.get(self.job.function)
        return (keys, companion(keys, generator)) if companion else (keys,)

    def at_most(self, keys: int) -> Workload:
        if self.keys <= keys:
            return self
        shape = list(self.shape)
        for axis in (self.shrink_axis, *range(len(shape))):
            shape[axis] = max(1, min(shape[axis], keys * shape[axis] // math.prod(shape)))
        return replace(self, shape=tuple(shape), shrunk_from=self.shrunk_from or self.keys)

    def within(self, free_bytes: int) -> Workload:
        """Halved until it fits, so that runs with slightly different free memory stay alike."""
        # Two inputs, the reference, and every contender's outputs and workspace are held at once.
        bytes_per_key = 80 + 20 * self.dtype.itemsize
        keys = self.keys
        while keys > 1 and keys * bytes_per_key > free_bytes:
            keys //= 2
        return self.at_most(keys)


def _below(limit: int) -> inputs.Keys:
    return partial(inputs.below, limit)


_M = 1_000_000
_SORT = Job("sort")
_DESCENDING = Job("sort", descending=True)

# fmt: off
SUITE = (
    Workload("int32", _SORT, int32, (100 * _M,), 2.3, "full-range ids"),
    Workload("float32", _SORT, float32, (100 * _M,), 2, "scores, AUROC"),
    Workload("int64", _SORT, int64, (100 * _M,), 3, "hashed ids"),
    Workload("float64", _SORT, float64, (50 * _M,), 2.5, "statistics"),
    Workload("bfloat16", _DESCENDING, bfloat16, (100 * _M,), 2, "pruning by magnitude"),
    Workload("presorted", _SORT, int32, (100 * _M,), 2, "already ordered data", inputs.ascending),
    Workload("values", Job("sort_values"), int32, (100 * _M,), 3, "quantiles"),
    Workload("mask", Job("argsort", descending=True), torch.bool, (64 * _M,), 2.5,
             "expert routing masks, 3% true", inputs.sparse_mask),
    Workload("experts", Job("argsort"), int64, (262_144,), 4,
             "expert routing, below 256", _below(256)),
    Workload("edges", _SORT, int64, (60 * _M,), 3,
             "graph coalescing: row * N + column, N = 2.4 million", _below(2_400_000**2)),
    Workload("splats", Job("sort_by_key"), int64, (10 * _M,), 2.5,
             "Gaussian splatting: tile and depth, with an int32 value", inputs.splats),
    *(Workload(f"tiny-{length}", _SORT, float32, (length,), 1, "box scores")
      for length in (100, 1000)),
    *(Workload(f"medium-1e{power}", _SORT, float32, (10**power,), 2, "losses, metrics")
      for power in (4, 5, 6)),
    *(Workload(f"logits-{rows}", _DESCENDING, float32, (rows, 131_072), 2.5, "top-p sampling",
               shrink_axis=1)
      for rows in (8, 64, 256)),
    Workload("pairs", Job("sort", dim=1), int64, (10 * _M, 2), 5,
             "mesh edges, below 5 million", _below(5 * _M)),
    *(Workload(f"rows-{length}", _SORT, float32, (rows, length), 2, "neighbours, ranking")
      for rows, length in ((_M, 32), (16_384, 1024), (4096, 8192))),
    Workload("columns", Job("sort", dim=0), float32, (100_000, 128), 2.5, "sliced Wasserstein"),
    Workload("ragged", Job("segmented_sort"), float32, (10 * _M,), 4,
             "per-node neighbours: power-law lengths, 0 to 100,000"),
    Workload("multikey", Job("lexsort"), int64, (3, 10 * _M), 5,
             "sparse indices, below 100,000", _below(100_000), shrink_axis=1),
    Workload("distinct", Job("unique"), int32, (100 * _M,), 1.5, "deduplication"),
    Workload("ids", Job("unique", inverse=True, counts=True), int64, (50 * _M,), 2.5,
             "embedding lookups: Zipf 1.1, hashed", inputs.hashed_zipf),
    Workload("labels", Job("unique", counts=True), int64, (100 * _M,), 10,
             "class counts, below 1,000", _below(1000)),
    Workload("voxels", Job("unique", dim=0, inverse=True, counts=True), int32, (2 * _M, 4), 5,
             "point clouds, below 1,500", _below(1500), cpu_keys=40_000),
    Workload("wide", Job("unique", dim=0), int64, (12, 80_000), 50,
             "duplicate samples, below 10", _below(10), shrink_axis=1, cpu_keys=120_000),
    *(Workload(f"top-{name}", Job("topk", parameter=k), float32, shape, None, stands_for)
      for name, k, shape, stands_for in (
          ("logits", 50, (256, 131_072), "top-k sampling"),
          ("one", 50, (1, 131_072), "top-k sampling of one sequence"),
          ("gate", 8, (65_536, 256), "choosing experts"),
          ("flat", 2048, (100 * _M,), "retrieval, sparse gradients"),
      )),
    Workload("middle", Job("kthvalue"), float32, (100 * _M,), None, "medians, pruning thresholds"),
    Workload("percentile", Job("quantile", parameter=0.99), float32, (16 * _M,), None,
             "clipping, near the longest input that torch takes"),
    Workload("groups", Job("group_by", parameter=256), int64, (262_144,), None,
             "expert routing, below 256", _below(256)),
)
# fmt: on

QUICK = ("int32", "float32", "int64", "experts", "medium-1e5", "logits-64", "rows-1024", "ids")


def select(names: Sequence[str]) -> list[Workload]:
    """By name, or by family: `logits` is all three `logits-N`."""
    known = {name for workload in SUITE for name in _names(workload)}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, sorted(known), n=1)
            hint = f"did you mean {close[0]!r}? " if close else ""
            raise UsageError(f"no workload is named {name!r}: {hint}--list shows them all")
    return [workload for workload in SUITE if _names(workload) & set(names)]


def _names(workload: Workload) -> set[str]:
    return {workload.name, workload.name.partition("-")[0]}
