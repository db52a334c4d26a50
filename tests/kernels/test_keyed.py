"""Payloads that ride or are gathered, and keys packed into words."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from support import make_keys, name_of

ROUTES = {
    "block": {},
    "sweep": {"block_length": 0, "slice_length": 0},
    "buckets": {"block_length": 0, "slice_length": 0, "bucket_keys": 0},
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("key_dtype", [torch.int16, torch.float32, torch.int64], ids=name_of)
def test_one_small_value_rides_with_its_key(rig, route, key_dtype):
    keys = make_keys("normal", 4500, key_dtype)
    values = [make_keys("uniform", 4500, each) for each in (torch.bool, torch.half, torch.float32)]
    values += [make_keys("uniform", (4500, 2), torch.int32), torch.randn(4500, dtype=torch.cfloat)]
    with override(**ROUTES[route]):
        for number, value in enumerate(values):
            assert "gather" not in rig.route(fastsort.sort_by_key, keys, value)
            rig.check_by_key(keys, value, descending=number % 2 == 1)
            rig.check_by_key(keys[:3], value[:3])


def test_other_values_are_gathered_by_one_kernel(counted):
    keys = make_keys("few", 700, torch.int32)
    wide = make_keys("uniform", (701, 4, 6), torch.float32)
    values = [wide[1:], wide[:-1, 0, 1:4], wide[:-1, :, ::2], wide[1:, 0, 0], wide[1:, :0]]
    values += [make_keys("uniform", (700, 3), torch.uint8), wide[0].expand(700, 4, 6)]
    values.append(torch.randn(700, 3, dtype=torch.cdouble)[:, ::2])
    launches = counted.launches(counted.check_by_key, keys, *values)
    assert [each["name"] for each in launches] == ["block_rows", "gather"]


def test_misaligned_and_many_values(rig):
    keys = make_keys("few", 300, torch.int32)
    rig.check_by_key(keys, make_keys("uniform", 1201, torch.uint8)[1:].view(300, 4))
    rig.check_by_key(keys, *make_keys("uniform", (70, 300), torch.int16))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("length", [100, 3500])
def test_lexsort_with_fields_across_words(rig, route, length):
    def column(kind, dtype):
        return make_keys(kind, length, dtype, seed=dtype.itemsize)

    mixed = [column("uniform", torch.int32), column("few", torch.float64)]
    mixed += [
        column("constant", torch.int64),
        column("special", torch.half),
        column("few", torch.bool),
    ]
    with override(**ROUTES[route]):
        rig.check_lexsort(mixed, [True, False, True, True, False])
        rig.check_lexsort([column("narrow", torch.int64), column("few", torch.int64) % 3] * 2)
        rig.check_lexsort([column("constant", torch.int64)] * 2)
        with override(wide_index_keys=0):
            rig.check_lexsort([column("uniform", torch.int64), column("few", torch.uint64)])


@override(slice_length=0)
def test_lexsort_sorts_only_the_words_that_the_ranges_need(counted):
    keys = list(torch.randint(100_000, (3, 20_000), generator=torch.Generator().manual_seed(0)))
    launches = counted.launches(counted.check_lexsort, keys)
    passes = [each["written_bytes"] for each in launches if each["name"] == "onesweep"]
    assert passes == [20_000 * (6 * 12 + 8), 0, 0]


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.int64], ids=name_of)
@pytest.mark.parametrize("rows, width", [(1, 40), (5, 9001), (40, 1500)])
def test_wide_rows_that_differ_late_or_never(rig, rows, width, dtype):
    keys = make_keys("special", width, dtype).repeat(rows, 1)
    for row in range(1, rows, 2):
        keys[row, -row * 37 % width :] = make_keys("special", row * 37 % width, dtype, row)
    assert "all pairs" in rig.route(fastsort.unique, keys, dim=0)
    rig.check_unique(keys, dim=0)
    rig.check_unique(keys.T.contiguous(), dim=1)
