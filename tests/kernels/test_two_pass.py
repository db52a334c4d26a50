"""16-bit floats, whose first pass leaves each tile in place."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from support import KINDS, make_keys, name_of

TILE = 8192


@pytest.fixture(autouse=True)
def two_passes(rig):
    if rig.target.card.shared_bytes_per_block < rig.target.kernels.TWO_PASS_SHARED_BYTES:
        pytest.skip("the card has too little shared memory for this route")
    with override(two_pass_keys=0, block_length=0, slice_length=0):
        yield


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize(
    "shape", [(300,), (TILE,), (TILE + 1,), (3, 2 * TILE - 1), (80_003,)], ids=str
)
def test_each_kind_of_keys(rig, shape, dtype):
    for number, kind in enumerate(KINDS):
        keys = make_keys(kind, shape, dtype)
        assert rig.route(fastsort.sort, keys) == "two_pass"
        rig.check_sort(keys, descending=bool(number % 2))


def test_each_set_of_outputs(rig):
    keys = make_keys("special", (20_001, 2), torch.bfloat16)
    rig.check_variants(keys[:, 1], descending=True)
    rig.check_sort(keys, dim=0)
    rig.check_unique(keys)
    assert rig.route(fastsort.topk, keys.T.contiguous(), 9000) == "two_pass"
    rig.check_top(keys.T.contiguous(), 9000)


def test_more_runs_than_threads_in_a_tile(rig):
    """Few keys have any low digit but the last, so the second pass begins with short runs."""
    rare = make_keys("uniform", 200_000, torch.int16)
    keys = torch.where(rare % 61 == 0, rare, rare | 0xFF) & 0x3FFF
    rig.check_sort(keys.view(torch.float16))
