"""The shapes of the kernels that sift rows. csrc/routes/select/ describes them."""

from functools import partial
from math import isqrt

from fastsort.backends.cuda.plan.structs import SelectPlan, SortPlan, SortRoute
from fastsort.backends.cuda.plan.target import WARP, Target, bits_for, divide_up

_MOST_KEYS = (1 << 31) - (1 << 24)  # Of a row: positions, and their roundings, fit 31 bits.
_LONGEST_NETWORK_ROW = 64
_THREADS = 512
_SHORT_LIST = 1 << 14
_LEAST_PART_KEYS = 1 << 12
_LONGEST_LONE_ROW = 1 << 14
_DEVIATIONS = 4


def plan_selection(target: Target, plan: SortPlan) -> SortPlan | None:
    """None where a sort that drops the rest is faster."""
    assert plan.selection is not None
    count, length = plan.selection.count, plan.length
    if length <= min(_LONGEST_NETWORK_ROW, target.tuning.network_length) or length > _MOST_KEYS:
        return None
    if length <= target.kernels.warp_capacity(plan.key.bytes) and count <= WARP:
        return plan._replace(route=SortRoute.WARP_SELECT)

    footprint = partial(target.kernels.select_footprint, plan.key.bytes)
    items = footprint(1)[0]
    if count > 1 and (8 * count > length or count > footprint(target.most_threads(footprint))[0]):
        return None
    is_top = count > 1 or 64 * plan.selection.first < length
    threads = min(max(1 << bits_for(length // (64 if is_top else 16)), WARP), _THREADS)
    if plan.rows < target.card.multiprocessors and length > 4 * _THREADS:
        threads = _THREADS
    threads = min(max(threads, 1 << bits_for(divide_up(9 * count, 8 * items))), target.most_threads(footprint))
    resident = target.resident_blocks(threads, footprint(threads)[1])
    parts = max(1, min(resident // plan.rows, length // _LEAST_PART_KEYS))
    if length <= _LONGEST_LONE_ROW:
        parts = 1
    samples = min(max(length // (128 if is_top else 32), WARP), 4 * threads)
    if is_top and parts > 1:
        samples = min(max(length // 4096, 128), 4 * threads)

    # The kernel keeps what lies within some deviations of the answer's place in the sample.
    mean = (plan.selection.first + count) * samples // length if is_top else samples // 4
    share = count / length + 2 * _DEVIATIONS * (isqrt(mean) + 1) / samples
    batch = threads * target.kernels.SIEVE_ITEMS
    chunk_keys = batch * max(1, int(0.75 / share))
    long_list = max(int(1.25 * share * length), _SHORT_LIST)
    shape = SelectPlan(parts, threads, samples, chunk_keys, long_list, _SHORT_LIST)
    return plan._replace(route=SortRoute.BLOCK_SELECT, select=shape)


def most_ranks(length: int) -> int:
    """How many ranks of a row are selected one by one. For more, a sort is faster."""
    return 0 if length > _MOST_KEYS else 4 if length >= 1 << 22 else 2 if length >= 1 << 18 else 1


def plan_slices(target: Target, plan: SortPlan) -> SelectPlan | None:
    """None where every block's reading the whole row costs more than it saves."""
    tuning, multiprocessors = target.tuning, target.card.multiprocessors
    if plan.key.bytes == 1 or not tuning.least_slice_length < plan.length <= tuning.slice_length:
        return None
    footprint = partial(target.kernels.slice_footprint, plan.key.bytes)
    threads = target.most_threads(footprint)
    capacity = footprint(threads)[0]
    parts = min(multiprocessors // plan.rows, tuning.most_slices)
    if 4 * plan.length > 3 * parts * capacity:
        return None
    # Enough samples for each slice that five deviations fit.
    mean = plan.length / parts
    samples = parts * max(8, int((5 * mean / (capacity - mean)) ** 2) + 8)
    return SelectPlan(parts, threads, min(samples, capacity // 2, plan.length // 2))
