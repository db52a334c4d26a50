"""Bytes, sectors, launches and workspace."""

import pytest
import torch

import fastsort
from emulator.harness import SMALL_CARDS
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import hard_keys
from kernels.gates import LEVELS
from kernels.rig import emulated
from kernels.traffic import (
    TWO_LEVEL_LENGTH,
    bytes_per_key,
    kernels_of,
    sector_efficiency,
    sort_cost,
    total,
    two_level_cost,
)
from support import make_keys, name_of

PLAIN_BYTES = {4: 68, 8: 200}


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
def test_plain_passes(counted, dtype):
    keys = make_keys("uniform", 50_000, dtype)
    launches = counted.launches(counted.check_sort, keys)
    assert kernels_of(launches) == ["histogram", "onesweep"]
    assert bytes_per_key(launches, keys) == PLAIN_BYTES[dtype.itemsize]
    assert sector_efficiency(launches) > 0.75


@pytest.mark.parametrize(
    "low, high, sentinel, passes",
    [
        (0, 256, None, 1),
        (-100, 100, None, 1),
        (-30_000, 30_000, None, 2),
        (0, 100, 2**63 - 1, 1),
        (0, 1000, 2**63 - 1, 2),
        (0, 1000, -(2**63), 3),
        (-100, 100, 2**63 - 1, 2),
    ],
)
def test_narrow_ranges_skip_digits(counted, low, high, sentinel, passes):
    keys = torch.randint(low, high, (40_000,), generator=torch.Generator().manual_seed(0))
    if sentinel is not None:
        keys[::9] = sentinel
    assert sort_cost(counted, keys) == 8 + 24 * passes


@pytest.mark.parametrize("step", [1, 0, -1])
def test_ordered_input_is_written_straight_out(counted, step):
    keys = torch.arange(40_000, dtype=torch.int32) * 50_001 * step
    assert sort_cost(counted, keys) == 4 + 4 + 12


def test_unwanted_outputs_never_move(counted):
    keys = make_keys("uniform", 50_000, torch.int32)
    assert bytes_per_key(counted.launches(fastsort.sort_values, keys), keys) == 4 + 4 * 8
    assert bytes_per_key(counted.launches(fastsort.argsort, keys), keys) == 68 - 4


@pytest.mark.parametrize("shape", [(8192, 2), (512, 32), (64, 256), (16, 1024), (5, 16_384)])
def test_rows_on_chip_are_read_and_written_once(counted, shape):
    keys = make_keys("normal", shape, torch.float32)
    launches = counted.launches(counted.check_sort, keys)
    assert len(launches) == 1
    assert bytes_per_key(launches, keys) == 16
    assert sector_efficiency(launches) > 0.85


@pytest.mark.parametrize("shape", [(2, 4096), (32, 512), (256, 64), (1024, 128), (20_000, 8)])
def test_strided_rows_move_whole_sectors(counted, shape):
    keys = make_keys("normal", shape, torch.float32)
    assert sector_efficiency(counted.launches(counted.check_sort, keys, 0)) > 0.75


def test_long_rows_cost_what_one_vector_does(counted):
    for rows in (2, 6):
        keys = make_keys("uniform", (rows, 17_000), torch.int32)
        launches = counted.launches(counted.check_sort, keys)
        assert kernels_of(launches) == ["histogram", "onesweep"]
        assert bytes_per_key(launches, keys) == 68


def test_labels_are_read_once(counted):
    keys = torch.randint(1000, (400_000,), generator=torch.Generator().manual_seed(0))
    launches = counted.launches(fastsort.unique, keys, return_counts=True)
    assert bytes_per_key(launches, keys) < 13
    assert total(launches, "control_bytes") < len(keys)


def test_a_heavy_repeat_does_not_contend_on_one_counter(counted):
    keys = torch.randint(8192, (200_000,), generator=torch.Generator().manual_seed(0))
    keys[20_000:] = 5
    launches = counted.launches(counted.check_unique, keys)
    atomics = max(each["control_bytes"] for each in launches if each["name"] == "tally") / 16
    assert atomics < len(keys) / 8


@pytest.mark.parametrize("dtype, moved", [(torch.int32, 44), (torch.int64, 68)], ids=name_of)
@pytest.mark.parametrize("name", ["2 copies", "clusters", "zipf"])
def test_two_levels_move_little_but_the_keys(counted, name, dtype, moved):
    assert moved < two_level_cost(counted, hard_keys(name, TWO_LEVEL_LENGTH, dtype)) < 1.1 * moved


def test_buckets_write_whole_sectors(counted):
    keys = make_keys("uniform", (2, 30_001), torch.int32)
    with override(**LEVELS[2]):
        launches = counted.launches(counted.check_sort, keys)
    moving = [each for each in launches if each["name"] in ("partition", "finish")]
    assert len(moving) == 3
    assert total(moving, "written_bytes") > 0.95 * 32 * total(moving, "written_sectors")


@pytest.mark.parametrize("card", [{}, *SMALL_CARDS.values()], ids=["sm_90", *SMALL_CARDS])
@pytest.mark.parametrize("dtype, limit", [(torch.float32, 9), (torch.int64, 13)], ids=name_of)
def test_workspace(card, dtype, limit):
    with emulated(multiprocessors=132, **card):
        for length in (10**7, 3 * 10**7, 10**8, 13 * 10**7, 22 * 10**7, 3 * 10**8, 10**9):
            keys = torch.zeros(1, dtype=dtype).expand(length)
            assert fastsort.explain(fastsort.sort, keys).route.workspace_bytes <= limit * length
