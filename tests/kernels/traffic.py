"""Bytes and sectors, by the emulator's counters.

Bytes are those of keys, payloads and tables, to the nearest tenth of a byte a key. They leave out
the memset, atomics and look-back words through which blocks coordinate.
"""

from fastsort.backends.cuda.plan.table import override
from support import make_keys

FEWER_BUCKETS = {"bucket_keys": 0, "bucket_bits": 9}
# A sixteenth of the on-chip capacity, with buckets that fill as much of it as at 1e8 keys.
SCALED_BUCKETS = FEWER_BUCKETS | {"piece_threads": 32, "bucket_samples": 1024}
SCALED_LENGTH = 53_000


def total(launches, *counters):
    return sum(each[counter] for each in launches if each["blocks"] for counter in counters)


def bytes_per_key(launches, keys):
    return round(total(launches, "read_bytes", "written_bytes") / keys.numel(), 1)


def sector_efficiency(launches):
    sectors = total(launches, "read_sectors", "written_sectors")
    return total(launches, "read_bytes", "written_bytes") / (32 * sectors)


def kernels_of(launches):
    return [each["name"] for each in launches if each["blocks"]]


def sort_cost(rig, keys, dim=-1):
    return bytes_per_key(rig.launches(rig.check_sort, keys, dim), keys)


def full_buckets_cost(rig, dtype):
    """With 512 buckets that are as full as 65,536 are at 1e8 keys."""
    # At full capacity, one pass would do for so few 32-bit keys.
    with override(**FEWER_BUCKETS, piece_threads=352 if dtype.itemsize == 4 else 512):
        return sort_cost(rig, make_keys("normal", 512 * 1526, dtype))
