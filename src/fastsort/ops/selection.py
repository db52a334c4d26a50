"""What the operations share that keep a few keys of each row.

Their operators take keys of at least one dimension, and keep `dim` in their outputs.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastsort.backends.base import Sorted
from fastsort.call import Call
from fastsort.ops import overrides
from fastsort.ops.checks import as_dim, check_keys, surely
from fastsort.ops.outputs import Pair, check_pair, deliver


def as_rows(input: Tensor, dim: int) -> tuple[Tensor, int]:
    """The keys, with a 0-d tensor as a row of one, and `dim` counted from the front."""
    check_keys(input)
    return input if input.ndim else input.unsqueeze(0), as_dim(dim, input.ndim)


def check_length(keys: Tensor, dim: int, *options: Any) -> None:
    if surely(keys.shape[dim] == 0):
        raise IndexError(f"input has no keys along dim {dim}: expected it to have non-zero size")


def empty_outputs(
    keys: Tensor, dim: int, count: int = 1, index_dtype: torch.dtype = torch.int64
) -> Sorted:
    shape = (*keys.shape[:dim], count, *keys.shape[dim + 1 :])
    return keys.new_empty(shape), keys.new_empty(shape, dtype=index_dtype)


def as_result(
    name: str, found: Sequence[Tensor], input: Tensor, dim: int, keepdim: bool, out: Pair | None
) -> Any:
    """An operator's values and indices, as torch's function of that name returns them."""
    if not (keepdim and input.ndim):
        found = found[0].squeeze(dim), found[1].squeeze(dim)
    if out is None:
        return getattr(torch.return_types, name)(found)
    check_pair(out, input, found[1].dtype)
    deliver(out, found, input)
    return getattr(torch.return_types, f"{name}_out")(out)


def override(
    call: Call, dim: int, keepdim: bool, values: Tensor | None = None, indices: Tensor | None = None
) -> Any:
    """Serve one of torch's kernels, or its `out=` form."""
    out = () if values is None or indices is None else (values, indices)
    if out and not overrides.suit(out, call.keys):
        return None
    found = overrides.run_unless_torch_would(call)
    if found and not keepdim:
        found = found[0].squeeze_(dim), found[1].squeeze_(dim)
    if found and out:
        deliver(out, found, call.keys)
    return found and (out or found)
