"""Long rows of bools, which are packed into bits and split."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from support import assert_same, make_keys, reference_sort

TILE = 8192


@pytest.fixture(autouse=True)
def long_rows():
    with override(block_length=0):
        yield


def bools(shape, share):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) < share


@pytest.mark.parametrize(
    "shape", [(257,), (TILE - 1,), (TILE,), (TILE + 33,), (3, 2 * TILE + 1), (70_001,)], ids=str
)
def test_each_share_of_trues(rig, shape):
    for share in (0, 0.001, 0.5, 0.97, 1):
        keys = bools(shape, share)
        assert rig.route(fastsort.sort, keys) == "bools"
        for descending in (False, True):
            rig.check_sort(keys, descending=descending)


def test_any_byte_but_zero_is_true(rig):
    raw = make_keys("uniform", 20_000, torch.uint8) * bools((20_000,), 0.5)
    assert_same(fastsort.sort(rig.put(raw).view(torch.bool)), reference_sort(raw != 0))


def test_each_set_of_outputs_and_each_layout(rig):
    keys = bools((20_001, 3), 0.3)
    rig.check_variants(keys[:, 1], descending=True)
    rig.check_variants(keys.flatten()[5:])
    rig.check_sort(keys, dim=0)


def test_a_block_takes_several_tiles_of_a_very_long_row(rig):
    keys = rig.put(bools((2048 * TILE + 9000,), 0.4))
    expected = torch.cat((keys.logical_not().nonzero(), keys.nonzero())).flatten()
    assert torch.equal(fastsort.argsort(keys), expected)
