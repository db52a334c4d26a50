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
    """Every choice that changes speed and never results. No default has been timed on a card."""

    sweep_threads: int = 512
    """Threads in a onesweep block, where shared memory and the input are large enough."""
    network_length: int = 256
    """The longest row that is sorted in registers."""
    block_length: int = 16384
    """The longest row that one block sorts, where its shared memory allows."""
    slice_length: int = 140_000
    """The longest row that several blocks sort in one launch, each reading all of it.

    Integers and 16-bit keys, which may need few passes, do so up to a quarter of this.
    """
    piece_threads: int = 512
    """Threads in a block that sorts ragged segments."""
    two_pass_keys: int = 1 << 19
    """From this many 16-bit floats with indices, the first pass leaves each tile in place."""
    bucket_keys: int = 3_500_000
    """From this many 32-bit keys, partition into buckets and finish each on chip.

    64-bit keys do so from an eighth as many, and 32-bit keys with a value from twice as many.
    Many short rows do so from a quarter as many, plus ten times a row's length.
    Modelled on an H100, in µs for buckets and for plain passes:

    - 3.5e6 random keys, 110 and 132; with 200 copies of each, 126 and 122.
    - 7e6 with a value, 210 and 244; with 200 copies of each, 238 and 226.
    - 4e5 64-bit keys, 54 and 73; with 200 copies of each, 63 and 67.

    Keys that turn out to have few digits pay about 18 µs for the attempt.
    """
    most_buckets: int = 1024
    """The most buckets of a segment. It can only be lowered, to test several levels."""
    transpose_keys: int = 1 << 17
    """From this many keys, strided rows that a block would sort are transposed first."""
    tally_entries: int = 1 << 20
    """The largest table in which `unique` counts integers, in place of sorting them."""
    grouped_inverse_keys: int = 1 << 22
    """From this many keys, an inverse is put together on chip, a window at a time."""
    thinning_keys: int = 1 << 24
    """From this many, a sample of such an input looks for frequent keys."""
    thinning_percent: int = 30
    """If frequent keys make up this much of it, only one copy of each is sorted."""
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

KNOBS = {
    "bucket_keys": Knob(
        (1 << 20, 3_500_000, 1 << 23, 1 << 25, _NEVER),
        (
            ("sort", "float32", (1 << 21,)),
            ("sort", "float32", (1 << 23,)),
            "logits-64",
            "splats",
            "int32",
        ),
    ),
    "sweep_threads": Knob(
        (256, 384, 512), (("sort", "int16", (1 << 24,)), ("sort", "float32", (1 << 21,)))
    ),
    "two_pass_keys": Knob(
        (1 << 19, 1 << 22, _NEVER), (("sort", "bfloat16", (1 << 20,)), "bfloat16")
    ),
    "slice_length": Knob((0, 70_000, 140_000), (("sort", "float32", (20_000,)), "medium-1e5")),
    "piece_threads": Knob((256, 384, 512, 1024), ("ragged",)),
    "network_length": Knob(
        (64, 128, 256), (("sort", "float32", (1 << 16, 128)), ("sort", "float32", (1 << 15, 256)))
    ),
    "block_length": Knob((8192, 16384), (("sort", "float32", (1024, 12000)),)),
    "grouped_inverse_keys": Knob((1 << 22, 1 << 24, _NEVER), ("ids",)),
    "thinning_percent": Knob((30, 100), ("ids",)),
}
