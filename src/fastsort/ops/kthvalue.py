"""One entry of each row's sort."""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.return_types import kthvalue as KthResult

from fastsort.backends.base import Backend, Sorted, Thresholds
from fastsort.call import Call
from fastsort.ops import overrides, selection
from fastsort.ops.checks import as_flag, as_size, surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator
from fastsort.ops.outputs import Pair
from fastsort.ops.sort import derivative_along, vmap_along


@public
def kthvalue(
    input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Pair | None = None
) -> KthResult:
    """`torch.kthvalue`, as entry `k` of the stable ascending sort, counted from 1."""
    keys, dim = selection.as_rows(input, dim)
    k, keepdim = as_size(k, "k"), as_flag(keepdim, "keepdim")
    _check(keys, dim, k)
    found = KTHVALUE.run((keys,), (keys, dim, k))
    return cast(KthResult, selection.as_result("kthvalue", found, input, dim, keepdim, out))


def _check(keys: Tensor, dim: int, k: int) -> None:
    selection.check_length(keys, dim)
    if surely(k < 1) or surely(k > keys.shape[dim]):
        raise RuntimeError(f"k out of range: it must be from 1 to {keys.shape[dim]}, not {k}")


@dataclass
class Kth(Call):
    keys: Tensor
    dim: int
    k: int

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.select(self.keys, self.dim, True)

    def run(self, backend: Backend) -> Sorted:
        if not self.keys.numel():
            return selection.empty_outputs(self.keys, self.dim)
        return backend.select(self.keys, self.dim, self.k - 1, True)


KTHVALUE = Operator(
    "kthvalue(Tensor input, int dim, SymInt k) -> (Tensor, Tensor)",
    Kth,
    fake=lambda keys, dim, k: selection.empty_outputs(keys, dim),
    vmap=vmap_along,
    derivative=derivative_along,
    check=_check,
    torch_form=lambda keys, dim, k: tuple(torch.kthvalue(keys, k, dim, True)),
)


def _override(input: Tensor, k: int, dim: int = -1, keepdim: bool = False, **out: Tensor) -> Any:
    if not (-input.ndim <= dim < input.ndim and 1 <= k <= input.shape[dim]):
        return None
    return selection.override(Kth(input, dim % input.ndim, k), dim, keepdim, **out)


overrides.KERNELS["kthvalue.values"] = overrides.CALLERS["kthvalue"] = _override
