"""One call for each route through the kernels, at a GPU's size and at the emulator's."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch

import fastsort
import support
from support import make_keys


class Call(NamedTuple):
    function: Callable
    reference: Callable
    make_inputs: Callable
    """From a size and a seed. The seed changes the kind of keys too, but never a shape."""
    gpu_size: int
    emulator_size: int
    waits_for_device: bool = False

    def inputs_and_expected(self, target, seed=0):
        inputs = self.make_inputs(self.gpu_size if target.is_gpu else self.emulator_size, seed)
        return inputs, self.reference(*inputs)


def keys_of(dtype, *, rows=(), columns=(), count=1, kinds=("normal", "few", "narrow", "special")):
    def make(size, seed):
        shape = (*rows, size, *columns)
        kind = kinds[seed % len(kinds)]
        return [make_keys(kind, shape, dtype, seed + each) for each in range(count)]

    return make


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


def reference_sort_by_key(keys, payload):
    values, order = support.reference_sort(keys)
    return values, support.take(payload, order)


CALLS = {
    "short_rows": sorting(keys_of(torch.int64, columns=(7,)), 5_000, 200),
    "one_block": sorting(keys_of(torch.float16), 3_001, 3_001, descending=True),
    "sweep": sorting(keys_of(torch.int32), 200_003, 20_003),
    "sweep_wide": sorting(keys_of(torch.float64), 100_003, 17_003, descending=True),
    "buckets": sorting(keys_of(torch.float32), 4_300_003, 1_003),
    "long_rows": sorting(keys_of(torch.bfloat16, rows=(3,)), 50_001, 17_001),
    "columns": sorting(keys_of(torch.uint8, columns=(3,)), 50_001, 17_001, dim=0),
    "values": Call(
        fastsort.sort_values,
        lambda keys: support.reference_sort(keys)[0],
        keys_of(torch.int16),
        100_003,
        20_003,
    ),
    "by_key": Call(
        fastsort.sort_by_key, reference_sort_by_key, keys_of(torch.int32, count=2), 100_003, 5_003
    ),
    "segments": Call(
        fastsort.segmented_sort,
        support.reference_segmented_sort,
        keys_in_600_segments,
        400_003,
        40_003,
    ),
    "lexsort": Call(
        lambda *keys: fastsort.lexsort(keys),
        lambda *keys: support.reference_lexsort(keys),
        keys_of(torch.int64, count=3, kinds=("narrow", "uniform", "few")),
        100_003,
        2_003,
    ),
    "unique_size": distinct(keys_of(torch.int32), 100_003, 5_003, size=1_000, fill_value=-1),
    "consecutive_size": distinct(keys_of(torch.float32), 100_003, 5_003, consecutive=True, size=99),
    "unique": distinct(keys_of(torch.int64, kinds=("narrow", "uniform")), 100_003, 5_003),
    "unique_rows": distinct(keys_of(torch.int32, columns=(4,), kinds=("few",)), 50_003, 999, dim=0),
}
ASYNCHRONOUS = [name for name, call in CALLS.items() if not call.waits_for_device]
