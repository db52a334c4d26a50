"""The ranks of a process group, and the three collectives that pass between them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor


class Shipment(NamedTuple):
    """How many elements this rank sends to each rank, and receives from each."""

    sent: list[int]
    received: list[int]

    def reversed(self) -> Shipment:
        return Shipment(self.received, self.sent)


class Peers:
    def __init__(self, group: dist.ProcessGroup | None) -> None:
        if not (dist.is_available() and dist.is_initialized()):
            raise ValueError(
                "there is no process group: call torch.distributed.init_process_group first"
            )
        self.group = group
        self.rank = dist.get_rank(group)
        if self.rank < 0:
            raise ValueError("this process is not a member of group: call from its members only")
        self.size = dist.get_world_size(group)
        # For example "cpu:gloo,cuda:nccl".
        self.transports = dict(
            pair.split(":") for pair in dist.get_backend_config(group).split(",")
        )

    def phase(self, name: str) -> AbstractContextManager[object]:
        return torch.profiler.record_function(f"fastsort.distributed: {name}")

    def meeting_device(self, input: object) -> torch.device:
        """A device whose transport every rank picks, whatever each was given as `input`."""
        if "cpu" in self.transports:
            return torch.device("cpu")
        kind = next(iter(self.transports))
        if isinstance(input, Tensor) and input.device.type == kind:
            return input.device
        group = self.group or dist.group.WORLD
        return getattr(group, "bound_device_id", None) or torch.device(kind)

    def gather(self, mine: Tensor) -> Tensor:
        """Every rank's tensor, stacked in rank order."""
        everyone = mine.new_empty((self.size, *mine.shape))
        # all_gather_single is the later name, and the earlier one then warns.
        all_gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
        all_gather(everyone.view(-1), mine.reshape(-1), group=self.group)
        return everyone

    def add_up(self, mine: Tensor) -> None:
        """Replace `mine` by its sum over the ranks."""
        dist.all_reduce(mine, group=self.group)

    def exchange(self, vector: Tensor, shipment: Shipment) -> Tensor:
        """Send consecutive stretches to the ranks in turn, and join what arrives in rank order."""
        arrived = vector.new_empty(sum(shipment.received))
        dist.all_to_all_single(
            _as_bytes(arrived),
            _as_bytes(vector.contiguous()),
            shipment.received,
            shipment.sent,
            group=self.group,
        )
        return arrived


def _as_bytes(vector: Tensor) -> Tensor:
    """Every transport carries bytes, though none carries every dtype."""
    return vector.unsqueeze(1).view(torch.uint8)
