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
    piece_threads: int = 512
    """Threads in a block that sorts buckets or ragged segments."""
    refine_above: int = 2
    """On chip, bins are split again if they hold more than this many pairs for each key."""
    radix_above: int = 16
    """On chip, radix passes take over if the finer bins still hold more than this many."""
    bucket_keys: int = 1 << 23
    """From this many 32-bit keys with indices, partition into buckets and finish each on chip.

    Other sorts do so once it saves as many bytes.
    """
    bucket_bits: int = 16
    """The most bits of a bucket number."""
    bucket_samples: int = 16384
    """Keys that are sampled to even out the buckets."""
    transpose_keys: int = 1 << 17
    """From this many keys, strided rows that a block would sort are transposed first."""
    tally_entries: int = 1 << 20
    """The largest table in which `unique` counts integers, in place of sorting them."""
    grouped_inverse_keys: int = 1 << 24
    """From this many keys, the writes of an inverse are grouped so that they meet in L2."""
    thinning_percent: int = 30
    """If frequent keys make up this much of such an input, only one copy of each is sorted."""
    wide_counter_keys: int = 1 << 30
    """From this length, look-back words have 64 bits. It can only be lowered, to test them."""
    wide_index_keys: int = (1 << 32) + 1
    """From this length, indices travel as 64 bits. It can only be lowered, to test them."""


class Knob(NamedTuple):
    """What `tune` tries for one field of `Tuning`, and the calls that judge it."""

    values: tuple[int, ...]
    probes: tuple[str | tuple[str, str, tuple[int, ...]], ...]
    """Each names a workload, or is (function, dtype, shape) on uniform random keys."""


_NEVER = 1 << 62
_LARGE = (("sort", "int32", (1 << 26,)), ("sort", "int64", (1 << 25,)))
_ROWS = (("sort", "float32", (1 << 14, 1024)), ("sort", "bfloat16", (1 << 12, 4096)))

KNOBS = {
    "bucket_keys": Knob(
        (1 << 20, 1 << 23, 1 << 25, _NEVER),
        (
            ("sort", "float32", (1 << 21,)),
            ("sort", "float32", (1 << 23,)),
            "logits-64",
            "splats",
            "int32",
        ),
    ),
    "sweep_threads": Knob((256, 384, 512), _LARGE),
    "piece_threads": Knob((256, 384, 512, 1024), _LARGE),
    "match_bits": Knob((0, 2, 8), (("argsort", "bool", (1 << 24,)), ("sort", "int16", (1 << 24,)))),
    "network_length": Knob(
        (64, 128, 256), (("sort", "float32", (1 << 16, 128)), ("sort", "float32", (1 << 15, 256)))
    ),
    "block_length": Knob(
        (8192, 16384), (("sort", "float32", (12000,)), ("sort", "float32", (1024, 12000)))
    ),
    "refine_above": Knob((1, 2, 4), _ROWS),
    "radix_above": Knob((4, 8, 16, 32), _ROWS),
    "grouped_inverse_keys": Knob((1 << 24, _NEVER), ("ids",)),
    "thinning_percent": Knob((30, 100), ("ids",)),
    "bucket_samples": Knob((8192, 16384, 32768), (("sort", "float32", (1 << 23,)), *_LARGE)),
}
