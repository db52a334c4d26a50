"""The phases of the distributed sort, timed under torchrun."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from fastsort.bench import arguments, environment, inputs
from fastsort.bench.errors import UsageError
from fastsort.bench.results import FASTSORT, Report, Row, Timing
from fastsort.distributed.peers import Peers, Shipment
from fastsort.distributed.sorting import sort_among
from fastsort.keys import order_of

_TOTAL = "total"
_DEFAULT_KEYS = {"cuda": 10**8, "cpu": 10**6}
_SETTING_PREFIXES = ("NCCL_", "TORCH_NCCL_", "GLOO_", "TORCH_GLOO_")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keys", type=arguments.count, help="keys per rank; default 1e8 on GPUs, 1e6 on CPUs"
    )
    parser.add_argument("--dtype", type=arguments.dtype, default=torch.int32, help="default int32")
    parser.add_argument(
        "--device",
        choices=list(_DEFAULT_KEYS),
        help="cuda uses NCCL and one GPU per rank, cpu uses Gloo; default cuda if there is a GPU",
    )
    parser.add_argument("--repeats", type=arguments.count, default=15, help="default 15")


def run(args: Namespace) -> Report | None:
    """The report on rank 0, and None on the others."""
    if "LOCAL_WORLD_SIZE" not in os.environ:
        raise UsageError("start it as: torchrun --nproc-per-node N -m fastsort.bench distributed")
    device = _claim_device(args.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    on_gpu = device.type == "cuda"
    dist.init_process_group(
        "nccl" if on_gpu else "gloo",
        timeout=timedelta(minutes=5),
        device_id=device if on_gpu else None,
    )
    try:
        rows = _measure(device, args.keys or _DEFAULT_KEYS[device.type], args.dtype, args.repeats)
        if dist.get_rank():
            return None
        return Report(environment.describe(device) | _describe_transport(device), rows)
    finally:
        dist.destroy_process_group()


def _claim_device(kind: str) -> torch.device:
    if kind == "cpu":
        return torch.device("cpu")
    ranks, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
    if ranks > gpus:
        raise UsageError(f"{ranks} ranks need a GPU each, but torch sees {gpus}: try --device cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    return device


class _MeteredPeers(Peers):
    """Times each phase from a common start, and counts what this rank hands to the transport."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(None)
        self.device = device
        self.seconds: dict[str, float] = {}
        self.bytes_sent: Counter[str] = Counter()
        self.collectives: Counter[str] = Counter()
        self._current = ""

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._current = name
        dist.barrier()
        self._synchronize()
        start = time.perf_counter()
        yield
        self._synchronize()
        self.seconds[name] = time.perf_counter() - start

    def gather(self, mine: Tensor) -> Tensor:
        self._count(mine.nbytes)
        return super().gather(mine)

    def add_up(self, mine: Tensor) -> None:
        self._count(mine.nbytes)
        super().add_up(mine)

    def exchange(self, vector: Tensor, shipment: Shipment) -> Tensor:
        self._count((len(vector) - shipment.sent[self.rank]) * vector.element_size())
        return super().exchange(vector, shipment)

    def _count(self, size: int) -> None:
        for name in (self._current, _TOTAL):
            self.bytes_sent[name] += size
            self.collectives[name] += 1

    def _synchronize(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def _measure(device: torch.device, count: int, dtype: torch.dtype, repeats: int) -> list[Row]:
    peers = Peers(None)
    keys = _shard(peers.rank, count, dtype, device)
    call = f"distributed.sort {inputs.dtype_name(dtype)} {peers.size} x {count:,}"

    def row(name: str) -> Row:
        return Row(f"sort: {name}", call, peers.size * count)

    # The checked call also warms up the kernels and the connections.
    if not _is_sorted_whole(peers, *sort_among(peers, keys, False)):
        failed = row(_TOTAL)
        failed.failures[FASTSORT] = "the joined output is not the stable sort of the joined input"
        return [failed]
    samples = []
    for _ in range(repeats):
        meter = _MeteredPeers(device)
        sort_among(meter, keys, False)
        # The total is a call of its own, without the barriers between phases.
        with meter.phase(_TOTAL):
            sort_among(peers, keys, False)
        samples.append(list(meter.seconds.values()))

    names = list(meter.seconds)
    slowest = peers.gather(torch.tensor(samples, dtype=torch.float64, device=device)).amax(0)
    sent = torch.tensor([meter.bytes_sent[name] for name in names], device=device)
    peers.add_up(sent)
    rows = [row(name) for name in names]
    for each, name, seconds, size in zip(rows, names, slowest.t(), sent.tolist(), strict=True):
        each.timings[FASTSORT] = Timing(seconds.tolist())
        each.facts = {"bytes sent": f"{size:,}", "collectives": str(meter.collectives[name])}
    return rows


def _shard(rank: int, count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return inputs.uniform((count,), dtype, torch.Generator(device).manual_seed(rank))


def _is_sorted_whole(peers: Peers, values: Tensor, indices: Tensor) -> bool:
    """Checked with no rank holding more than its share, as any shard can be made again anywhere.

    Pairs of (key, index) that strictly rise, each key the one at its index, are the stable sort.
    """
    count = len(values)
    matches = indices.new_zeros(())
    for rank in range(peers.size):
        theirs = indices // count == rank
        shard = inputs.bits(_shard(rank, count, values.dtype, values.device))
        matches += (shard[indices[theirs] % count] == inputs.bits(values)[theirs]).sum()
    pairs = torch.stack((order_of(values).long(), indices), 1)
    next_first = peers.gather(pairs[0])[peers.rank + 1 : peers.rank + 2]
    orders, indices = torch.cat((pairs, next_first)).unbind(1)
    rising = torch.where(
        orders[1:] == orders[:-1], indices[1:] > indices[:-1], orders[1:] > orders[:-1]
    )
    faults = (count - matches + (~rising).sum()).view(1)
    peers.add_up(faults)
    return not faults.item()


def _describe_transport(device: torch.device) -> dict[str, str]:
    if device.type == "cuda":
        nccl_version = torch.cuda.nccl.version()  # type: ignore[no-untyped-call]
        version = ".".join(map(str, nccl_version))
    else:
        version = f"as built into torch {torch.__version__}"
    return {
        "transport": str(dist.get_backend()),
        "transport version": version,
        "world size": str(dist.get_world_size()),
        "ranks per node": os.environ["LOCAL_WORLD_SIZE"],
        **{
            name: os.environ[name]
            for name in sorted(os.environ)
            if name.startswith(_SETTING_PREFIXES)
        },
    }
