"""Where each rank cuts its sorted keys, so that every rank gets its exact slice of the whole.

The key at each boundary is found a byte at a time, from the top, by counting the keys below 256
candidates. Only counts travel, and the rounds depend on the dtype alone.
"""

from itertools import accumulate

import torch
from torch import Tensor

from fastsort.distributed.peers import Peers, Shipment
from fastsort.keys import INFINITY_BITS, order_of


def split(
    peers: Peers,
    keys: Tensor,
    lengths: list[int],
    descending: bool = False,
    counts: Tensor | None = None,
) -> Shipment:
    """Deal out sorted `keys` so that rank r gets the next `lengths[r]` of the global order.

    With `counts`, `keys` are distinct and ascending, and each stands for that many copies. A key
    then goes whole to the rank that would get its first copy.
    """
    orders = order_of(keys, descending)
    boundaries = torch.tensor(list(accumulate(lengths[:-1])), device=keys.device)
    splitters, missing = _select(peers, orders, boundaries, counts)

    below = torch.searchsorted(orders, splitters)
    tied = torch.searchsorted(orders, splitters, right=True) - below
    length = below.new_full((1,), keys.shape[0])
    everyone = peers.gather(torch.cat((below, tied, length)))
    below, tied, length = torch.split(everyone, [peers.size - 1, peers.size - 1, 1], 1)

    # Ties fill what is missing before a boundary in rank order, which keeps the sort stable.
    taken = (missing - (tied.cumsum(0) - tied)).clamp(min=0).minimum(tied)
    if counts is not None:
        whole = tied * (missing > 0)
        if keys.is_floating_point():
            # NaNs tie, yet each is a key of its own.
            whole = torch.where(splitters > INFINITY_BITS[keys.dtype], taken, whole)
        taken = whole
    amounts = torch.cat((torch.zeros_like(length), below + taken, length), 1).diff()
    return Shipment(*torch.stack((amounts[peers.rank], amounts[:, peers.rank])).tolist())


def _select(
    peers: Peers, orders: Tensor, boundaries: Tensor, counts: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The order at each global position, and how many of its ties come before that position."""
    copies_before = None if counts is None else torch.cat((counts.new_zeros(1), counts.cumsum(0)))
    limits = torch.iinfo(orders.dtype)
    digits = torch.arange(256, device=orders.device).to(orders.dtype)
    boundaries = boundaries.unsqueeze(1)
    splitters = orders.new_full(boundaries.shape, limits.min)
    for shift in range(limits.bits - 8, -1, -8):
        # Starting from the sign bit, exclusive or makes the top byte's candidates ascend too.
        candidates = splitters ^ (digits << shift)
        below = torch.searchsorted(orders, candidates)
        if copies_before is not None:
            below = copies_before[below]
        peers.add_up(below)
        digit = (below <= boundaries).sum(1, keepdim=True) - 1
        splitters = candidates.gather(1, digit)
    return splitters.view(-1), (boundaries - below.gather(1, digit)).view(-1)
