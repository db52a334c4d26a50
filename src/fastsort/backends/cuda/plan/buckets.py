"""The levels of the bucket route. csrc/routes/buckets/job.cuh describes it."""

from functools import partial
from math import isqrt

from fastsort.backends.cuda.plan.structs import (
    BucketPlan,
    EntryType,
    LevelPlan,
    SortPlan,
    SortRoute,
)
from fastsort.backends.cuda.plan.target import WARP, Target, divide_up

_MOST_KEYS = 2_000_000_000  # Positions, and sums of two, stay within 32 bits.

# The finish takes two buckets at once, or one at a time if they do not fit. A bucket that fills a
# block alone sends the keys to plain passes. With 24 samples for each, that befalls one in about
# 40 million, so the largest inputs take smaller buckets, of which one in a billion does.
_FINISH_BUCKETS = 2
_FINISH_FILL_PERCENT = 78
_SAFER_FILL_PERCENT = 72
_SAFER_KEYS = 1 << 27
_FINE_SAMPLES = 24
# Earlier levels need only rough buckets: the next one cuts each by its exact size.
_COARSE_SAMPLES = 24
_LEAST_COARSE_SAMPLES = 16
_LEAST_STRIDE = 5  # A level's sample then fits in its output.
_LEAST_CHOOSE_THREADS = 256


def plan_buckets(target: Target, plan: SortPlan) -> BucketPlan | None:
    """None where plain passes are faster, whatever the keys."""
    key_bytes = plan.key.bytes
    value_bytes = plan.carried_payload_bytes if plan.given_payload_bytes else 0
    least_keys = target.tuning.bucket_keys
    if key_bytes == 8:
        least_keys //= 8
    elif value_bytes:
        least_keys *= 2
    # Short rows need one level, whose samples are sorted side by side, so they gain sooner.
    least_keys = min(least_keys, least_keys // 4 + 10 * plan.length)
    is_ragged = plan.route is SortRoute.RAGGED
    keys = plan.length if is_ragged else plan.rows * plan.length
    if key_bytes < 4 or not least_keys <= keys <= _MOST_KEYS:
        return None
    entry = EntryType(key_bytes, plan.carried_payload_bytes > 0, value_bytes)
    planner = _Levels(target, entry, keys)
    levels = planner.plan_ragged() if is_ragged else planner.plan(plan.length)
    if not levels:
        return None
    # Modelled on 9e6 int32: two passes take 181 µs, three about 255, and two levels 215 to 260.
    plain_passes = len(levels)
    return BucketPlan(entry, plain_passes, 4 * target.card.multiprocessors, *levels)


class _Levels:
    def __init__(self, target: Target, entry: EntryType, keys: int) -> None:
        kernels = self.kernels = target.kernels
        self.multiprocessors = target.card.multiprocessors
        fill = _FINISH_FILL_PERCENT if keys < _SAFER_KEYS else _SAFER_FILL_PERCENT
        piece_keys = kernels.finish_footprint(entry)[0] * fill // 100
        self.fine_keys = piece_keys // _FINISH_BUCKETS
        self.most_buckets = min(kernels.most_buckets(entry), target.tuning.most_buckets)
        footprint = partial(kernels.choose_footprint, entry.key_bytes, self.most_buckets)
        self.most_threads = target.most_threads(footprint)
        self.most_samples = footprint(self.most_threads)[0]

    def plan(self, length: int) -> list[LevelPlan]:
        """As few as can do, or none if three cannot."""
        buckets = divide_up(length, self.fine_keys)
        if buckets <= min(self.most_buckets, self.most_samples // _FINE_SAMPLES):
            return [self._level(self.fine_keys, buckets, fine=True)]

        widest_first = min(self.most_buckets, self.most_samples // _LEAST_COARSE_SAMPLES)
        # A later level leaves room for segments that sampling has made over twice the mean.
        widest = min(self.most_buckets * 5 // 12, self.most_samples // (_FINE_SAMPLES * 7 // 5))
        if buckets <= widest_first * widest:
            # Even fans give the longest runs. A block for each bucket chooses the next splitters.
            waves = divide_up(buckets, widest * self.multiprocessors)
            first = min(isqrt(buckets), waves * self.multiprocessors, widest_first)
            fans = [max(first, divide_up(buckets, widest))]
        elif buckets <= widest_first * widest**2:
            middle = min(round(buckets ** (1 / 3)), widest)
            fans = [max(middle, divide_up(buckets, middle * widest)), middle]
        else:
            return []

        levels: list[LevelPlan] = []
        for fan in fans:
            length = divide_up(length, fan)
            levels.append(self._level(length, 3 * fan if levels else fan, fine=False))
        most_buckets = 3 * divide_up(length, self.fine_keys)
        return [*levels, self._level(self.fine_keys, most_buckets, fine=True)]

    def plan_ragged(self) -> list[LevelPlan]:
        """One level. A segment that is too long for it sends them all to plain passes."""
        # Two blocks that choose splitters then share a multiprocessor.
        buckets = min(self.most_buckets, self.most_samples // 2 // _FINE_SAMPLES)
        return [self._level(self.fine_keys, buckets, fine=True)]

    def _level(self, bucket_keys: int, most_buckets: int, fine: bool) -> LevelPlan:
        most_buckets = min(most_buckets, self.most_buckets)
        samples = _FINE_SAMPLES
        if not fine:
            samples = min(_COARSE_SAMPLES, self.most_samples // most_buckets)
        warp_samples = self.most_samples // self.most_threads * WARP
        threads = WARP * divide_up(most_buckets * samples, warp_samples)
        return LevelPlan(
            bucket_keys=bucket_keys,
            most_buckets=most_buckets,
            most_cells=min(self.kernels.CELLS_PER_BUCKET * most_buckets, self.kernels.MOST_CELLS),
            group_buckets=_FINISH_BUCKETS if fine else 1,
            sample_stride=max(_LEAST_STRIDE, divide_up(bucket_keys, samples)),
            choose_threads=min(max(threads, _LEAST_CHOOSE_THREADS), self.most_threads),
        )
