"""Sorting along a dimension: each route, its boundaries, and the digits that it skips."""

import pytest
import torch

from fastsort.backends.triton.plan import TILE
from fastsort.explaining import rehearse
from fastsort.ops.sort import Sort
from support import DTYPES, assert_same, make_keys, name_of, reference_sort
from triton_backend.watch import names

RADIX = {"tile_bytes": 0, "merge_keys": 0}
MERGE = {"tile_bytes": 0}


@pytest.fixture
def check(triton, device, launches):
    """Sort, compare with the reference and with what `explain` says, and give the route's name."""

    def check(keys, dim=-1, descending=False, values=True, index_dtype=torch.int64, **limits):
        backend, dim, start = triton(**limits), dim % keys.ndim, len(launches)
        wanted = reference_sort(keys, dim, descending)
        keys = keys.to(device)
        got_values = torch.empty_like(keys) if values else None
        got_indices = index_dtype and torch.empty_like(keys, dtype=index_dtype)
        backend.sort(keys, dim, descending, got_values, got_indices)
        if values:
            assert_same(got_values, wanted[0])
        if index_dtype:
            assert_same(got_indices, wanted[1].to(index_dtype))
        route = rehearse(backend, Sort(keys, dim, descending, index_dtype, values))
        assert names(launches[start:]) == [line.split(":")[0] for line in route.kernels]
        return route.name

    return check


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype_on_chip(check, dtype):
    assert check(make_keys("special", (5, 37), dtype), descending=True) == "tile"
    assert check(make_keys("uniform", (5, 37), dtype)) == "tile"


@pytest.mark.parametrize(
    ("dtype", "kind", "descending"),
    [
        (torch.bool, "uniform", False),
        (torch.bool, "uniform", True),
        (torch.int8, "uniform", True),
        (torch.uint8, "uniform", False),
        (torch.uint16, "uniform", True),
        (torch.bfloat16, "uniform", False),
        (torch.float32, "special", True),
        (torch.int32, "uniform", False),
        (torch.float64, "uniform", False),
    ],
    ids=name_of,
)
def test_radix_passes(check, dtype, kind, descending):
    keys = make_keys(kind, TILE + 300, dtype)
    assert check(keys, descending=descending, **RADIX) == "radix"


