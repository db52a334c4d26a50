"""The route and launch shapes of a sort."""

from __future__ import annotations

from functools import cache, partial
from typing import NamedTuple

from fastsort.backends.cuda.plan.buckets import plan_buckets
from fastsort.backends.cuda.plan.layout import RowLayouts, dense
from fastsort.backends.cuda.plan.select import plan_selection, plan_slices
from fastsort.backends.cuda.plan.structs import (
    Grid,
    KeyType,
    NetworkPlan,
    SamplePlan,
    Selection,
    SortPlan,
    SortRoute,
    SweepPlan,
)
from fastsort.backends.cuda.plan.target import WARP, Target, bits_for, divide_up
from fastsort.backends.cuda.plan.tuning import Tuning

_SWEEP_THREADS = (256, 384, 512)
_SMALL_SEGMENT_THREADS = 128
_MOST_BLOCKS = 1 << 20
_MOST_SAMPLES = 16384
_SAMPLE_TABLE_BYTES = 20 * 1024  # What the kernels that read a sample need besides its slots.
_LIMITS = Tuning()

REASONS = {
    SortRoute.NETWORK: "short rows are sorted in registers, many to a block",
    SortRoute.BLOCK: "each row fits one block's shared memory",
    SortRoute.SLICES: "each block reads a whole row, and sorts one slice of its order",
    SortRoute.SWEEP: "long rows take a onesweep pass for each digit that varies",
    SortRoute.TWO_PASS: "16-bit floats are sorted in tiles by one digit, and moved by the other",
    SortRoute.BOOLS: "bools are packed into bits, counted and split",
    SortRoute.BUCKETS: (
        "many keys are partitioned into sampled buckets and finished on chip, "
        "unless the device finds them in order, or plain passes cheaper"
    ),
    SortRoute.RAGGED: "segments are binned by length on the device",
    SortRoute.WARP_SELECT: "a warp selects from each row in its registers",
    SortRoute.BLOCK_SELECT: "a sample bounds the answer, and only the keys within are sorted",
}


class Problem(NamedTuple):
    key: KeyType
    layouts: RowLayouts
    writes_keys: bool
    written_payload_bytes: int
    given_payload_bytes: int = 0
    segments: int = 0
    offset_bytes: int = 0
    selection: Selection | None = None

    @property
    def keys(self) -> int:
        return self.layouts.rows * self.layouts.length

    @property
    def written_length(self) -> int:
        return self.selection.count if self.selection else self.layouts.length


def planned_size(size: int) -> int:
    """`size` rounded up by under 1%, so that inputs of ever-changing length share a few plans."""
    shift = size.bit_length() - 8
    return size if shift <= 0 else -(-size >> shift) << shift


def plan_sort(target: Target, problem: Problem) -> SortPlan:
    """The layouts of the plan are dense where the caller must transpose to or from them."""
    rows, length, source, sink = problem.layouts
    carried = _carried_bytes(target, problem)
    staged = carried if problem.given_payload_bytes else 0
    plan = SortPlan(
        SortRoute.NETWORK,
        problem.key,
        problem.writes_keys,
        problem.given_payload_bytes,
        carried,
        problem.written_payload_bytes,
        problem.segments or rows,
        length,
        problem.offset_bytes,
        source,
        sink,
        problem.selection,
    )
    if problem.segments:
        return _ragged(target, problem, plan)
    is_large = problem.keys >= target.tuning.transpose_keys
    on_chip = length <= block_capacity(target, problem.key.bytes, staged)
    if problem.selection and (selecting := plan_selection(target, plan, on_chip)):
        return (
            selecting._replace(source=dense(length))
            if is_large and source.group_bits
            else selecting
        )
    if length <= target.tuning.network_length and not staged:
        width_bits = max(1, bits_for(length))
        tiles = divide_up(rows << width_bits, target.kernels.ROW_TILE_KEYS)
        return plan._replace(network=NetworkPlan(min(tiles, _MOST_BLOCKS), width_bits))

    slices = plan_slices(target, plan)
    strides_serve = on_chip or slices
    transposes = is_large or not strides_serve
    if transposes and source.group_bits:
        plan = plan._replace(source=dense(length))
    scatters = (transposes and sink.group_bits) or sink.step * length >= 1 << 32
    if not strides_serve or (scatters and problem.written_length > 1):
        plan = plan._replace(sink=dense(problem.written_length))
    if slices:
        return plan._replace(route=SortRoute.SLICES, select=slices)
    if on_chip:
        return plan._replace(route=SortRoute.BLOCK, block=_row_block(target, problem, staged))
    if _splits_bools(problem):
        return plan._replace(route=SortRoute.BOOLS)
    if _takes_two_passes(target, problem):
        return plan._replace(route=SortRoute.TWO_PASS)

    plan = plan._replace(route=SortRoute.SWEEP, sweep=_sweep(target, problem, carried))
    if buckets := plan_buckets(target, plan):
        return plan._replace(route=SortRoute.BUCKETS, buckets=buckets)
    return plan


