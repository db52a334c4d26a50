"""The routes of selection that only large inputs take."""

import math
from unittest import mock

import pytest
import torch

import fastsort
from fastsort.backends.compose.select import top_by_chunks
from fastsort.backends.cpu import select
from fastsort.backends.torch import TORCH
from support import (
    DTYPES,
    assert_same,
    bits,
    make_keys,
    name_of,
    reference_kthvalue,
    reference_median,
    reference_sort,
    reference_topk,
)


@pytest.mark.parametrize("name", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.uint16, torch.bool], ids=name_of)
@pytest.mark.parametrize(("shape", "dim"), [((5, 40_037), 1), ((2, 9001, 11), 1)])
def test_the_best_chunks_hold_the_top_keys(name, dtype, shape, dim):
    for kind in ("special", "uniform", "sorted"):
        keys = make_keys(kind, shape, dtype)
        for largest in (True, False):
            with fastsort.use_backend(name):
                found = fastsort.topk(keys, 7, dim, largest, index_dtype=torch.int32)
            values, indices = reference_topk(keys, 7, dim, largest)
            assert_same(found, (values, indices.int()))
            assert all(each.is_contiguous() for each in found)


@pytest.mark.parametrize("largest", [True, False])
def test_chunks_as_narrow_as_a_gpus(largest):
    keys = make_keys("special", (3, 501, 2), torch.float16)
    found = top_by_chunks(TORCH, keys, 1, 9, largest, torch.int64, width=8)
    assert_same(found, reference_topk(keys, 9, 1, largest))


def test_threads_share_blocks_of_rows(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    keys = make_keys("narrow", (900, 600), torch.float32)
    keys[::5, :99] = torch.nan
    with fastsort.use_backend("numpy"):
        assert_same(fastsort.topk(keys, 8), reference_topk(keys, 8))
        assert_same(fastsort.kthvalue(keys, 8, 0), reference_kthvalue(keys, 8, 0))
        assert_same(fastsort.nanmedian(keys, 1), reference_median(keys, 1, True))
        assert_same(fastsort.median(keys, 1), reference_median(keys, 1))


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_denormals_keep_their_order_while_flushed(name):
    keys = (make_keys("narrow", 200_000, torch.int32) + 100).view(torch.float32)
    expected = reference_topk(keys, 3), reference_kthvalue(keys, 5000), reference_median(keys)
    torch.set_flush_denormal(True)
    try:
        with fastsort.use_backend(name):
            found = fastsort.topk(keys, 3), fastsort.kthvalue(keys, 5000), fastsort.median(keys, 0)
    finally:
        torch.set_flush_denormal(False)
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("shape", "k", "threads", "backend", "route"),
    [
        ((100,), 5, 1, "torch", "torch.sort"),
        ((8192, 256), 8, 1, "numpy", "numpy.argmin"),
        ((8192, 256), 8, 64, "torch", "torch.topk"),
        ((8192, 256), 200, 1, "numpy", "numpy.argmin"),
        ((64, 131_072), 50, 64, "numpy", "best chunks"),
    ],
)
def test_auto_chooses(usual_cpu, monkeypatch, shape, k, threads, backend, route):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    plan = fastsort.explain(fastsort.topk, torch.arange(math.prod(shape)).float().view(shape), k)
    assert plan.backend == backend
    assert plan.route.name.startswith(route)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int32], ids=name_of)
def test_keys_that_tie_go_to_numpy_on_any_number_of_threads(usual_cpu, monkeypatch, dtype):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    keys = make_keys("few", (8192, 256), dtype)
    assert fastsort.explain(fastsort.topk, keys, 8).backend == "numpy"
    assert fastsort.explain(fastsort.topk, keys, 200).backend == "torch"


