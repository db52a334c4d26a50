"""The extension's structs. csrc/core/plan.h and each route's api.h explain their fields.

The extension checks the fields' names. None stands for a zeroed struct, and 0 for no address.
"""

from __future__ import annotations

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import torch

from fastsort.keys import INFINITY_BITS


class KeyType(NamedTuple):
    bytes: int
    infinity: int
    flip: int


@cache
def key_type(dtype: torch.dtype, descending: bool = False) -> KeyType:
    sign = 1 << (8 * dtype.itemsize - 1)
    flip = sign if dtype.is_signed and not dtype.is_floating_point else 0
    if descending:
        flip ^= 2 * sign - 1
    infinity = 1 if dtype is torch.bool else INFINITY_BITS.get(dtype, 0)  # See keys.cuh.
    return KeyType(dtype.itemsize, infinity, flip)


class Layout(NamedTuple):
    inner: int
    outer_stride: int
    inner_stride: int
    step: int
    group_bits: int


class Grid(NamedTuple):
    blocks: int
    threads: int


class SweepPlan(NamedTuple):
    grid: Grid
    histogram_blocks: int
    wide_counters: bool


class NetworkPlan(NamedTuple):
    blocks: int
    width_bits: int


class SamplePlan(NamedTuple):
    size: int
    slots: int


class EntryType(NamedTuple):
    key_bytes: int
    has_index: bool
    value_bytes: int


class LevelPlan(NamedTuple):
    bucket_keys: int
    most_buckets: int
    most_cells: int
    group_buckets: int
    sample_stride: int
    choose_threads: int


class BucketPlan(NamedTuple):
    entry: EntryType
    plain_passes: int
    streaming_blocks: int
    first: LevelPlan
    middle: LevelPlan | None = None
    last: LevelPlan | None = None


class Selection(NamedTuple):
    first: int
    count: int  # type: ignore[assignment]
    median: bool = False
    skips_nans: bool = False


class SelectPlan(NamedTuple):
    parts: int
    threads: int
    samples: int
    minimum: int = 0
    groups: int = 1
    margin: int = 0
    chunk_keys: int = 0
    long_list: int = 0
    short_list: int = 0


class SortRoute(Enum):
    NETWORK = auto()
    BLOCK = auto()
    SLICES = auto()
    SWEEP = auto()
    TWO_PASS = auto()
    BOOLS = auto()
    BUCKETS = auto()
    RAGGED = auto()
    WARP_SELECT = auto()
    BLOCK_SELECT = auto()


class SortPlan(NamedTuple):
    route: SortRoute
    key: KeyType
    writes_keys: bool
    given_payload_bytes: int
    carried_payload_bytes: int
    written_payload_bytes: int
    rows: int
    length: int
    offset_bytes: int
    source: Layout
    sink: Layout
    selection: Selection | None = None
    network: NetworkPlan | None = None
    small_block: Grid | None = None
    block: Grid | None = None
    sweep: SweepPlan | None = None
    buckets: BucketPlan | None = None
    select: SelectPlan | None = None


class TransposePlan(NamedTuple):
    rows: int
    length: int
    source: Layout
    sink: Layout
    width_bits: int


class Gate(NamedTuple):
    word: int
    open_value: int
    length: int = 0


class Column(NamedTuple):
    keys: int
    step: int
    key: KeyType


class GatherArray(NamedTuple):
    source: int
    sink: int
    source_row_stride: int
    words: int
    word_bytes: int


class PackArrays(NamedTuple):
    ranges: int
    words: int
    needed: int
    order: int
    order_copy: int
    order_copy_bytes: int


class PairsJob(NamedTuple):
    first_row: Column
    row_stride: int
    rows: int
    width: int
    parts: int
    verdicts: int
    ranks: int


class GroupJob(NamedTuple):
    ids: Column
    length: int
    size: int
    blocks: int
    narrow_ids: int
    narrow_bytes: int
    counts: int
    order: int
    offsets: int
    index_bytes: int


class TallyPlan(NamedTuple):
    column: Column
    entries: int
    first_positions: bool
    blocks: int


class ThinPlan(NamedTuple):
    column: Column
    length: int
    gate: Gate | None
    sample: SamplePlan
    least_copies: int
    blocks: int
    workspace: int
    thinned: int


class RunSearch(NamedTuple):
    column: Column
    length: int
    shortened_length: int
    tally: TallyPlan | None
    blocks: int
    has_hints: bool
    finds_counts: bool
    workspace: int


class RunArrays(NamedTuple):
    size: int
    fill: int
    total: int
    values: int
    counts: int
    first_positions: int
    inverse: int
    order: int
    order_bytes: int
    marks: int


class InvertPlan(NamedTuple):
    length: int
    gate: Gate | None
    tile_bits: int
    window_bits: int
    part_bits: int
    workspace: int
    order: int
