"""The first keys of each row's sort."""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.return_types import topk as TopResult

from fastsort.backends.base import Backend, Sorted, Thresholds
from fastsort.call import Call
from fastsort.ops import overrides, selection
from fastsort.ops.checks import as_flag, as_size, surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator
from fastsort.ops.outputs import Pair
from fastsort.ops.sort import check_indices, derivative_along, vmap_along


@public
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Pair | None = None,
    index_dtype: torch.dtype = torch.int64,
) -> TopResult:
    """`torch.topk`, as the first `k` of the stable sort, whatever `sorted` says."""
    keys, dim = selection.as_rows(input, dim)
    k, largest = as_size(k, "k"), as_flag(largest, "largest")
    as_flag(sorted, "sorted")
    _check(keys, dim, k, largest, index_dtype)
    # torch gives a 0-d tensor's key even for k = 0.
    found = TOPK.run((keys,), (keys, dim, k if input.ndim else 1, largest, index_dtype))
    return cast(TopResult, selection.as_result("topk", found, input, dim, True, out))


def _check(keys: Tensor, dim: int, k: int, largest: bool, index_dtype: torch.dtype) -> None:
    if surely(k < 0) or surely(k > keys.shape[dim]):
        raise RuntimeError(f"k out of range: it must be from 0 to {keys.shape[dim]}, not {k}")
    check_indices(keys, dim, largest, index_dtype)


@dataclass
class Top(Call):
    keys: Tensor
    dim: int
    k: int
    largest: bool
    index_dtype: torch.dtype = torch.int64

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.top(self.keys, self.dim, self.k)

    def run(self, backend: Backend) -> Sorted:
        if not (self.k and self.keys.numel()):
            return selection.empty_outputs(self.keys, self.dim, self.k, self.index_dtype)
        return backend.top(self.keys, self.dim, self.k, self.largest, self.index_dtype)


def _torch_topk(keys: Tensor, dim: int, k: int, largest: bool, index_dtype: torch.dtype) -> Sorted:
    values, indices = torch.topk(keys, k, dim, largest)
    return values, indices.to(index_dtype)


TOPK = Operator(
    "topk(Tensor input, int dim, SymInt k, bool largest, ScalarType index_dtype) "
    "-> (Tensor, Tensor)",
    Top,
    fake=lambda keys, dim, k, largest, dtype: selection.empty_outputs(keys, dim, k, dtype),
    vmap=vmap_along,
    derivative=derivative_along,
    check=_check,
    torch_form=_torch_topk,
)


def _override(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, **out: Tensor
) -> Any:
    if not (-input.ndim <= dim < input.ndim and 0 <= k <= input.shape[dim]):
        return None
    return selection.override(Top(input, dim % input.ndim, k, largest), dim, True, **out)


overrides.KERNELS |= {"topk": _override, "topk.values": _override}
