"""The distributed sort: sort locally, agree on splitters, exchange, finish locally."""

from itertools import accumulate
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

import fastsort
from fastsort.distributed.agreement import needs_gradient, start_together
from fastsort.distributed.peers import Peers, Shipment
from fastsort.distributed.splitters import split
from fastsort.keys import narrowest_index_dtype


def sort(
    input: Tensor, descending: bool = False, group: dist.ProcessGroup | None = None
) -> torch.return_types.sort:
    """This rank's slice of the stable sort of all ranks' 1-D inputs, joined in rank order.

    The values and the int64 indices are as long as `input`, and the indices are global. Every rank
    of `group` must make the call, and the backward pass if there is one.
    """
    return sort_among(Peers(group), input, descending)


def sort_among(peers: Peers, input: Tensor, descending: bool) -> torch.return_types.sort:
    with peers.phase("local sort"):
        (keys, departures), lengths = start_together(
            peers, "sort", input, {"descending": descending}, lambda: _sort_here(input, descending)
        )
    shipment = Shipment(lengths, lengths)
    arrivals = None
    if peers.size == 1:
        indices = departures.long()
    else:
        with peers.phase("splitters"):
            shipment = split(peers, keys, lengths, descending)
        with peers.phase("exchange"):
            keys = peers.exchange(keys, shipment)
            # Positions within the sender's input take half the bytes of global ones.
            indices = peers.exchange(departures.to(narrowest_index_dtype(max(lengths))), shipment)
        with peers.phase("finish"):
            # What arrives is in rank order, and in input order within ties.
            keys, arrivals = _sort_here(keys, descending)
            indices = indices.index_select(0, arrivals)
            indices = _sender_offsets(arrivals, lengths, shipment).add_(indices)
    if needs_gradient(input):
        journey = _Journey(peers, departures, shipment, arrivals)
        keys = _Sorted.apply(input, (keys,), journey)  # type: ignore[no-untyped-call]
    return torch.return_types.sort((keys, indices))


def _sort_here(keys: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
    index_dtype = narrowest_index_dtype(keys.shape[0])
    values, indices = fastsort.sort(keys.detach(), 0, descending, index_dtype=index_dtype)
    return values, indices


def _sender_offsets(arrivals: Tensor, lengths: list[int], shipment: Shipment) -> Tensor:
    """For each position among the elements that arrived, where its sender's input starts."""
    last_arrivals = arrivals.new_tensor([end - 1 for end in accumulate(shipment.received)])
    starts = torch.tensor(list(accumulate(lengths[:-1], initial=0)), device=arrivals.device)
    return starts.index_select(0, torch.searchsorted(last_arrivals, arrivals, out_int32=True))


class _Journey(NamedTuple):
    """The three steps that took each key from its place in the input to its place in the output."""

    peers: Peers
    departures: Tensor
    shipment: Shipment
    arrivals: Tensor | None


class _Sorted(torch.autograd.Function):
    """Ties finished values to the input, so that their gradients retrace the journey."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, finished: tuple[Tensor], journey: _Journey) -> Tensor:
        ctx.journey = journey
        return finished[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        peers, departures, shipment, arrivals = ctx.journey
        if arrivals is not None:
            gradient = peers.exchange(_unsort(gradient, arrivals), shipment.reversed())
        return _unsort(gradient, departures), None, None


def _unsort(vector: Tensor, order: Tensor) -> Tensor:
    return vector.new_empty(vector.shape).scatter_(0, order.long(), vector)
