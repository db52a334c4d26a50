"""Sorting the ragged segments of a vector."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.return_types import sort as SortResult

from fastsort.backends.base import Backend, Sorted, Thresholds
from fastsort.backends.torch import check_offsets
from fastsort.call import Call
from fastsort.ops import checks
from fastsort.ops.checks import surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator, batch_first
from fastsort.ops.sort import Permuted
from fastsort.torch_internals import below_autograd, is_recorded, record


@public
def segmented_sort(input: Tensor, offsets: Tensor, descending: bool = False) -> SortResult:
    """Sort each `input[offsets[i]:offsets[i + 1]]`, so that `values == input[indices]`.

    `offsets` is int32 or int64, rises from 0 to `len(input)`, and may repeat.
    """
    checks.check_keys(input)
    checks.check_vector(input, "input")
    checks.check_tensor(offsets, "offsets")
    checks.check_vector(offsets, "offsets")
    checks.check_same_device(offsets, "offsets", input)
    if offsets.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"offsets must be int32 or int64, not {offsets.dtype}")
    descending = checks.as_flag(descending, "descending")
    _check_count(input, offsets, descending)
    return SortResult(SEGMENTED_SORT.run((input, offsets), (input, offsets, descending)))


def _check_count(input: Tensor, offsets: Tensor, descending: bool) -> None:
    count = offsets.shape[0]
    if surely(count < 2) and (surely(count == 0) or surely(input.shape[0] > 0)):
        raise ValueError(
            f"offsets must start at 0 and end at the length of input ({input.shape[0]}), "
            f"but has {count} entries"
        )


@dataclass
class SegmentedSort(Call):
    keys: Tensor
    offsets: Tensor
    descending: bool

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.sort_segments(self.keys)

    def run(self, backend: Backend) -> Sorted:
        length = self.keys.shape[0]
        if (self.offsets.is_cpu or not length) and not backend.rehearsal:
            check_offsets(self.offsets, length)
        if not length:
            return _empty_outputs(self.keys)
        return backend.sort_segments(self.keys, self.offsets, self.descending)


def _empty_outputs(keys: Tensor, *options: Any) -> Sorted:
    return keys.new_empty(keys.shape), keys.new_empty(keys.shape, dtype=torch.int64)


def _derivative(op: Any, keys: Tensor, *options: Any, **named: Any) -> Any:
    run = partial(below_autograd, op, keys, *options, **named)
    return record(Permuted, run, keys, 0) if is_recorded(keys) else run()


def _vmap(
    op: Any, info: Any, dims: Any, keys: Tensor, offsets: Tensor, descending: bool, **named: Any
) -> Any:
    keys = batch_first(keys, dims[0], info.batch_size)
    offsets = batch_first(offsets, dims[1], info.batch_size)
    starts = torch.arange(info.batch_size, device=keys.device).unsqueeze(1) * keys.shape[1]
    # Fencing each sample with its true bounds makes bad offsets fall, which the operator checks.
    zeros = torch.zeros_like(starts)
    fenced = torch.cat((offsets[:, :1], zeros, offsets, zeros + keys.shape[1], offsets[:, -1:]), 1)
    joined = torch.cat((starts.new_zeros(1), (fenced + starts).flatten()))
    values, indices = op(keys.flatten(), joined, descending, **named)
    return (values.view(keys.shape), indices.view(keys.shape) - starts), 0


SEGMENTED_SORT = Operator(
    "segmented_sort(Tensor input, Tensor offsets, bool descending) -> (Tensor, Tensor)",
    SegmentedSort,
    fake=_empty_outputs,
    vmap=_vmap,
    derivative=_derivative,
    check=_check_count,
)
