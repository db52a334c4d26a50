"""Sorting along a dimension: each route, its boundaries, and the digits that it skips."""

import pytest
import torch

from fastsort.backends.triton.plan import TILE
from fastsort.explaining import rehearse
from fastsort.ops.sort import Sort
from support import DTYPES, assert_same, make_keys, name_of, reference_sort
from triton_backend.watch import names

RADIX = {"tile_length": TILE, "merge_length": 0, "launch_bound_keys": 0}
MERGE = {"tile_length": TILE}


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


def test_several_merges_of_several_rows(check, launches):
    keys = make_keys("narrow", (2, 2 * TILE + 5), torch.int32)
    assert check(keys, launch_bound_keys=0, **MERGE) == "merge"
    assert names(launches).count("merge_runs") == 2


@pytest.mark.parametrize("limits", [{}, MERGE, RADIX], ids=["tile", "merge", "radix"])
@pytest.mark.parametrize(("values", "index_dtype"), [(True, None), (False, torch.int32)])
def test_one_output_alone(check, limits, values, index_dtype):
    keys = make_keys("uniform", TILE + 1, torch.int16)
    check(keys, values=values, index_dtype=index_dtype, **limits)


def test_long_rows_are_sorted_together(check):
    assert check(make_keys("uniform", (2, 2 * TILE), torch.int16), **RADIX) == "radix"


def test_a_scan_of_several_steps(check, monkeypatch):
    monkeypatch.setattr("fastsort.backends.triton.plan.scan_shape", lambda *_: (2, 128))
    assert check(make_keys("uniform", 4 * TILE + 1, torch.uint8), **RADIX) == "radix"


def test_the_narrow_scan(check):
    keys = make_keys("uniform", TILE + 1, torch.uint8)
    assert check(keys, narrow_scan_tiles=2, **RADIX) == "radix"


def test_indices_that_travel_in_64_bits(check, monkeypatch, launches):
    target = "fastsort.backends.triton.routes.radix.narrowest_index_dtype"
    monkeypatch.setattr(target, lambda length: torch.int64)
    assert check(make_keys("uniform", TILE + 1, torch.int16), **RADIX) == "radix"
    assert not any(getattr(each, "dtype", 0) == torch.int32 for each in launches[-1].arguments)


def below(high, seed=0):
    return torch.randint(high, (TILE + 9,), generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("keys", "descending", "passes"),
    [
        pytest.param(below(1) - 7, False, 1, id="constant"),
        pytest.param(below(256), True, 1, id="one byte"),
        pytest.param(below(200) - 100, False, 1, id="across zero"),
        pytest.param((below(200) - 100) << 24, True, 1, id="across zero, low bytes constant"),
        pytest.param(below(256) << 56 | below(256, 1), False, 2, id="far apart"),
        pytest.param(below(1 << 20), False, 3, id="three bytes"),
        pytest.param(torch.cat((below(9)[1:], torch.tensor([1 << 40]))), False, 2, id="last key"),
    ],
)
def test_constant_digits_are_skipped(check, launches, keys, descending, passes):
    assert check(keys, descending=descending, **RADIX) == "radix"
    (schedule,) = [each.arguments[1] for each in launches if each.name == "write_schedule"]
    assert schedule[1] == passes
    if schedule.is_cpu:
        assert sum(each.stores > 0 for each in launches if each.name == "scatter") == passes


def test_a_survey_of_several_steps(check, monkeypatch):
    monkeypatch.setattr("fastsort.backends.triton.plan.SURVEY_PROGRAMS", 1)
    keys = below(9).short()
    keys[-1] = -300
    assert check(keys, **RADIX) == "radix"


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
