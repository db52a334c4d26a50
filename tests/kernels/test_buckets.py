"""The route that partitions keys into sampled buckets and finishes them on chip."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import HARD, fooling, hard_keys, zipf
from kernels.rig import emulated
from support import KINDS, make_keys, name_of

WIDE = (torch.int32, torch.uint32, torch.float32, torch.int64, torch.uint64, torch.float64)
ONE_PASS = {"bucket_keys": 0, "block_length": 0, "piece_threads": 128, "bucket_samples": 512}
TWO_PASSES = ONE_PASS | {"piece_threads": 32}


def working(rig, check, *args, **kwargs):
    """The sorting launches that wrote anything."""
    launches = rig.launches(check, *args, **kwargs)
    names = (each["name"] for each in launches if each["written_bytes"])
    return [name for name in names if name.startswith(("onesweep", "block_rows"))]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_every_dtype_and_kind(rig, dtype, descending):
    with override(**ONE_PASS):
        for kind in KINDS:
            keys = make_keys(kind, 7001, dtype)
            assert rig.route(fastsort.sort, keys) == "buckets"
            rig.check_sort(keys, descending=descending)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
@pytest.mark.parametrize("name", HARD)
def test_hard_keys_in_two_passes(rig, name, dtype):
    with override(**TWO_PASSES):
        rig.check_sort(hard_keys(name, 55_000, dtype, 512), descending=HARD.index(name) % 2 == 0)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
@pytest.mark.parametrize("tuning, length", [(ONE_PASS, 20_000), (TWO_PASSES, 55_000)], ids="12")
def test_oversized_buckets_take_the_long_route(counted, dtype, tuning, length):
    with override(**tuning):
        keys = fooling(length, dtype, 512, share=0.2)
        assert working(counted, counted.check_sort, keys) == [
            "onesweep (buckets)",
            "onesweep (oversized)",
            "block_rows (buckets)",
        ]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
@pytest.mark.parametrize("bits", [0, 8, 16, 17])
def test_oversized_buckets_with_every_output_and_parity(rig, dtype, bits):
    keys = fooling(16_384, dtype, 512, share=0.2)
    crowded = keys.abs() < 1 << (8 * dtype.itemsize - 15)
    keys = torch.where(crowded, keys % (1 << bits), keys)
    with override(**ONE_PASS):
        rig.check_variants(keys)
        rig.check_by_key(keys, make_keys("uniform", len(keys), torch.int64))
        with override(wide_counter_keys=0, wide_index_keys=0):
            rig.check_sort(keys)


def test_the_device_falls_back_where_plain_passes_are_cheaper(counted):
    uniform = make_keys("uniform", 20_000, torch.int64)
    with override(**ONE_PASS):
        for keys in (uniform % 60_000, uniform.sort().values, fooling(20_000, torch.int64, 512)):
            assert working(counted, counted.check_sort, keys) == ["onesweep (plain)"]


def test_a_frequent_key_gets_a_bucket_of_its_own(counted):
    keys = make_keys("normal", 20_000, torch.float32)
    keys[::4], keys[1::8], keys[2::8], keys[3::8] = -torch.inf, 0.0, -0.0, -torch.nan
    with override(**ONE_PASS):
        for descending in (False, True):
            ran = working(counted, counted.check_sort, keys, descending=descending)
            assert ran == ["onesweep (buckets)", "block_rows (buckets)"]


def test_the_most_buckets(rig):
    keys = zipf(1_050_000, torch.int32)
    with override(**TWO_PASSES | {"bucket_samples": 16_384}):
        kernels = fastsort.explain(fastsort.sort, rig.put(keys)).route.kernels
        assert any(line.startswith("bucket_group: 1 x 1024 threads") for line in kernels)
        rig.check_sort(keys)


def test_bucket_counters_carry_past_sixteen_bits():
    keys = make_keys("uniform", 300_000, torch.int32)
    keys[:140_000] = 77
    keys[:140_000:2] += 1  # In the next bucket, so that a low half and a high half both wrap.
    with emulated("_emulator_checked", multiprocessors=1) as rig, override(bucket_keys=0):
        assert "onesweep (buckets)" in working(rig, rig.check_sort, keys)


def test_more_oversized_buckets_than_the_list_holds(counted):
    keys = fooling(55_000, torch.int64, 512, share=0.24)
    crowded = keys.abs() < 1 << 49
    with override(**TWO_PASSES):
        for clusters, route in ((14, "onesweep (buckets)"), (30, "onesweep (plain)")):
            spread = (keys >> 8) + (keys % clusters - 15 << 58)
            assert (
                working(counted, counted.check_sort, torch.where(crowded, spread, keys))[0] == route
            )


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
def test_rows_share_one_map(rig, dtype):
    keys = make_keys("normal", (5, 6001), dtype)
    with override(**ONE_PASS):
        rig.check_sort(keys[:, 1:], descending=True)
        rig.check_sort(keys.T.contiguous(), dim=0)
        keys[2] = keys[2, 0] + torch.arange(6001) % 50 * (1e-6 if dtype.is_floating_point else 1)
        rig.check_sort(keys)
        rig.check_unique(keys)