def ordered_rows(shape, dtype):
    """Distinct where the dtype allows, rising along each row."""
    return torch.arange(shape[1]).expand(shape).to(dtype).contiguous()


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
@pytest.mark.parametrize("shape", [(1, 9001), (5, 1003), (150, 33), (4100, 7)], ids=str)
def test_rounds_bounds_words_and_evident_orders_agree(dtype, shape):
    rising = ordered_rows(shape, dtype)
    kinds = ("normal", "few", "special", "constant")
    length = shape[1]
    falling = bits(rising).flip(1).view(dtype)
    for keys in (*(make_keys(kind, shape, dtype) for kind in kinds), rising, falling):
        for largest in (True, False):
            values, indices = reference_sort(keys, 1, largest)
            for k in (1, 2, min(9, length), length // 2):
                with fastsort.use_backend("numpy"):
                    found = fastsort.topk(keys, k, 1, largest)
                assert_same(found, (values[:, :k], indices[:, :k]))
        columns = bits(keys).t().contiguous().view(dtype)
        with fastsort.use_backend("numpy"):
            assert_same(fastsort.kthvalue(columns, 3, 0), (values[:, 2], indices[:, 2]))
            assert_same(fastsort.median(keys, 1), reference_median(keys, 1))


def check_selection(keys, ks):
    with fastsort.use_backend("numpy"):
        for k in ks:
            for largest in (True, False):
                assert_same(fastsort.topk(keys, k, 1, largest), reference_topk(keys, k, 1, largest))
            assert_same(fastsort.kthvalue(keys, k, 1), reference_kthvalue(keys, k, 1))
        assert_same(fastsort.nanmedian(keys, 1), reference_median(keys, 1, True))


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
@pytest.mark.parametrize("length", [1, 2, 6])
def test_many_short_rows_count_their_ranks(monkeypatch, dtype, length):
    for name in ("_first", "_first_in_rounds", "_at_ranks"):
        monkeypatch.delattr(select, name)
    for kind in ("special", "few", "normal"):
        keys = make_keys(kind, (700, length), dtype)
        for layout in (keys, bits(keys).t().contiguous().t().view(dtype)):
            check_selection(layout, {1, (length + 1) // 2, length})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.uint64], ids=name_of)
def test_nearly_ordered_rows_are_merged(monkeypatch, dtype):
    for name in ("_first", "_first_in_rounds", "_at_ranks"):
        monkeypatch.delattr(select, name)
    keys = ordered_rows((300, 30), torch.float64)
    keys[::7, 20], keys[::9, 1] = 3, -0.0
    for ordered in (keys, keys.flip(1)):
        check_selection(ordered.to(dtype), (2, 7, 30))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("better", [0, 3, 40])
def test_ties_with_the_bound_are_read_no_further_than_needed(dtype, better):
    keys = make_keys("narrow", (5, 9000), dtype).clamp(-60, 60)
    keys[2, :7000] = 0  # This row's ties come late.
    keys[:, 9000 - better :] = 99
    keys[:, 8000 : 8000 + better] = -99
    check_selection(keys, (12, 300))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.float32], ids=name_of)
def test_rounds_take_no_key_twice(dtype):
    """The worst key of a dtype is also the mark of one that is spent."""
    limits = None if dtype.is_floating_point else torch.iinfo(dtype)
    for fill in (limits.min, limits.max) if limits else (-math.inf, math.inf):
        keys = torch.full((3, 2500), fill, dtype=dtype)
        keys[:, 7] = keys[1, 90] = 1
        check_selection(keys, (2, 4))


@pytest.mark.parametrize("flaw", [None, 997.0, 995.0, math.nan])
def test_torchs_topk_of_wide_keys_stands_only_without_ties(flaw):
    keys = ordered_rows((4, 1000), torch.float64)
    if flaw is not None:
        keys[2, 100] = flaw
    with fastsort.use_backend("numpy"), mock.patch.object(select, "top", wraps=select.top) as spy:
        assert fastsort.explain(fastsort.topk, keys, 5).route.name == "torch.topk"
        assert_same(fastsort.topk(keys, 5), reference_topk(keys, 5))
    assert spy.called is (flaw is not None)


def test_the_median_of_ordered_wide_keys_is_left_to_torch(usual_cpu):
    keys = ordered_rows((200, 90), torch.float64)
    for ordered in (keys, keys.flip(1)):
        assert fastsort.explain(fastsort.median, ordered, 1).route.name == "torch.median"
    for other in (keys.float(), keys // 2, make_keys("normal", keys.shape, torch.float64)):
        assert "partition" in fastsort.explain(fastsort.median, other, 1).route.name
    keys[::3, 50:] = torch.nan
    assert_same(fastsort.median(keys, 1), reference_median(keys, 1))
    assert_same(fastsort.nanmedian(keys, 1), reference_median(keys, 1, True))


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize("kind", ["normal", "narrow"])
def test_quantiles_of_many_rows_with_and_without_nans(name, kind):
    keys, q = make_keys(kind, (300, 600), torch.float32), torch.tensor([0, 0.5, 0.93])
    for _ in range(2):
        assert_same(getattr(fastsort, name)(keys, q, 1), getattr(torch, name)(keys, q, 1))
        keys[::7, :50] = torch.nan
