"""The distributed unique. Each rank drops its own repeats first, so they never travel."""

import torch.distributed as dist
from torch import Tensor

import fastsort
from fastsort.distributed.agreement import start_together
from fastsort.distributed.peers import Peers
from fastsort.distributed.splitters import split


def unique(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    group: dist.ProcessGroup | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """This rank's slice of the distinct values of all ranks' 1-D inputs, ascending.

    Each value goes to the rank that holds its first copy after `distributed.sort`. The inverse
    gives each local element's position among all distinct values, and the counts cover all ranks.
    Every rank of `group` must make the call.
    """
    return unique_among(Peers(group), input, return_inverse, return_counts)


def unique_among(
    peers: Peers, input: Tensor, return_inverse: bool, return_counts: bool
) -> Tensor | tuple[Tensor, ...]:
    flags = {"return_inverse": return_inverse, "return_counts": return_counts}
    with peers.phase("local sort"):
        (values, inverse, counts), lengths = start_together(
            peers, "unique", input, flags, lambda: _unique_here(input, return_inverse, True)
        )
    if peers.size > 1:
        with peers.phase("splitters"):
            shipment = split(peers, values, lengths, counts=counts)
        with peers.phase("exchange"):
            values = peers.exchange(values, shipment)
            if return_counts:
                assert counts is not None
                counts = peers.exchange(counts, shipment)
        with peers.phase("finish"):
            values, places, _ = _unique_here(values, return_inverse or return_counts, False)
            if return_counts:
                assert counts is not None and places is not None
                counts = counts.new_zeros(values.shape).index_add_(0, places, counts)
        if return_inverse:
            assert inverse is not None and places is not None
            with peers.phase("inverse"):
                earlier = peers.gather(places.new_full((1,), values.shape[0]))[: peers.rank].sum()
                inverse = peers.exchange(places + earlier, shipment.reversed())[inverse]
    extras = (inverse, counts if return_counts else None)
    outputs = (values, *(extra for extra in extras if extra is not None))
    return outputs if len(outputs) > 1 else values


def _unique_here(
    keys: Tensor, inverse: bool, counts: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    found = fastsort.unique(keys.detach(), return_inverse=inverse, return_counts=counts)
    if isinstance(found, Tensor):
        return found, None, None
    return found[0], found[1] if inverse else None, found[-1] if counts else None
