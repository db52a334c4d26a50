"""The `out=` argument, with torch's rules."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fastsort import eager
from fastsort.arguments import check_same_device, check_tensor
from fastsort.memory import strides_like


def check_outputs(outputs: Sequence[Tensor], dtypes: Sequence[torch.dtype], keys: Tensor) -> None:
    for output, dtype in zip(outputs, dtypes, strict=True):
        check_tensor(output, "out")
        if output.dtype != dtype:
            raise RuntimeError(f"Expected out tensor to have dtype {dtype}, but got {output.dtype}")
        check_same_device(output, "out", keys)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (keys, *outputs)):
        raise RuntimeError(
            "functions with out=... arguments don't support automatic differentiation, but one of "
            "the arguments requires grad: leave out unset, or detach that argument"
        )
    if forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
        for tensor in (keys, *outputs)
    ):
        raise NotImplementedError("forward-mode derivatives do not support out=: leave it unset")


def sort_to(
    keys: Tensor, dim: int, descending: bool, values: Tensor | None, indices: Tensor | None
) -> None:
    """Sort into the caller's plain tensors, which may need resizing or share memory with `keys`."""
    outputs = [output for output in (values, indices) if output is not None]
    for output in outputs:
        _prepare(output, keys)
    if values is not None and indices is not None and _surely_overlap(values, indices):
        raise RuntimeError("the two tensors of out share memory: pass separate tensors")
    sharing = [output for output in outputs if _share_memory(output, keys)]
    for output in sharing:
        _check_no_partial_overlap(output, keys)
    eager.sort_into(keys.clone() if sharing else keys, dim, descending, values, indices)
    # Autograd must learn of the write, or it would use a saved tensor that has changed.
    torch.autograd.graph.increment_version(outputs)


def copy_to(outputs: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Fill `out=` by operators that can be traced."""
    for output, result in zip(outputs, results, strict=True):
        if output.shape != result.shape:
            output.resize_(result.shape)
        output.copy_(result)


def _prepare(output: Tensor, keys: Tensor) -> None:
    if output.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError("out is an inference tensor: write it in inference mode, or clone it")
    if output.shape != keys.shape:
        _resize(output, keys)
    elif not output.is_contiguous() and any(
        size > 1 and stride == 0 for size, stride in zip(output.shape, output.stride(), strict=True)
    ):
        raise RuntimeError(
            "unsupported operation: more than one element of out refers to a single memory "
            "location. Please clone() it first"
        )


def _check_no_partial_overlap(output: Tensor, keys: Tensor) -> None:
    same = output.data_ptr() == keys.data_ptr() and output.stride() == keys.stride()
    if not same and output.dtype == keys.dtype and _surely_overlap(output, keys):
        raise RuntimeError(
            "unsupported operation: some elements of input and out refer to a single memory "
            "location. Please clone() one of them first"
        )


def _resize(output: Tensor, keys: Tensor) -> None:
    if output.numel():
        warnings.warn(
            f"An output with one or more elements was resized since it had shape "
            f"{list(output.shape)}, which does not match the required output shape "
            f"{list(keys.shape)}. To reuse an out tensor t, call t.resize_(0) first.",
            stacklevel=6,
        )
    output.resize_(keys.shape).as_strided_(keys.shape, strides_like(keys))


def _extent(tensor: Tensor) -> int:
    """The bytes from the first that `tensor` holds to the last, gaps included."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def _share_memory(left: Tensor, right: Tensor) -> bool:
    """Whether the address ranges of two tensors of one shape meet. Interleaved tensors count."""
    distance = right.data_ptr() - left.data_ptr()
    return distance < _extent(left) if distance >= 0 else -distance < _extent(right)


def _surely_overlap(left: Tensor, right: Tensor) -> bool:
    return _share_memory(left, right) and (
        left.data_ptr() == right.data_ptr()
        or (_extent(left) == left.nbytes and _extent(right) == right.nbytes)
    )
