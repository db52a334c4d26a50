"""One call for each route through the kernels, at a GPU's size and at the emulator's."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch

import fastsort
import support
from kernels.gates import BUCKETS, COPY, LEVELS, PLAIN
from support import make_keys


class Call(NamedTuple):
    function: Callable
    reference: Callable
    make_inputs: Callable
    """From a size and a seed. The seed changes the kind of keys too, but never a shape."""
    gpu_size: int
    emulator_size: int
    waits_for_device: bool = False
    kernels: tuple = ()
    """Those that must be launched."""
    gates: set | None = None
    """Those of the bucket route that seed 0 must open."""
    levels: int | None = None
    """The emulator's few keys are tuned to take as many levels as the GPU's."""

    small: dict | None = None
    """Any other tuning that gives the emulator's few keys the GPU's route."""

    def tuning(self, target):
        if target.is_gpu:
            return {}
        return LEVELS[self.levels] if self.levels else self.small or {}

    def inputs_and_expected(self, target, seed=0):
        inputs = self.make_inputs(self.gpu_size if target.is_gpu else self.emulator_size, seed)
        return inputs, self.reference(*inputs)


def keys_of(dtype, *, rows=(), columns=(), count=1, kinds=("normal", "few", "narrow", "special")):
    def make(size, seed):
        shape = (*rows, size, *columns)
        kind = kinds[seed % len(kinds)]
        return [make_keys(kind, shape, dtype, seed + each) for each in range(count)]

    return make


def keys_in_even_segments(size, seed):
    offsets = torch.cat((torch.arange(0, size, 12_001), torch.tensor([size])))
    return [*keys_of(torch.float32)(size, seed), offsets]


def keys_in_600_segments(size, seed):
    # Crowded cuts give empty, short and long segments at once.
    cuts = torch.rand(599, generator=torch.Generator().manual_seed(seed)) ** 200 * size
    offsets = torch.cat((torch.tensor([0]), cuts.long().sort().values, torch.tensor([size])))
    return [*keys_of(torch.float32)(size, seed), offsets]


def sorting(make_inputs, gpu_size, emulator_size, **options):
    function = functools.partial(fastsort.sort, **options)
    reference = functools.partial(support.reference_sort, **options)
    return Call(function, reference, make_inputs, gpu_size, emulator_size)


def distinct(make_inputs, gpu_size, emulator_size, *, consecutive=False, **options):
    function = fastsort.unique_consecutive if consecutive else fastsort.unique
    outputs = {"return_inverse": True, "return_counts": True, "return_index": True}
    return Call(
        functools.partial(function, **outputs, **options),
        functools.partial(support.reference_unique, consecutive=consecutive, **options),
        make_inputs,
        gpu_size,
        emulator_size,
        waits_for_device="size" not in options,
    )


def selecting(function, make_inputs, gpu_size, emulator_size, k):
    reference = getattr(support, f"reference_{function.__name__}")
    with_k = (functools.partial(each, k=k) for each in (function, reference))
    return Call(*with_k, make_inputs, gpu_size, emulator_size)


def grouping(size, gpu_size, emulator_size):
    def make(length, seed):
        return [make_keys(("uniform", "few")[seed % 2], length, torch.int64, seed) % size]

    functions = (fastsort.group_by, support.reference_group_by)
    return Call(
        *(functools.partial(each, size=size) for each in functions), make, gpu_size, emulator_size
    )


def reference_sort_by_key(keys, payload):
    values, order = support.reference_sort(keys)
    return values, support.take(payload, order)


def reference_values(keys):
    return support.reference_sort(keys)[0]


def proving(call, *kernels, **details):
    if "onesweep" in kernels:
        details["small"] = NO_SLICES
    return call._replace(kernels=kernels, **details)


def then_others(first):
    """The gates are proved on the first kind, and a replay on the others opens other gates."""
    return (first, "few", "sorted", "normal", "special")


NO_SLICES = {"slice_length": 0}
BUCKET_KEYS = 4_300_003
BUCKET_KERNELS = ("choose_splitters", "partition", "finish")
SWEEP_KERNELS = ("histogram", "onesweep")
RUN_KERNELS = ("count_runs", "write_runs")

CALLS = {
    "short_rows": proving(sorting(keys_of(torch.int64, columns=(7,)), 5_000, 200), "network_rows"),
    "one_block": proving(
        sorting(keys_of(torch.float16), 3_001, 3_001, descending=True), "block_rows"
    ),
    "sweep": proving(sorting(keys_of(torch.int32), 200_003, 20_003), *SWEEP_KERNELS),
    "slices": proving(sorting(keys_of(torch.float32), 100_003, 9_003), "sort_slices"),
    "top_in_warp": proving(
        selecting(fastsort.topk, keys_of(torch.float32, columns=(256,)), 5_000, 20, 8),
        "select_in_warp",
    ),
    "top_in_team": proving(
        selecting(fastsort.topk, keys_of(torch.bfloat16, rows=(2,)), 131_073, 20_003, 50),
        "sample_minima",
        "select_in_blocks",
        small=NO_SLICES,
    ),
    "kth_in_team": proving(
        selecting(fastsort.kthvalue, keys_of(torch.float64), 3_000_003, 20_003, 9_999),
        "sort_sample",
        "select_in_blocks",
        small=NO_SLICES,
    ),
    "few_groups": proving(grouping(256, 262_147, 9_003), "read_ids", "place_ids"),
    "many_groups": proving(grouping(70_000, 262_147, 9_003), "read_ids", "find_offsets"),
    "sweep_wide": proving(
        sorting(keys_of(torch.float64), 200_003, 17_003, descending=True), *SWEEP_KERNELS
    ),
    "buckets": proving(
        sorting(keys_of(torch.float32, kinds=then_others("normal")), BUCKET_KEYS, 16_003),
        *BUCKET_KERNELS,
        gates=BUCKETS,
        levels=2,
    ),
    "bucket_rows": proving(
        sorting(keys_of(torch.int64, rows=(9,)), 131_073, 1_003),
        *BUCKET_KERNELS,
        gates=BUCKETS,
        levels=1,
    ),
    "bucket_values": proving(
        Call(
            fastsort.sort_values,
            reference_values,
            keys_of(torch.float32, kinds=then_others("uniform")),
            BUCKET_KEYS,
            20_003,
        ),
        *(*BUCKET_KERNELS, "count_ties", "restore_ties"),
        gates=BUCKETS,
        levels=2,
    ),
    "bucket_by_key": proving(
        Call(
            fastsort.sort_by_key,
            reference_sort_by_key,
            keys_of(torch.int64, count=2),
            1_000_003,
            12_003,
        ),
        *BUCKET_KERNELS,
        gates=BUCKETS,
        levels=2,
    ),
    "buckets_copied": proving(
        sorting(keys_of(torch.int32, kinds=then_others("sorted")), BUCKET_KEYS, 16_003),
        "copy_ordered",
        gates=COPY,
        levels=2,
    ),
    "buckets_declined": proving(
        sorting(keys_of(torch.int32, kinds=then_others("narrow")), BUCKET_KEYS, 16_003),
        *SWEEP_KERNELS,
        gates=PLAIN,
        levels=2,
    ),
    "long_rows": proving(
        sorting(keys_of(torch.bfloat16, rows=(3,)), 50_001, 18_001), *SWEEP_KERNELS
    ),
    "two_pass": proving(
        sorting(keys_of(torch.bfloat16), 1_000_003, 20_003),
        "low_pass",
        "list_runs",
        "high_pass",
        small={"two_pass_keys": 0, **NO_SLICES},
    ),
    "bools": proving(sorting(keys_of(torch.bool), 1_000_003, 20_003), "pack_bools", "split_bools"),
    "columns": proving(
        sorting(keys_of(torch.uint8, columns=(3,)), 50_001, 18_001, dim=0),
        "transpose",
        *SWEEP_KERNELS,
    ),
    "values": proving(
        Call(fastsort.sort_values, reference_values, keys_of(torch.int16), 100_003, 20_003),
        *SWEEP_KERNELS,
    ),
    "by_key": proving(
        Call(
            fastsort.sort_by_key,
            reference_sort_by_key,
            keys_of(torch.int32, count=2),
            100_003,
            18_003,
        ),
        *SWEEP_KERNELS,
    ),
    "segments": proving(
        Call(
            fastsort.segmented_sort,
            support.reference_segmented_sort,
            keys_in_600_segments,
            400_003,
            40_003,
        ),
        *("bin_segments", *SWEEP_KERNELS, "block_rows", "network_rows"),
    ),
    "long_segments": proving(
        Call(
            fastsort.segmented_sort,
            support.reference_segmented_sort,
            keys_in_even_segments,
            BUCKET_KEYS,
            25_003,
        ),
        *BUCKET_KERNELS,
        gates=BUCKETS,
        levels=1,
    ),
    "lexsort": proving(
        Call(
            lambda *keys: fastsort.lexsort(keys),
            lambda *keys: support.reference_lexsort(keys),
            keys_of(torch.int64, count=3, kinds=("narrow", "uniform", "few")),
            100_003,
            2_003,
        ),
        *("measure_columns", "pack_columns"),
    ),
    "unique_size": proving(
        distinct(keys_of(torch.int32), 100_003, 5_003, size=1_000, fill_value=-1), *RUN_KERNELS
    ),
    "consecutive_size": proving(
        distinct(keys_of(torch.float32), 100_003, 5_003, consecutive=True, size=99), *RUN_KERNELS
    ),
    "unique": proving(
        distinct(keys_of(torch.int64, kinds=("narrow", "uniform")), 100_003, 12_003),
        "tally",
        *RUN_KERNELS,
    ),
    "unique_rows": proving(
        distinct(keys_of(torch.int32, columns=(4,), kinds=("few",)), 50_003, 999, dim=0),
        "pack_columns",
        *RUN_KERNELS,
    ),
}
ASYNCHRONOUS = [name for name, call in CALLS.items() if not call.waits_for_device]
