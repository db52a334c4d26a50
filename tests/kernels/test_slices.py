"""Rows of middling length, of which each block sorts one slice."""

import pytest
import torch

import fastsort
from kernels.distributions import misleading
from support import KINDS, make_keys, name_of


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("shape", [(4097,), (3, 5003), (20_011,)], ids=str)
def test_each_kind_of_keys(rig, shape, dtype):
    for number, kind in enumerate(KINDS):
        keys = make_keys(kind, shape, dtype)
        assert rig.route(fastsort.sort, keys) == "slices"
        rig.check_sort(keys, descending=bool(number % 2))


def test_each_set_of_outputs(rig):
    keys = make_keys("special", 2 * 6001, torch.float32)[::2]
    rig.check_variants(keys)
    for dtype in (torch.uint8, torch.int64):
        payload = make_keys("uniform", len(keys), dtype)
        assert "slices" in rig.route(fastsort.sort_by_key, keys, payload)
        rig.check_by_key(keys, payload)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("sampled_are_least", [False, True])
def test_a_slice_that_a_block_cannot_hold(rig, dtype, sampled_are_least):
    samples = rig.plan(24_000, dtype).select.samples
    keys = misleading(24_000, dtype, samples, sampled_are_least)
    rig.check_sort(keys)
    assert rig.route(fastsort.kthvalue, keys, 1) == "slices"
    for k in (1, 12_000, 24_000):
        rig.check_kth(keys, k)
