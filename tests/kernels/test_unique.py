"""The tally and the kernels that find runs."""

import pytest
import torch

import fastsort
from emulator.harness import SMALL_CARDS
from fastsort.backends.cuda.plan import unique as unique_plan
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import repeated, sampled_positions, zipf
from kernels.gates import LEVELS, THINNING
from kernels.rig import emulated
from kernels.traffic import bytes_per_key
from support import DTYPES, make_keys, name_of, reference_sort


def sorted_keys(rig, keys):
    """Whether `unique` sorted, going by the bytes that its passes wrote."""
    launches = rig.launches(rig.check_unique, keys)
    return any(each["written_bytes"] for each in launches if each["name"] == "onesweep")


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype(rig, dtype):
    with override(block_length=1000, slice_length=0):
        for kind in ("uniform", "special", "narrow"):
            rig.check_unique(make_keys(kind, 4353, dtype))
        rig.check_unique(make_keys("few", 2600, dtype)[::2], size=3)
        rig.check_unique(make_keys("few", 1300, dtype), size=2500, fill_value=1)


@pytest.mark.parametrize("length", [1, 31, 32, 33, 255, 256, 257, 2048, 2049, 40_000])
def test_runs_across_batches_and_stretches(rig, length):
    for kind in ("constant", "few", "special", "uniform"):
        rig.check_unique(
            reference_sort(make_keys(kind, length, torch.float32))[0], consecutive=True
        )
    rig.check_unique(make_keys("uniform", 2 * length, torch.bool)[::2], consecutive=True, size=20)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
def test_the_edges_of_the_tally(counted, dtype):
    limits = torch.iinfo(dtype)
    cases = [(7, 7 - 2048, False), (7, 7 + 2047, False), (7, 7 - 2049, True), (7, 7 + 2048, True)]
    cases += [(limits.min, limits.min + 4095, False), (limits.max, limits.max - 4095, False)]
    cases += [(limits.min, limits.max, True), (limits.max, limits.min, True)]
    with override(block_length=0, slice_length=0):
        for first, other, sorts in cases:
            keys = torch.full((600,), first, dtype=dtype)
            keys[500] = other
            assert sorted_keys(counted, keys) == sorts


def test_keys_that_share_a_cache_slot(rig):
    keys = torch.randint(12, (140_000,), generator=torch.Generator().manual_seed(0))
    assert "tally" in rig.route(fastsort.unique, keys)
    rig.check_unique(keys % 4 * 4096 + keys // 4)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16], ids=name_of)
def test_small_integers_are_never_sorted(rig, dtype):
    assert rig.route(fastsort.unique, make_keys("uniform", 50, dtype)) == "tally + runs"


@pytest.mark.parametrize("kind", ["uniform", "few", "narrow", "sorted", "reversed"])
def test_an_inverse_written_in_groups(rig, kind):
    keys = make_keys(kind, 9000, torch.int64)
    with override(grouped_inverse_keys=0, block_length=1000, slice_length=0):
        assert "grouped inverse" in rig.route(fastsort.unique, keys, return_inverse=True)
        rig.check_unique(keys)


@pytest.mark.parametrize(
    "shape", [(10, 10, 0), (10, 12, 0), (14, 15, 0), (10, 14, 2), (14, 18, 6)], ids=str
)
def test_windows_of_each_shape(rig, shape, monkeypatch):
    """Small tiles stand for long inputs: a block then takes several rounds of them."""
    monkeypatch.setattr(unique_plan, "_windows", lambda *_: unique_plan.WindowShape(*shape))
    with override(**THINNING, thinning_percent=5):
        for kind in ("uniform", "sorted", "few"):
            keys = make_keys(kind, 40_961, torch.float32)
            assert "grouped inverse" in rig.route(fastsort.unique, keys, return_inverse=True)
            rig.check_inverse(keys)
        rig.check_inverse(zipf(70_000, torch.int32))


@pytest.mark.parametrize("card", [{}, *SMALL_CARDS.values()], ids=["sm_90", *SMALL_CARDS])
def test_windows_fit_the_card_and_an_entry_at_any_length(card):
    with emulated(**card) as rig:
        target, kernels = rig.target, rig.backend.kernels
        for length in (round(2 ** (power / 4)) for power in range(88, 123)):
            shape = unique_plan.plan_unique(target, torch.int32, length, True, False).windows
            on_chip_bits = 10 if shape.part_bits else shape.window_bits
            shared_bytes = kernels.invert_shared_bytes(shape.tile_bits, on_chip_bits)
            assert shared_bytes <= target.card.shared_bytes_per_block
            assert shape.tile_bits + shape.window_bits <= 32
            assert length <= kernels.most_windows(shape.tile_bits) << shape.window_bits
        assert unique_plan.plan_unique(target, torch.int32, 2**31, True, False).windows is None


@pytest.mark.parametrize("dtype", [torch.int32, torch.uint64], ids=name_of)
@pytest.mark.parametrize("bucket_keys", [0, 1 << 23])
def test_frequent_keys_are_set_aside_and_put_back(rig, dtype, bucket_keys):
    with override(**THINNING, thinning_percent=5, bucket_keys=bucket_keys):
        keys = zipf(40_002, dtype)
        assert "thinning" in rig.route(fastsort.unique, keys, return_inverse=True)
        rig.check_inverse(keys[::2])
        rig.check_inverse(keys[:17_000], size=5000)
        for kind in ("uniform", "few", "special", "narrow"):
            rig.check_inverse(make_keys(kind, 17_000, dtype))


@pytest.mark.parametrize("sorter, slice_length", [("block", 0), ("slices", 100_000)])
def test_thinned_keys_are_sorted_on_chip(rig, sorter, slice_length):
    with override(**THINNING, thinning_percent=5, slice_length=slice_length):
        for keys in (zipf(9000, torch.int32), make_keys("few", 9000, torch.int64)):
            route = rig.route(fastsort.unique, keys, return_inverse=True)
            assert f"thinning + {sorter}" in route
            rig.check_inverse(keys)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.float64], ids=name_of)
@pytest.mark.parametrize("copies", [1, 3, 700])
def test_the_finish_counts_runs(counted, dtype, copies):
    keys = repeated(40_001, dtype, copies)
    if dtype.is_floating_point:
        keys[::4] = make_keys("special", len(keys[::4]), dtype)
    with override(**LEVELS[1]):
        counted.check_unique(keys)
        launches = counted.launches(fastsort.unique, keys)
    (count,) = (each for each in launches if each["name"] == "count_runs")
    assert count["read_bytes"] < keys.nbytes / 3


def test_one_stray_key_that_the_tally_did_not_sample(rig):
    keys = make_keys("narrow", 30_000, torch.int64)
    keys[12_345] = 2**40
    rig.check_unique(keys)


def test_a_sample_that_overrates_a_key(rig):
    keys = make_keys("uniform", 20_480, torch.int64)
    keys[sampled_positions(len(keys), 32)] = 7
    with override(**THINNING):
        rig.check_inverse(keys)


def test_setting_frequent_keys_aside_saves_bytes(counted):
    keys = zipf(260_000, torch.int64)
    costs = []
    for percent in (30, 100):
        with override(**THINNING, bucket_keys=0, thinning_percent=percent):
            costs.append(bytes_per_key(counted.launches(counted.check_inverse, keys), keys))
    assert costs[0] < 0.95 * costs[1]
    assert costs[0] < 80 and costs[1] < 87  # The ratio alone would let both grow.
