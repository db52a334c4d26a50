"""The shapes of the kernels that sift rows. csrc/routes/select/ describes them."""

from functools import partial
from math import ceil, exp, sqrt
from statistics import NormalDist

from fastsort.backends.cuda.plan.structs import SelectPlan, SortPlan, SortRoute
from fastsort.backends.cuda.plan.target import WARP, Target, bits_for, divide_up

_MOST_KEYS = (1 << 31) - (1 << 24)  # Of a row: positions, and their roundings, fit 31 bits.
_LONGEST_LONE_ROW = 1 << 14
_LONGEST_SLICED_ROW = 48_000  # Up to here, a sample that misleads would cost more than slices do.
_LEAST_PART_KEYS = 1 << 12
_THREADS = 512
_LONG_ROW_THREADS = 768
_SHORT_LIST_ITEMS = 96
_MOST_SLICES = 64
_TEAM_SAMPLES = 1 << 16  # Of all rows together.
_MISLED_CALLS = 0.005  # At most. A bound that is too tight costs time, never the result.


def plan_selection(target: Target, plan: SortPlan, fits_block: bool) -> SortPlan | None:
    """None where a sort that drops the rest is faster, or nearly as fast at its best."""
    assert plan.selection is not None
    count, length = plan.selection.count, plan.length
    wanted = plan.selection.first + count
    footprint = partial(target.kernels.select_footprint, plan.key.bytes)
    most_threads = target.most_threads(footprint)
    is_early = wanted * (256 if length >= 4096 else 512) <= length
    if length <= target.kernels.warp_capacity(plan.key.bytes):
        is_cheap = length > 64 and count == wanted and count <= min(length // 16, WARP)
        fills_warps = length > 128 and plan.rows > target.card.multiprocessors and count == 1
        if is_cheap or fills_warps:
            return plan._replace(route=SortRoute.WARP_SELECT)
    if length > _MOST_KEYS or (fits_block and not is_early and (count > 1 or length < 8192)):
        return None
    if length <= _LONGEST_SLICED_ROW and plan_slices(target, plan):
        return None
    # One block sorts the result. Passes spread over the card, and skip keys that are in order.
    share = 128 if _needs_many_passes(plan) and length <= target.tuning.slice_length else 768
    if count > 1 and count > min(
        length // 32, max(plan.rows * length // share, 128), footprint(most_threads)[0]
    ):
        return None

    if has_many_rows := plan.rows > target.card.multiprocessors:
        items = 64 if count > 1 or is_early else 16
        threads = min(max(1 << bits_for(length // items), WARP), _THREADS)
    else:
        threads = _LONG_ROW_THREADS if is_early and length >= 1 << 20 else _THREADS
    sorting_threads = divide_up(count + count // 8, footprint(1)[0])
    threads = min(max(threads, 1 << bits_for(sorting_threads)), most_threads)
    parts = 1
    if not has_many_rows and length > _LONGEST_LONE_ROW:
        resident = target.resident_blocks(threads, footprint(threads)[1])
        parts = max(1, min(resident // plan.rows, length // _LEAST_PART_KEYS))

    shape = SelectPlan(parts, threads, 0)
    early = _bound_by_minima(target, shape, plan, wanted) if is_early else None
    shape, usual = early or _bound_by_sorting(shape, plan, wanted)
    # The share of the row that the bounds keep, when they happen to be loose.
    kept = count / length + shape.groups * (usual + 4 * sqrt(usual)) / shape.samples
    short_list = min(_SHORT_LIST_ITEMS * threads, length)
    shape = shape._replace(
        chunk_keys=2 * threads * target.kernels.STAGE_ITEMS * max(1, int(0.48 / kept)),
        long_list=min(max(int(kept * length), short_list), length),
        short_list=short_list,
    )
    return plan._replace(route=SortRoute.BLOCK_SELECT, select=shape)


def _bound_by_minima(
    target: Target, shape: SelectPlan, plan: SortPlan, wanted: int
) -> tuple[SelectPlan, float] | None:
    """Also returns how many samples of a group lie within the bound."""
    groups, warps, samples = 1, shape.threads // WARP, plan.length // 128
    if shape.parts > 1:
        groups, warps = max(target.kernels.MOST_GROUPS // plan.rows, 1), WARP
        samples = min(plan.length // 2, _TEAM_SAMPLES // plan.rows)
    samples = min(samples, groups * warps * WARP * target.kernels.MINIMUM_ITEMS)
    chance = _misled_chance(plan) ** (1 / groups)
    minimum = _rare_count(wanted * samples / groups / plan.length, chance)
    if samples < 2 * groups * warps or 2 * minimum > warps:
        return None
    return shape._replace(samples=samples, minimum=minimum, groups=groups), 1.5 * minimum + 1


def _bound_by_sorting(shape: SelectPlan, plan: SortPlan, wanted: int) -> tuple[SelectPlan, float]:
    """Also returns how many samples lie between the bounds."""
    # A team waits while one block sorts its sample.
    samples = max(int(1.6 * sqrt(plan.length)), 512) if shape.parts > 1 else plan.length // 32
    samples = min(max(samples, WARP), 4 * shape.threads)
    deviations = -NormalDist().inv_cdf(_misled_chance(plan) / 2)
    deviation = sqrt(samples * wanted * (plan.length - wanted)) / plan.length
    shape = shape._replace(samples=samples, margin=ceil(16 * deviations))
    return shape, 2 * (deviations * deviation + 3)


def _misled_chance(plan: SortPlan) -> float:
    """For one row. Among very many, one that is sifted again delays nothing."""
    return max(_MISLED_CALLS / plan.rows, 1e-5)


def _rare_count(mean: float, chance: float) -> int:
    """The least count that a Poisson variable reaches with no more than this chance."""
    count, exactly, at_least = 0, exp(-mean), 1.0
    while at_least > chance and count <= WARP:
        count += 1
        at_least -= exactly
        exactly *= mean / count
    return count


def _needs_many_passes(plan: SortPlan) -> bool:
    """Integers often vary in a single digit, and onesweep skips the others."""
    return plan.key.infinity > 0 and plan.key.bytes >= 4


def most_ranks(length: int) -> int:
    """How many ranks of a row are selected one by one. For more, a sort is faster."""
    if length > _MOST_KEYS:
        return 0
    return 4 if length >= 1 << 22 else 2 if length >= 1 << 18 else 1


def plan_slices(target: Target, plan: SortPlan) -> SelectPlan | None:
    """None where every block's reading the whole row costs more than it saves."""
    longest = target.tuning.slice_length // (1 if _needs_many_passes(plan) else 4)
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