@pytest.mark.parametrize("length", [2, 3, 16, 17, 256, 257, TILE])
def test_short_rows_fill_several_programs(check, length):
    assert check(make_keys("normal", (TILE // length + 1, length), torch.float32)) == "tile"


@pytest.mark.parametrize(
    ("dtype", "length", "route"),
    [
        (torch.int16, TILE + 1, "tile"),
        (torch.float32, 4 * TILE, "tile"),
        (torch.int16, 4 * TILE + 1, "merge"),
        (torch.int8, 4 * TILE + 1, "radix"),
        (torch.int64, 2 * TILE, "tile"),
        (torch.int64, 2 * TILE + 1, "merge"),
    ],
    ids=name_of,
)
def test_each_side_of_a_boundary(check, dtype, length, route):
    kind = "narrow" if length % 2 else "uniform"
    assert check(make_keys(kind, length, dtype)) == route


@pytest.mark.parametrize("descending", [False, True])
def test_merges_keep_ties_in_order(check, descending):
    keys = make_keys("special", 2 * TILE + 5, torch.float16)
    assert check(keys, descending=descending, **MERGE) == "merge"


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [torch.int32, torch.uint64], ids=name_of)
def test_merges_keep_the_extreme_integers_in_order(check, dtype, descending):
    extremes = torch.tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max, 1], dtype=dtype)
    assert check(extremes.repeat(TILE // 3 + 9), descending=descending, **MERGE) == "merge"


def test_several_merges_of_several_rows(check, launches, monkeypatch):
    monkeypatch.setattr("fastsort.backends.triton.plan.MERGE_WAYS", 2)
    assert check(make_keys("narrow", (2, 4 * TILE + 5), torch.int16), **MERGE) == "merge"
    assert names(launches).count("merge_runs") == 3


def test_one_merge_of_the_largest_tiles(check, launches):
    assert check(make_keys("narrow", 6 * TILE + 1, torch.int64), merge_keys=0) == "merge"
    assert names(launches) == ["sort_rows", "merge_runs"]


@pytest.mark.parametrize("limits", [{}, MERGE, RADIX], ids=["tile", "merge", "radix"])
@pytest.mark.parametrize(("values", "index_dtype"), [(True, None), (False, torch.int32)])
def test_one_output_alone(check, limits, values, index_dtype):
    keys = make_keys("uniform", TILE + 1, torch.int16)
    check(keys, values=values, index_dtype=index_dtype, **limits)


def test_long_rows_are_sorted_together(check):
    assert check(make_keys("uniform", (2, 2 * TILE), torch.int16), **RADIX) == "radix"


@pytest.mark.parametrize(
    ("shape", "count_programs", "group", "scans"),
    [
        pytest.param(8 * TILE + 1, 9, 1, 1, id="a scan of several steps"),
        pytest.param(6 * TILE + 1, 2, 4, 1, id="a short last group"),
        pytest.param((2, 4 * TILE), 4, 2, 1, id="full groups"),
        pytest.param((2, 2 * TILE + 1), 1, 4, 0, id="a group for each row"),
    ],
)
def test_tiles_are_counted_in_groups(
    check, launches, monkeypatch, shape, count_programs, group, scans
):
    monkeypatch.setattr("fastsort.backends.triton.plan.scan_digits", lambda *_: 256)
    keys = make_keys("uniform", shape, torch.uint8)
    assert check(keys, count_programs=count_programs, **RADIX) == "radix"
    assert launches[-1].arguments[-3] == group
    assert names(launches).count("scan_counts") == scans


def test_tiles_of_one_digit_skip_the_network(check, monkeypatch, device):
    if device.type != "cpu":
        pytest.skip("only the interpreter shows which branch ran")
    monkeypatch.delattr("fastsort.backends.triton.kernels.radix.sort_all")
    keys = torch.tensor([700, -3, 5], dtype=torch.int16).repeat_interleave(TILE)
    assert check(keys, **RADIX) == "radix"


def test_indices_that_travel_in_64_bits(check, monkeypatch, launches):
    target = "fastsort.backends.triton.routes.radix.narrowest_index_dtype"
    monkeypatch.setattr(target, lambda length: torch.int64)
    assert check(make_keys("uniform", TILE + 1, torch.int16), **RADIX) == "radix"
    assert launches[-1].arguments[4].dtype == torch.int64


def below(high, seed=0):
    return torch.randint(high, (TILE + 9,), generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("keys", "descending", "passes"),
    [
        pytest.param(below(1) - 7, False, 1, id="constant"),
        pytest.param(below(256), True, 1, id="one byte"),
        pytest.param(below(200) - 100, False, 2, id="across zero"),
        pytest.param((below(200) - 100) << 24, True, 2, id="across zero, low bytes constant"),
        pytest.param(below(256) << 56 | below(256, 1), False, 2, id="far apart"),
        pytest.param(below(2) - 1, True, 1, id="the sign alone"),
        pytest.param(below(512) - 256, False, 2, id="a full byte under the sign"),
        pytest.param(below(514) - 257, False, 3, id="one bit more"),
        pytest.param(below(1 << 20), False, 3, id="three bytes"),
        pytest.param(torch.cat((below(9)[1:], torch.tensor([1 << 40]))), False, 2, id="last key"),
    ],
)
def test_constant_digits_are_skipped(check, launches, keys, descending, passes):
    assert check(keys, descending=descending, **RADIX) == "radix"
    if launches[0].arguments[0].is_cpu:
        assert sum(each.stores > 0 for each in launches if each.name == "scatter") == passes


def test_a_survey_of_several_steps(check):
    keys = below(9).short()
    keys[-1] = -300
    assert check(keys, count_programs=1, **RADIX) == "radix"


@pytest.mark.parametrize(
    ("shape", "dim", "transposes"), [((2, 65, 17), 1, 3), ((17, 70), 0, 3), ((40, 3), 0, 0)]
)
def test_strided_dimensions(check, launches, shape, dim, transposes):
    check(make_keys("special", shape, torch.bfloat16), dim)
    assert names(launches).count("transpose") == transposes


def test_columns_that_lie_in_rows_are_not_copied(check, launches):
    check(make_keys("uniform", (20, 30), torch.uint16).t(), 0)
    assert names(launches) == ["sort_rows"]


def test_more_rows_than_a_grid_is_high(check):
    assert check(make_keys("uniform", (65_537, 2), torch.int8), index_dtype=None) == "tile"
