"""Plans keep to launch bounds that differ by architecture. The emulator has only the H100's."""

import pytest
import torch

from emulator.harness import load
from fastsort.backends.cuda.plan.layout import single_row
from fastsort.backends.cuda.plan.sort import Problem, block_capacity, plan_sort
from fastsort.backends.cuda.plan.structs import key_type
from fastsort.backends.cuda.plan.target import Target
from fastsort.backends.cuda.plan.tuning import Card, Tuning


@pytest.mark.parametrize(("capability", "bound"), [(89, 896), (90, 1024), (120, 896), (121, 896)])
def test_the_largest_sorters_reach_the_bound_and_no_further(capability, bound):
    card = Card("with ample shared memory", capability, 100, 227 << 10, 228 << 10, 50 << 20)
    target = Target(load("_emulator"), card, Tuning(bucket_keys=0, slice_length=0), "defaults")

    def plan(length):
        return plan_sort(target, Problem(key_type(torch.int32), single_row(length, 1), True, 8))

    assert plan(block_capacity(target, 4, 0)).block.threads == bound
    lengths = range(100_000, 600_000, 5000)
    assert max(plan(length).buckets.first.choose_threads for length in lengths) == bound


def test_64_kb_hold_fewer_threads_of_wide_keys_than_their_bound():
    kernels = load("_emulator")
    assert kernels.block_footprint(8, 0, 768)[1] > 64 << 10
    assert kernels.select_footprint(8, 768)[1] > 64 << 10
    assert kernels.choose_footprint(4, 1, 768)[1] > 64 << 10
