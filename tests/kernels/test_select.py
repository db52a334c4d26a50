"""The routes that select, and the sorts that a large k falls through to."""

import math

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import misleading
from kernels.gates import BUCKETS, LEVELS, gates_opened
from kernels.rig import emulated
from kernels.traffic import total
from support import KINDS, assert_same, make_keys, name_of

WIDTHS = [torch.uint8, torch.bfloat16, torch.float32, torch.int64]
# For each: a shape, and the route that must take a small k. None is more rows than multiprocessors.
SHAPES = {
    "warp": ((None, 200), "warp_select"),
    "long warp": ((None, 511), "warp_select"),
    "block": ((2, 9001), "block_select"),
    "many blocks": ((None, 8200), "block_select"),
    "team": ((1, 40_003), "block_select"),
}


@pytest.fixture
def sifts():
    """Keeps few rows of middling length from the slices route."""
    with override(slice_length=0):
        yield


def shape_for(rig, name):
    rows, length = SHAPES[name][0]
    return rows or rig.target.card.multiprocessors + 1, length


def check_all(rig, keys):
    length = keys.shape[-1]
    for k in (1, 7, 31):
        rig.check_top(keys, k)
    for k in (1, length // 3, length):
        rig.check_kth(keys, k)
    rig.check_medians(keys)


@pytest.mark.parametrize("dtype", WIDTHS, ids=name_of)
@pytest.mark.parametrize("name", SHAPES)
def test_each_kind_of_keys(rig, sifts, name, dtype):
    shape, route = shape_for(rig, name), SHAPES[name][1]
    for kind in KINDS:
        keys = make_keys(kind, shape, dtype)
        assert rig.route(fastsort.topk, keys, 7) == rig.route(fastsort.kthvalue, keys, 99) == route
        check_all(rig, keys)


@pytest.mark.parametrize("name", SHAPES)
def test_rows_that_are_mostly_masked(rig, sifts, name):
    keys = make_keys("normal", shape_for(rig, name), torch.float32)
    check_all(rig, keys.masked_fill(keys < 2.5, -math.inf))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("length", [9000, 120_001])
@pytest.mark.parametrize("sampled_are_least", [False, True])
def test_a_sample_that_misleads(rig, sifts, length, dtype, sampled_are_least):
    for first, count in ((0, 20), (0, length // 800), (length // 2, 1)):
        samples = rig.plan(length, dtype, (first, count)).select.samples
        keys = misleading(length, dtype, samples, sampled_are_least)
        rig.check_kth(keys, first + 1) if first else rig.check_top(keys, count)


def test_a_long_row_is_read_about_once():
    keys = make_keys("normal", 300_000, torch.float32)
    with emulated("_emulator_checked") as rig:
        for function, k in ((fastsort.topk, 50), (fastsort.kthvalue, 100_000)):
            launches = rig.launches(function, keys, k)
            assert keys.nbytes < total(launches, "read_bytes") < 1.8 * keys.nbytes


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize(
    "route, length, tuning",
    [
        ("network", 60, {}),
        ("block", 900, {}),
        ("slices", 9001, {}),
        ("sweep", 9001, {"block_length": 0, "slice_length": 0}),
    ],
)
def test_a_large_k_sorts_and_drops_the_rest(rig, route, length, tuning, dtype):
    with override(**tuning):
        for rows, kind in ((1, "normal"), (1, "sorted"), (2, "special"), (2, "few")):
            keys = make_keys(kind, (rows, length), dtype)
            assert rig.route(fastsort.topk, keys, length // 2) == route
            for k in (length // 5, length - 1, length):
                rig.check_top(keys, k)
            if route != "sweep":
                assert rig.route(fastsort.median, keys, 1) == route
                rig.check_medians(keys)


@pytest.mark.parametrize("rows", [1, 3])
def test_buckets_drop_the_rest(rig, rows):
    keys = make_keys("uniform", (rows, 16_003), torch.float32)
    with override(**LEVELS[2]), gates_opened() as opened:
        rig.check_top(keys, 7001)
    assert opened == [BUCKETS, BUCKETS]


@pytest.mark.parametrize("transpose_keys", [0, 1 << 30])
@pytest.mark.parametrize("length", [300, 2500, 6000, 50_000])
def test_strided_rows(rig, length, transpose_keys):
    keys = make_keys("normal", (length, 3), torch.float32)
    with override(transpose_keys=transpose_keys):
        for k in (5, length // 2):
            rig.check_top(keys, k, dim=0)
        rig.check_medians(keys, dim=0)
        rig.check_kth(keys[:, 1], length // 4)


@pytest.mark.parametrize(
    "route, shape",
    [
        ("network", (50, 3)),
        ("block", (3000, 3)),
        ("slices", (5000, 3)),
        ("block_select", (50_000, 3)),
    ],
)
def test_each_row_has_its_own_rank(rig, route, shape):
    keys = make_keys("normal", shape, torch.float32)
    keys[::3, 1] = keys[20:, 2] = math.nan
    with override(transpose_keys=0):
        assert route in rig.route(fastsort.nanquantile, keys, 0.3, 0, interpolation="lower")
        found = fastsort.nanquantile(rig.put(keys), 0.3, 0, interpolation="lower")
    assert_same(found, torch.nanquantile(keys, 0.3, 0, interpolation="lower"))
