"""The `out=` argument, with torch's rules."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fastsort.memory import caller, extent, overlap, overlaps_itself, ranges_meet, strides_like
from fastsort.ops.checks import check_same_device, check_tensor, surely
from fastsort.torch_internals import has_address, in_forward_mode, is_plain, is_recorded

Pair = tuple[Tensor, Tensor] | list[Tensor]


def check_outputs(
    outputs: Sequence[Tensor], dtypes: Sequence[torch.dtype], keys: Tensor, *others: object
) -> None:
    tensors = (keys, *outputs, *[each for each in others if isinstance(each, Tensor)])
    for output, dtype in zip(outputs, dtypes, strict=True):
        check_tensor(output, "out")
        if output.dtype != dtype:
            raise RuntimeError(f"Expected out tensor to have dtype {dtype}, but got {output.dtype}")
        check_same_device(output, "out", keys)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        raise RuntimeError(
            "functions with out=... arguments don't support automatic differentiation, but one of "
            "the arguments requires grad: leave out unset, or detach that argument"
        )
    if in_forward_mode() and any(map(is_recorded, tensors)):
        raise NotImplementedError("forward-mode derivatives do not support out=: leave it unset")


def check_pair(out: Pair, keys: Tensor, index_dtype: torch.dtype = torch.int64) -> None:
    if not isinstance(out, (tuple, list)) or len(out) != 2:
        raise TypeError("out must be a tuple of two tensors: (values, indices)")
    check_outputs(out, (keys.dtype, index_dtype), keys)


def write_to(outputs: Sequence[Tensor], keys: Tensor, fill: Callable[..., object]) -> None:
    """Have `fill` write the caller's plain tensors, which may need resizing or overlap `keys`."""
    for output in outputs:
        if output.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError(
                "out is an inference tensor: write it in inference mode, or clone it"
            )
        if output.shape != keys.shape:
            _resize(output, keys)
    _check_separate(outputs)
    sinks = [_sink(output, keys) for output in outputs]
    # Autograd must learn of the write, or it would use a saved tensor that has changed.
    torch.autograd.graph.increment_version(outputs)
    fill(*sinks)
    # Each copy is one step, so an interrupt finds the keys whole in the input or in the values.
    for output, sink in zip(outputs, sinks, strict=True):
        if sink is not output:
            output.copy_(sink)


def copy_to(outputs: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Fill `out=` by operators that can be traced."""
    for output, result in zip(outputs, results, strict=True):
        sizes = zip(output.shape, result.shape, strict=False)
        if output.ndim != result.ndim or any(surely(old != new, True) for old, new in sizes):
            output.resize_(result.shape)
    if all(map(has_address, outputs)):
        _check_separate(outputs)
    for output, result in zip(outputs, results, strict=True):
        output.copy_(result)


def deliver(
    outputs: Sequence[Tensor], results: Sequence[Tensor], keys: Tensor | None = None
) -> None:
    """Fill `out=` with results that are small beside the keys, and so cheap to copy.

    With `keys`, the first output may be them, but not a part of them.
    """
    if keys is not None and has_address(keys) and has_address(outputs[0]):
        _check_not_partly(outputs[0], keys)
    if is_plain((*outputs, *results)):
        write_to(outputs, results[0], lambda *sinks: list(map(Tensor.copy_, sinks, results)))
    else:
        copy_to(outputs, results)


def _check_separate(outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        if overlaps_itself(output):
            raise RuntimeError(
                "unsupported operation: more than one element of out refers to a single memory "
                "location. Please clone() it first"
            )
    if len(outputs) == 2 and overlap(*outputs):
        raise RuntimeError("the two tensors of out share memory: pass separate tensors")


def _sink(output: Tensor, keys: Tensor) -> Tensor:
    """Where the sort may write: the output, or new memory if that could touch the keys."""
    if not ranges_meet(output, keys):
        return output
    _check_not_partly(output, keys)
    return torch.empty_like(output)


def _check_not_partly(output: Tensor, keys: Tensor) -> None:
    """torch refuses the partial overlaps that it can be sure of, and allows the rest."""
    ours, theirs = ((each.data_ptr(), each.nbytes, each.stride()) for each in (output, keys))
    dense = all(0 < each.nbytes == extent(each) for each in (output, keys))
    if dense and ours != theirs and output.dtype == keys.dtype and ranges_meet(output, keys):
        raise RuntimeError(
            "unsupported operation: some elements of input and out refer to a single memory "
            "location. Please clone() one of them first"
        )


def _resize(output: Tensor, keys: Tensor) -> None:
    if caller.allocator:
        raise ValueError(
            f"out must have shape {tuple(keys.shape)}, not {tuple(output.shape)}: "
            "arrays do not resize"
        )
    if output.numel():
        warnings.warn(
            f"An output with one or more elements was resized since it had shape "
            f"{list(output.shape)}, which does not match the required output shape "
            f"{list(keys.shape)}. To reuse an out tensor t, call t.resize_(0) first.",
            stacklevel=5,
        )
    output.resize_(keys.shape).as_strided_(keys.shape, strides_like(keys))