def _splits_bools(problem: Problem) -> bool:
    return (
        problem.key.bytes == 1
        and problem.key.infinity > 0
        and not problem.given_payload_bytes
        and not problem.selection
        and problem.layouts.length < 1 << 31
    )


def _takes_two_passes(target: Target, problem: Problem) -> bool:
    makes_indices = problem.written_payload_bytes > 0 and not problem.given_payload_bytes
    return (
        problem.key.bytes == 2
        and problem.key.infinity > 0  # Integers may have a constant digit, which onesweep skips.
        and makes_indices
        and problem.keys >= target.tuning.two_pass_keys
        and problem.layouts.length < _LIMITS.wide_counter_keys
        and target.card.shared_bytes_per_block >= target.kernels.TWO_PASS_SHARED_BYTES
    )


def block_capacity(target: Target, key_bytes: int, staged_bytes: int) -> int:
    """The longest row that one block sorts."""
    threads, items = _largest_block(target, key_bytes, staged_bytes)
    return min(threads * items, target.tuning.block_length)


@cache
def _largest_block(target: Target, key_bytes: int, staged_bytes: int) -> tuple[int, int]:
    footprint = partial(target.kernels.block_footprint, key_bytes, staged_bytes)
    threads = target.most_threads(footprint)
    return threads, footprint(threads)[0] // threads


def _carried_bytes(target: Target, problem: Problem) -> int:
    if problem.given_payload_bytes:
        return max(problem.given_payload_bytes, 4)
    if not problem.written_payload_bytes:
        return 0
    return index_bytes(target, problem.layouts.length)


def index_bytes(target: Target, length: int) -> int:
    """The width in which positions below `length` travel."""
    return 8 if length >= min(target.tuning.wide_index_keys, _LIMITS.wide_index_keys) else 4


def _row_block(target: Target, problem: Problem, staged: int) -> Grid:
    rows, length = problem.layouts[:2]
    most_threads, items = _largest_block(target, problem.key.bytes, staged)
    if rows <= target.card.multiprocessors:
        items = 4  # The card is not full: more threads shorten the scans and the stores.
    threads = min(WARP * divide_up(length, WARP * items), most_threads)
    return Grid(min(rows, _MOST_BLOCKS), threads)


def _segment_block(target: Target, problem: Problem, threads: int) -> Grid:
    """Blocks that share out a list which the device makes. Three waves even out its lengths."""
    threads = min(threads, _largest_block(target, problem.key.bytes, 0)[0])
    shared_bytes = target.kernels.block_footprint(problem.key.bytes, 0, threads)[1]
    blocks = min(3 * target.resident_blocks(threads, shared_bytes), divide_up(problem.keys, 256))
    return Grid(blocks, threads)


def _sweep_grid(target: Target, problem: Problem, carried: int) -> tuple[Grid, int]:
    """The grid, and the number of tiles."""
    options: list[tuple[int, int, int, int]] = []
    for threads in _SWEEP_THREADS:
        keys, shared_bytes = target.kernels.sweep_footprint(problem.key.bytes, carried, threads)
        per_multiprocessor = target.blocks_per_multiprocessor(threads, shared_bytes)
        resident = per_multiprocessor * target.card.multiprocessors
        tiles = problem.layouts.rows * divide_up(problem.layouts.length, keys)
        fills_card = 0 < 7 * resident <= 10 * tiles
        if not options or (fills_card and threads <= target.tuning.sweep_threads):
            # A second block loads while the first one ranks; after that, larger tiles write
            # longer runs.
            options.append((min(per_multiprocessor, 2), threads, min(resident, tiles), tiles))
    _, threads, blocks, tiles = max(options)
    return Grid(blocks, threads), tiles


def _sweep(target: Target, problem: Problem, carried: int) -> SweepPlan:
    grid, tiles = _sweep_grid(target, problem, carried)
    wide = problem.layouts.length >= min(target.tuning.wide_counter_keys, _LIMITS.wide_counter_keys)
    histogram_blocks = min(target.resident_blocks(grid.threads, 0), tiles)
    return SweepPlan(grid, histogram_blocks, wide)


def plan_sample(target: Target, keys: int) -> SamplePlan:
    size = max(WARP, min(_MOST_SAMPLES, keys // 32) // WARP * WARP)
    slot_room = (target.card.shared_bytes_per_block - _SAMPLE_TABLE_BYTES) // 4
    return SamplePlan(size, 1 << min(bits_for(2 * size), slot_room.bit_length() - 1))


def _ragged(target: Target, problem: Problem, plan: SortPlan) -> SortPlan:
    large_threads = max(target.tuning.piece_threads, _SMALL_SEGMENT_THREADS)
    plan = plan._replace(
        route=SortRoute.RAGGED,
        network=NetworkPlan(
            target.streaming_blocks(problem.keys, target.kernels.ROW_TILE_KEYS // 4),
            max(1, bits_for(target.tuning.network_length)),
        ),
        small_block=_segment_block(target, problem, _SMALL_SEGMENT_THREADS),
        block=_segment_block(target, problem, large_threads),
        sweep=_sweep(target, problem, plan.carried_payload_bytes),
    )
    return plan._replace(buckets=plan_buckets(target, plan))
