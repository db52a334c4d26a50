"""Stand-ins for contenders, clocks and CUB. A module, so that a child process can import them."""

import ctypes
import os
import runpy
import time
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from fastsort.bench.contenders.base import Contender, Recipe
from fastsort.bench.timing import Method

CPU = torch.device("cpu")


def script(name):
    """A program in benchmarks/, which is not a package."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / name)))


def steady_clock(work):
    work()
    return 0.05


METHOD = replace(Method.default(CPU), clock=steady_clock, samples=2, passes=1)


@dataclass
class Faulty(Contender):
    """Sorts correctly, except on inputs of `length` keys."""

    name: str
    fault: str
    length: int
    ours: bool = True

    def recipes(self, job, copies):
        yield Recipe("faulty", self.sort)

    def sort(self, keys):
        values, indices = torch.sort(keys, stable=True)
        if len(keys) == self.length:
            if self.fault == "raise":
                raise RuntimeError("a kernel faulted\nwith more lines")
            if self.fault == "die":
                os._exit(7)
            if self.fault == "hang":
                time.sleep(600)
            indices[-1] += 1
        return values, indices


def host_cub(folder, unit, device):
    """What peer.cu's `run` does, in NumPy, on the same struct of raw pointers."""

    def view(address, dtype, count):
        memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
        return torch.frombuffer(memory, dtype=dtype)

    def run(a):
        if not a.workspace:
            a.workspace_bytes = 1000
            return None
        keys = view(a.keys, unit.dtype, a.count)
        (sort if "sort" in unit.algorithm else find_runs)(a, keys)
        return None

    def sort(a, keys):
        if "segmented" in unit.algorithm:
            lengths = view(a.offsets, torch.int64, a.segments + 1).diff()
        else:
            lengths = [a.count // a.segments] * a.segments
        digits = keys
        if a.end_bit < 8 * keys.element_size():
            digits = keys.long() & ((1 << a.end_bit) - 1)
        order = digits.argsort(stable=True, descending=unit.descending)
        segments = torch.from_numpy(np.repeat(np.arange(a.segments), lengths))
        order = order[segments[order].argsort(stable=True)]
        view(a.sorted, unit.dtype, a.count).copy_(keys[order])
        if unit.algorithm != "radix_sort_keys":
            moved = view(a.payload, torch.int32, a.count)[order]
            view(a.order, torch.int32, a.count).copy_(moved)
            if a.wide:
                view(a.wide, torch.int64, a.count).copy_(moved)

    def find_runs(a, keys):
        values, ranks, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
        if unit.algorithm == "invert":
            view(a.wide, torch.int64, a.count)[view(a.order, torch.int32, a.count)] = ranks
            return
        view(a.sorted, unit.dtype, len(values)).copy_(values)
        view(a.total, torch.int64, 1).fill_(len(values))
        if unit.algorithm == "count_runs":
            view(a.wide, torch.int64, len(counts)).copy_(counts)

    return run
