"""The tile shapes and route thresholds of the CUDA kernels."""

from __future__ import annotations

from typing import NamedTuple


class Card(NamedTuple):
    """The limits of a GPU, as its driver reports them."""

    name: str
    compute_capability: int
    multiprocessors: int
    shared_bytes_per_block: int
    shared_bytes_per_multiprocessor: int
    l2_bytes: int


class Tuning(NamedTuple):
    """Every choice that changes speed and never results. The defaults are reasoned, not timed."""

    sweep_threads: int = 512
    """Threads in a onesweep block, where shared memory and the input are large enough."""
    match_bits: int = 2
    """A digit with at most this many varying bits is ranked by `match.any`, not by ballots."""
    network_length: int = 256
    """The longest row that is sorted in registers."""
    block_length: int = 16384
    """The longest row that one block sorts, where its shared memory allows."""
    bucket_keys: int = 1 << 22
    """From this many keys, partition into buckets and finish each on chip."""


class Knob(NamedTuple):
    """What `tune` tries for one field of `Tuning`, and the calls that judge it."""

    values: tuple[int, ...]
    probes: tuple[tuple[str, str, tuple[int, ...]], ...]
    """Each is (function, dtype, shape), called on uniform random keys along the last dimension."""


KNOBS = {
    "sweep_threads": Knob(
        (256, 384, 512), (("sort", "int32", (1 << 25,)), ("sort", "int64", (1 << 24,)))
    ),
    "match_bits": Knob((0, 2, 8), (("argsort", "bool", (1 << 24,)), ("sort", "int32", (1 << 24,)))),
    "network_length": Knob(
        (64, 128, 256), (("sort", "float32", (1 << 16, 128)), ("sort", "float32", (1 << 15, 256)))
    ),
}
