"""The shapes of the kernels that sift rows. csrc/routes/select/ describes them."""

from functools import partial
from math import ceil, sqrt

from fastsort.backends.cuda.plan.structs import SelectPlan, SortPlan, SortRoute
from fastsort.backends.cuda.plan.target import WARP, Target, bits_for, divide_up

_MOST_KEYS = (1 << 31) - (1 << 24)  # Of a row: positions, and their roundings, fit 31 bits.
_LONGEST_NETWORK_ROW = 64
_LONGEST_LONE_ROW = 1 << 14
_LEAST_PART_KEYS = 1 << 12
_THREADS = 512
_SHORT_LIST_ITEMS = 96
_MOST_SLICES = 64


def plan_selection(target: Target, plan: SortPlan) -> SortPlan | None:
    """None where a sort that drops the rest is faster."""
    assert plan.selection is not None
    count, length = plan.selection.count, plan.length
    if length <= min(_LONGEST_NETWORK_ROW, target.tuning.network_length) or length > _MOST_KEYS:
        return None
    if length <= target.kernels.warp_capacity(plan.key.bytes) and count <= WARP:
        return plan._replace(route=SortRoute.WARP_SELECT)
    footprint = partial(target.kernels.select_footprint, plan.key.bytes)
    most_threads = target.most_threads(footprint)
    if count > 1 and (8 * count > length or count > footprint(most_threads)[0]):
        return None

    wanted = plan.selection.first + count
    is_early = 256 * wanted <= length
    if has_many_rows := plan.rows > target.card.multiprocessors:
        items = 64 if count > 1 or is_early else 16
        threads = min(max(1 << bits_for(length // items), WARP), _THREADS)
    else:
        threads = 2 * _THREADS if is_early and length >= 1 << 20 else _THREADS
    sorting_threads = divide_up(count + count // 8, footprint(1)[0])
    threads = min(max(threads, 1 << bits_for(sorting_threads)), most_threads)
    parts = 1
    if not has_many_rows and length > _LONGEST_LONE_ROW:
        resident = target.resident_blocks(threads, footprint(threads)[1])
        parts = max(1, min(resident // plan.rows, length // _LEAST_PART_KEYS))

    shape = _with_sample(target, SelectPlan(parts, threads, 0), wanted, length, is_early)
    kept = (
        count / length + 2 * (_margin(target, wanted / length, shape.samples) + 1) / shape.samples
    )
    short_list = min(_SHORT_LIST_ITEMS * threads, length)
    shape = shape._replace(
        chunk_keys=2 * threads * target.kernels.STAGE_ITEMS * max(1, int(0.45 / kept)),
        long_list=min(max(int(1.25 * kept * length), short_list), length),
        short_list=short_list,
    )
    return plan._replace(route=SortRoute.BLOCK_SELECT, select=shape)


def _with_sample(
    target: Target, shape: SelectPlan, wanted: int, length: int, is_early: bool
) -> SelectPlan:
    """The warps' least samples bound an early answer. Any other needs a sorted sample."""
    warps, stride = (WARP, 32) if shape.parts > 1 else (shape.threads // WARP, 128)
    samples = min(length // stride, warps * WARP * target.kernels.MINIMUM_ITEMS)
    minimum = ceil(wanted * samples / length + _margin(target, wanted / length, samples))
    if is_early and 2 * minimum <= warps and samples >= 2 * warps:
        return shape._replace(samples=samples, minimum=minimum)
    return shape._replace(samples=min(max(length // 32, WARP), 4 * shape.threads))


def _margin(target: Target, fraction: float, samples: int) -> float:
    """How far a bound lies from the answer's likeliest place in the sample."""
    deviations: int = target.kernels.DEVIATIONS
    return deviations * sqrt(samples * fraction * (1 - fraction)) + 2


def most_ranks(length: int) -> int:
    """How many ranks of a row are selected one by one. For more, a sort is faster."""
    if length > _MOST_KEYS:
        return 0
    return 4 if length >= 1 << 22 else 2 if length >= 1 << 18 else 1


def plan_slices(target: Target, plan: SortPlan) -> SelectPlan | None:
    """None where every block's reading the whole row costs more than it saves."""
    needs_many_passes = plan.key.infinity and plan.key.bytes >= 4
    longest = target.tuning.slice_length // (1 if needs_many_passes else 4)
    if plan.key.bytes == 1 or not _LEAST_PART_KEYS < plan.length <= longest:
        return None
    footprint = partial(target.kernels.slice_footprint, plan.key.bytes)
    threads = target.most_threads(footprint)
    capacity = footprint(threads)[0]
    parts = min(target.card.multiprocessors // plan.rows, _MOST_SLICES)
    if 4 * plan.length > 3 * parts * capacity:
        return None
    # Enough samples for each slice that five deviations fit.
    mean = plan.length / parts
    samples = parts * (int((5 * mean / (capacity - mean)) ** 2) + 8)
    return SelectPlan(parts, threads, min(samples, capacity // 2, plan.length // 2))
