"""The positions of each group's members, for ids of a known range."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import IDS_RULE, Backend, Thresholds
from fastsort.backends.compose.select import check_ids
from fastsort.call import Call
from fastsort.ops import checks
from fastsort.ops.checks import surely
from fastsort.ops.entry import public
from fastsort.ops.operator import Operator
from fastsort.ops.sort import check_indices


@public
def group_by(
    ids: Tensor, size: int, *, index_dtype: torch.dtype = torch.int64
) -> tuple[Tensor, Tensor]:
    """`(order, offsets)`: id `g` is at the rising positions `order[offsets[g]:offsets[g + 1]]`.

    `ids` is 1-D, and holds integers in `range(size)`. The host never waits for the device.
    """
    checks.check_tensor(ids, "ids")
    checks.check_vector(ids, "ids")
    if ids.is_floating_point() or ids.is_complex() or ids.dtype is torch.bool:
        raise TypeError(f"ids must have an integer dtype, not {ids.dtype}")
    checks.check_keys(ids, "ids")
    size = checks.as_size(size, "size")
    _check(ids, size, index_dtype)
    order, offsets = GROUP_BY.run((ids,), (ids, size, index_dtype))
    return order, offsets


def _check(ids: Tensor, size: int, index_dtype: torch.dtype) -> None:
    if surely(size < 0) or (surely(size == 0) and surely(ids.shape[0] > 0)):
        raise ValueError(f"{IDS_RULE}, but size is {size}")
    check_indices(ids, 0, False, index_dtype)
    if index_dtype is torch.int32 and surely(ids.shape[0] == 2**31):
        raise ValueError("index_dtype=torch.int32 cannot hold the last offset: use torch.int64")


@dataclass
class GroupBy(Call):
    keys: Tensor
    size: int
    index_dtype: torch.dtype

    def outruns_torch(self, thresholds: Thresholds) -> bool:
        return thresholds.group_by(self.keys)

    def run(self, backend: Backend) -> tuple[Tensor, Tensor]:
        if not self.keys.numel():
            order, offsets = _empty_outputs(self.keys, self.size, self.index_dtype)
            return order, offsets.zero_()
        if self.keys.is_cpu and not backend.rehearsal:
            check_ids(self.keys, self.size)
        return backend.group_by(self.keys, self.size, self.index_dtype)


def _empty_outputs(ids: Tensor, size: int, index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return ids.new_empty(ids.shape, dtype=index_dtype), ids.new_empty(size + 1, dtype=index_dtype)


def _vmap(
    op: Any, info: Any, dims: Any, ids: Tensor, size: int, index_dtype: torch.dtype, **named: Any
) -> Any:
    ids = ids.movedim(dims[0], 0).long()
    samples = torch.arange(info.batch_size, device=ids.device).unsqueeze(1)
    # Each sample gets groups of its own, where another's bad id must not land.
    joined = (ids + samples * size).where((ids >= 0) & (ids < size), -1)
    order, offsets = op(joined.flatten(), info.batch_size * size, torch.int64, **named)
    offsets = offsets[samples * size + torch.arange(size + 1, device=ids.device)]
    starts = samples * ids.shape[1]
    return ((order.view(ids.shape) - starts).to(index_dtype), (offsets - starts).to(index_dtype)), 0


GROUP_BY = Operator(
    "group_by(Tensor ids, SymInt size, ScalarType index_dtype) -> (Tensor, Tensor)",
    GroupBy,
    fake=_empty_outputs,
    vmap=_vmap,
    check=_check,
)
