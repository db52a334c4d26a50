"""Exact, stable `sort`, `unique` and selection for torch, built for NVIDIA GPUs."""

import sys
from importlib import import_module
from typing import Any

# `python -m fastsort` leaves importing torch to its program, which may first set the environment.
_IS_LAUNCHER = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv) :][0] in (
    "fastsort",
    "-mfastsort",
)

if not _IS_LAUNCHER:
    from fastsort.dispatch import use_backend
    from fastsort.explaining import explain
    from fastsort.ops.array_api import unique_all, unique_counts, unique_inverse, unique_values
    from fastsort.ops.by_key import sort_by_key
    from fastsort.ops.group_by import group_by
    from fastsort.ops.kthvalue import kthvalue
    from fastsort.ops.lexsort import lexsort
    from fastsort.ops.median import median, nanmedian
    from fastsort.ops.quantile import nanquantile, quantile
    from fastsort.ops.segmented import segmented_sort
    from fastsort.ops.sort import argsort, msort, sort, sort_values
    from fastsort.ops.topk import topk
    from fastsort.ops.unique import unique, unique_consecutive
    from fastsort.patching import patch, unpatch

__all__ = [
    "argsort",
    "explain",
    "group_by",
    "kthvalue",
    "lexsort",
    "median",
    "msort",
    "nanmedian",
    "nanquantile",
    "patch",
    "quantile",
    "segmented_sort",
    "sort",
    "sort_by_key",
    "sort_values",
    "topk",
    "unique",
    "unique_all",
    "unique_consecutive",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unpatch",
    "use_backend",
]


def __getattr__(name: str) -> Any:
    """Load on first use what would slow down `import fastsort`."""
    if name == "distributed":
        return import_module("fastsort.distributed")
    if name == "__version__":
        return import_module("importlib.metadata").version("fastsort")
    raise AttributeError(f"module 'fastsort' has no attribute {name!r}")
