"""Bytes and sectors, by the emulator's counters.

Bytes are those of keys, payloads and tables, to the nearest tenth of a byte a key. They leave out
the memset, atomics and look-back words through which blocks coordinate.
"""

from fastsort.backends.cuda.plan.table import override
from kernels.gates import LEVELS

TWO_LEVEL_LENGTH = 60_000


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


def two_level_cost(rig, keys):
    with override(**LEVELS[2] | {"most_buckets": 44}):
        return sort_cost(rig, keys)
