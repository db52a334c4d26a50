"""The first collective of a call, after which every rank goes on or every rank raises."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

import torch
from torch import Tensor

from fastsort.distributed.peers import Peers
from fastsort.keys import KEY_DTYPES
from fastsort.ops.checks import as_flag, check_keys, check_vector

Local = TypeVar("Local")

_FLAG = (False, True)
_TERMS: dict[str, tuple[object, ...]] = {
    "the function": ("sort", "unique"),
    "the dtype of input": KEY_DTYPES,
    "whether input is on the CPU": _FLAG,
    "whether a gradient is needed": _FLAG,
    "descending": _FLAG,
    "return_inverse": _FLAG,
    "return_counts": _FLAG,
}
"""What the ranks must agree on, and the values that each may take."""

_FAILED = -1
_MESSAGE_BYTES = 512


def start_together(
    peers: Peers, function: str, input: Tensor, flags: dict[str, bool], work: Callable[[], Local]
) -> tuple[Local, list[int]]:
    """Check the arguments and do the local `work`. Returns its result and every rank's length."""
    device = peers.meeting_device(input)
    try:
        terms = _checked_terms(peers, function, input, flags)
        local = work()
    except Exception as error:
        peers.gather(torch.full((1 + len(_TERMS),), _FAILED, device=device))
        _swap_messages(peers, f"{type(error).__name__}: {error}", device)
        raise
    choices = [options.index(terms.get(name, False)) for name, options in _TERMS.items()]
    everyone = peers.gather(torch.tensor([input.shape[0], *choices], device=device))
    lengths, *columns = everyone.t().tolist()
    if _FAILED in lengths:
        rank = lengths.index(_FAILED)
        message = _swap_messages(peers, "", device)[rank]
        raise RuntimeError(f"distributed.{function} failed on rank {rank} with {message}")
    for name, column in zip(_TERMS, columns, strict=True):
        if len(set(column)) > 1:
            _refuse(name, column)
    return local, lengths


def needs_gradient(input: Tensor) -> bool:
    return input.requires_grad and torch.is_grad_enabled()


def _checked_terms(
    peers: Peers, function: str, input: object, flags: dict[str, bool]
) -> dict[str, object]:
    if not isinstance(input, Tensor):
        raise TypeError(f"input must be a Tensor, not {type(input).__name__}")
    check_keys(input)
    check_vector(input, "input")
    for name, value in flags.items():
        as_flag(value, name)
    if input.device.type not in peers.transports:
        raise ValueError(
            f"input is on {input.device}, but group carries only "
            f"{' and '.join(peers.transports)} tensors: move it there"
        )
    return {
        "the function": function,
        "the dtype of input": input.dtype,
        "whether input is on the CPU": input.is_cpu,
        "whether a gradient is needed": function == "sort" and needs_gradient(input),
        **flags,
    }


def _swap_messages(peers: Peers, message: str, device: torch.device) -> list[str]:
    text = message.encode(errors="replace")[:_MESSAGE_BYTES].ljust(_MESSAGE_BYTES)
    everyone = peers.gather(torch.tensor(list(text), dtype=torch.uint8, device=device))
    return [bytes(row).decode(errors="replace").rstrip() for row in everyone.tolist()]


def _refuse(name: str, choices: list[int]) -> NoReturn:
    rank = next(rank for rank, choice in enumerate(choices) if choice != choices[0])
    options = _TERMS[name]
    raise ValueError(
        f"the ranks disagree on {name}: rank 0 has {options[choices[0]]} and rank {rank} has "
        f"{options[choices[rank]]}; make the same call on every rank"
    )
