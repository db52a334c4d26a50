"""Workloads outside the suite: any shape and dtype, or the user's own keys."""

import functools
import pickle
import warnings
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor

from fastsort.bench import inputs
from fastsort.bench.errors import UsageError, one_line
from fastsort.bench.inputs import Shape
from fastsort.bench.workloads import (
    MEDIANS,
    QUANTILES,
    RANKED,
    SELECTIONS,
    SORTS,
    UNIQUES,
    Job,
    Workload,
)

DISTRIBUTIONS: dict[str, inputs.Keys] = {
    "random": inputs.random,
    "uniform": inputs.uniform,
    "ascending": inputs.ascending,
    "few": partial(inputs.few, 256),
    "equal": partial(inputs.few, 1),
}
_CPU_KEYS = 10**7
"""A size that the user chose is kept on a CPU for as long as a run takes about a minute."""
_MOST_QUANTILE_KEYS = 2**24
"""torch, which checks the result, takes no more."""
_MOST_GROUPS = 2**27
_RANKS = {"sort_by_key": 1, "segmented_sort": 1, "lexsort": 2, "group_by": 1}
_SHORTHANDS = {
    "msort": Job("sort_values", 0),
    "unique_values": Job("unique"),
    "unique_counts": Job("unique", counts=True),
    "unique_inverse": Job("unique", inverse=True),
    "unique_all": Job("unique", inverse=True, counts=True, firsts=True),
}
FUNCTIONS = (*SORTS, *UNIQUES, *SELECTIONS, *_SHORTHANDS)
OPTIONS = {
    "dim": ("sort", "argsort", "sort_values", *UNIQUES, *RANKED, *MEDIANS, *QUANTILES),
    "descending": SORTS,
    **dict.fromkeys(("inverse", "counts", "index"), UNIQUES),
    "k": RANKED,
    "q": QUANTILES,
}
"""The functions that each flag goes with."""


def job_from(args: Namespace) -> Job:
    function = args.function or "sort"
    for flag, takers in OPTIONS.items():
        if getattr(args, flag) is not None and function not in takers:
            raise UsageError(f"--{flag} goes with {', '.join(takers)}, not with {function}")
    parameter = (0.5 if args.q is None else args.q) if function in QUANTILES else args.k
    flags = bool(args.descending), bool(args.inverse), bool(args.counts)
    return _SHORTHANDS.get(function, Job(function, args.dim, *flags, parameter, bool(args.index)))


def generated(
    job: Job, dtype: torch.dtype | None, shape: Shape | None, distribution: str | None
) -> Workload:
    name, dtype = distribution or "random", dtype or torch.float32
    if job.function == "group_by":
        raise UsageError("group_by needs ids: pass --input, or time --only groups")
    if shape:
        return _workload(name, job, dtype, shape, DISTRIBUTIONS[name])
    shape = (3, 10**7) if job.function == "lexsort" else (10**8,)
    workload = _workload(name, job, dtype, shape, DISTRIBUTIONS[name])
    return replace(workload, cpu_keys=Workload.cpu_keys)


def from_file(job: Job, path: Path) -> Workload:
    keys = _load(path)
    if job.function == "group_by":
        low, high = map(int, keys.long().aminmax())
        if keys.is_floating_point() or keys.dtype is torch.bool or low < 0 or high >= _MOST_GROUPS:
            raise UsageError(f"for group_by, {path} must hold integers in [0, {_MOST_GROUPS:,})")
        job = job._replace(parameter=high + 1)
    return _workload(path.name, job, keys.dtype, tuple(keys.shape), partial(_leading_keys, path))


def _workload(name: str, job: Job, dtype: torch.dtype, shape: Shape, keys: inputs.Keys) -> Workload:
    rank = len(shape)
    if _RANKS.get(job.function, rank) != rank:
        raise UsageError(f"{job.function} takes {_RANKS[job.function]}-D keys, not {rank}-D")
    if not -rank <= job.axis < rank:
        raise UsageError(f"--dim {job.dim} is out of range: use {-rank} to {rank - 1}")
    longest = shape.index(max(shape))
    workload = Workload(name, job, dtype, shape, None, "", keys, longest, cpu_keys=_CPU_KEYS)
    if job.function not in QUANTILES:
        return workload
    if not dtype.is_floating_point:
        raise UsageError(f"{job.function} takes floats, not {inputs.dtype_name(dtype)}")
    return workload.at_most(_MOST_QUANTILE_KEYS)


def _leading_keys(path: Path, shape: Shape, dtype: torch.dtype, generator: Generator) -> Tensor:
    part = _load(path)[tuple(slice(size) for size in shape)]
    return part.to(generator.device, copy=True, memory_format=torch.contiguous_format)


@functools.lru_cache(maxsize=1)
def _load(path: Path) -> Tensor:
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".pt", ".pth"):
        raise UsageError(f"{path} is not a .npy or .pt file: use numpy.save or torch.save")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The mapped array is read-only, and is only read.
            content = _read_npy(path) if suffix == ".npy" else _read_pt(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or 'it is damaged'}") from None
    except pickle.UnpicklingError:
        raise UsageError(
            f"{path} is damaged or holds more than tensors; pickled code is never run"
        ) from None
    except Exception as error:  # A damaged file can raise nearly anything in either reader.
        raise UsageError(f"cannot read {path}: {one_line(error)}") from None
    return _only_tensor(content, path)


def _read_npy(path: Path) -> object:
    array = np.lib.format.open_memmap(path, mode="r")  # Maps, and so never unpickles.
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))


def _read_pt(path: Path) -> object:
    return torch.load(path, map_location="cpu", weights_only=True)


def _only_tensor(content: object, path: Path) -> Tensor:
    if isinstance(content, dict):
        content = list(content.values())
    items = content if isinstance(content, (list, tuple)) else [content]
    tensors = [item for item in items if isinstance(item, Tensor)]
    if len(tensors) != 1:
        raise UsageError(f"{path} holds {len(tensors)} tensors: save the one to sort by itself")
    keys = tensors[0]
    if keys.dtype not in inputs.DTYPES.values():
        raise UsageError(f"{path} holds {inputs.dtype_name(keys.dtype)}, which cannot be sorted")
    if keys.layout != torch.strided or keys.is_nested or keys.is_meta:
        raise UsageError(f"{path} holds no dense tensor: save the values to sort as one")
    if keys.numel() == 0:
        raise UsageError(f"{path} holds no keys")
    return keys.detach().reshape(keys.shape or (1,))
