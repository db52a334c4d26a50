"""Prints the bytes that each route moves for a key, by the emulator's counters."""

import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.rig import emulated
from kernels.traffic import TWO_LEVEL_LENGTH, bytes_per_key, sort_cost, two_level_cost
from support import make_keys, name_of


def below(high, length):
    return torch.randint(high, (length,), generator=torch.Generator().manual_seed(0))


def costs(rig):
    yield "bools", sort_cost(rig, make_keys("normal", 50_000, torch.bool))
    for dtype in (torch.int8, torch.bfloat16, torch.int32, torch.int64):
        yield f"plain passes, {name_of(dtype)}", sort_cost(rig, make_keys("normal", 50_000, dtype))
    yield "int64 below 256", sort_cost(rig, below(256, 50_000))
    yield "ordered int32", sort_cost(rig, torch.arange(50_000, dtype=torch.int32))
    yield "float32 rows of 1,024", sort_cost(rig, make_keys("normal", (64, 1024), torch.float32))
    with override(bucket_keys=0):
        rows = make_keys("normal", (4, 131_072), torch.float32)
        yield "buckets, float32 rows of 131,072", sort_cost(rig, rows)
    for dtype in (torch.int32, torch.float32, torch.int64, torch.float64):
        keys = make_keys("normal", TWO_LEVEL_LENGTH, dtype)
        yield f"two levels, {name_of(dtype)}", two_level_cost(rig, keys)
    labels = below(1000, 400_000)
    launches = rig.launches(fastsort.unique, labels, return_counts=True)
    yield "unique with counts, int64 below 1,000", bytes_per_key(launches, labels)


if __name__ == "__main__":
    with emulated("_emulator_checked") as counted:
        for label, cost in costs(counted):
            print(f"{cost:6.1f}  {label}", flush=True)
