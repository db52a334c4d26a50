"""unique and unique_consecutive along a dimension."""

import itertools
from math import nan

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from fastsort.backends.compose.plan import ALL_PAIRS_ROWS, FEW_KEYS
from fastsort.ops.operator import serve
from fastsort.ops.unique import Unique
from support import DTYPES, KINDS, assert_same, bits, check_unique, make_keys, name_of, take


def near_copies(count, width, dtype, kind, seed=0, spared=0):
    """Rows drawn from three. Every other one changes in one column after the first `spared`."""
    generator = torch.Generator().manual_seed(seed)
    rows = take(
        make_keys(kind, (3, width), dtype, seed), torch.randint(3, (count,), generator=generator)
    )
    if spared < width:
        columns = torch.randint(spared, width, (count,), generator=generator)
        changes = bits(make_keys(kind, count, dtype, seed + 1))
        bits(rows)[torch.arange(count)[::2], columns[::2]] = changes[::2]
    return rows


def test_any_width_dtype_range_and_flags(backend):
    @settings(max_examples=150 // backend.thinning)
    @given(
        st.sampled_from(("unique", "unique", "unique_consecutive")),
        st.sampled_from((1, 2, 30, ALL_PAIRS_ROWS + 1)),
        st.sampled_from((1, 2, 3, 5, FEW_KEYS + 1, 40)),
        st.sampled_from(DTYPES),
        st.sampled_from(KINDS),
        st.tuples(st.booleans(), st.booleans(), st.booleans()),
        st.sampled_from((None, None, 0, 4, 140)),
        st.booleans(),
    )
    def check(function, count, width, dtype, kind, flags, size, transposed):
        rows = near_copies(count, width, dtype, kind).to(backend.device)
        keys, dim = (rows.t().contiguous(), -1) if transposed else (rows, 0)
        check_unique(function, keys, flags, dim=dim, size=size, fill_value=1)

    check()


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint16, torch.float32, torch.int64], ids=name_of
)
def test_each_route_for_wide_rows(backend, dtype):
    shapes = [(9, 1024), (300, 170), (20, FEW_KEYS)]
    cases = itertools.product(shapes, ("narrow", "special"), (0, FEW_KEYS, 10**6), (None, 50))
    for (count, width), kind, spared, size in backend.sample(cases, dtype, extra=3):
        rows = near_copies(count, width, dtype, kind, spared=spared).to(backend.device)
        check_unique("unique", rows, (True, True, kind == "special"), dim=0, size=size)


def test_wide_rows_that_differ_at_once(backend):
    rows = make_keys("normal", (ALL_PAIRS_ROWS + 1, 30), torch.float16).to(backend.device)
    rows[3, 20] = rows[5, 0] = nan
    check_unique("unique", rows, dim=0)


def test_wide_rows_take_no_pass_per_column(backend, served):
    rows = make_keys("uniform", (1, 4000), torch.int64).repeat(6, 1)
    rows[:, -1] = torch.tensor([5, 3, 5, 1, 2, 1])
    _, index = fastsort.unique(rows.to(backend.device), dim=0, return_index=True)
    assert index.tolist() == [3, 4, 1, 0]
    assert served[backend.name] < 40


def test_a_slice_with_a_nan_equals_no_other(backend):
    rows = torch.tensor([[nan, 2], [1, nan], [-nan, 1], [1, nan], [-0.0, 5], [0, 5], [nan, 1]])
    values, counts, index = fastsort.unique(
        rows.to(backend.device), return_counts=True, dim=0, return_index=True
    )
    assert (index.tolist(), counts.tolist()) == ([4, 1, 3, 2, 6, 0], [2, 1, 1, 1, 1, 1])
    assert_same(values, take(rows, index))


def test_voxels_agree_with_numpy(backend):
    voxels = torch.randint(-3, 3, (500, 4), generator=torch.Generator().manual_seed(0)).int()
    values, index, inverse, counts = map(
        torch.from_numpy, np.unique(voxels.numpy(), True, True, True, axis=0)
    )
    results = fastsort.unique(voxels.to(backend.device), True, True, True, 0, return_index=True)
    assert_same(results, (values, inverse.view(-1), counts, index))


def test_slices_of_higher_rank_have_torchs_strides(backend):
    keys = torch.randint(2, (3, 12, 2), generator=torch.Generator().manual_seed(0))
    keys = keys.to(backend.device)
    for name, dim in backend.sample(itertools.product(("unique", "unique_consecutive"), range(3))):
        actual, expected = (getattr(each, name)(keys, dim=dim) for each in (fastsort, torch))
        assert_same(actual, expected)
        assert actual.stride() == expected.stride()


def test_slices_are_contiguous_off_the_cpu():
    """torch's CUDA kernel gathers them with index_select. Meta tensors stand in for a GPU's."""
    edges = torch.empty(2, 9, dtype=torch.int64, device="meta")
    assert fastsort.unique(edges, dim=1, size=5)[0].stride() == (5, 1)
    assert serve(Unique(edges, True, 1, False, False, False, 5))[0].stride() == (5, 1)
