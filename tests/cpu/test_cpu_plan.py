"""What `auto` chooses for CPU tensors."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import fastsort
from fastsort import sort, unique
from fastsort.backends.cpu import plan
from fastsort.backends.cpu.plan import has_vector_sort
from support import SIGNED, UNSIGNED, assert_same, check_unique, make_keys, name_of, reference_sort

pytestmark = pytest.mark.usefixtures("usual_cpu")


@pytest.mark.parametrize(("threads", "expected"), [(1, "numpy"), (64, "torch")])
def test_short_rows_go_to_torch_once_it_has_enough_threads(monkeypatch, served, threads, expected):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    keys = make_keys("normal", (20_000, 16), torch.float32)
    assert fastsort.explain(sort, keys).backend == expected
    sort(keys)
    assert set(served) == {expected}


@pytest.mark.parametrize(("descending", "expected"), [(False, "torch"), (True, "numpy")])
def test_short_rows_that_are_nearly_in_order_go_to_torch(monkeypatch, descending, expected):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    keys = torch.arange(24_000.0).view(-1, 12)
    keys[::8, 3] = 0
    assert fastsort.explain(sort, keys, descending=descending).backend == expected


def test_one_sentinel_that_rules_out_counting_is_found(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    keys = make_keys("narrow", 200_000, torch.int64)
    assert fastsort.explain(unique, keys, return_inverse=True).backend == "numpy"
    keys[77] = 2**63 - 1
    assert fastsort.explain(unique, keys, return_inverse=True).backend == "torch"


@pytest.mark.filterwarnings("error")
def test_explain_does_not_read_a_tensor_without_memory():
    with fastsort.use_backend("auto"), FakeTensorMode():
        assert fastsort.explain(unique, torch.empty(50)).route.name == "torch.unique"
        keys = torch.empty(50_000, dtype=torch.int32)
        assert fastsort.explain(unique, keys, return_inverse=True).backend == "torch"


def test_without_vectorised_sorts_auto_stays_on_torch(monkeypatch):
    monkeypatch.setattr(plan, "has_vector_sort", lambda: False)
    keys = torch.zeros(100_000)
    with fastsort.use_backend("auto"):
        assert fastsort.explain(sort, keys).backend == "torch"
    with fastsort.use_backend("numpy"):
        assert "no vectorised sort" in str(fastsort.explain(sort, keys))


@pytest.mark.parametrize(
    ("version", "extensions", "expected"),
    [
        ("2.4.0", {"baseline": ["X86_V2"], "found": ["X86_V3"]}, True),
        ("2.0.0", {"baseline": ["SSE2"], "found": ["AVX", "AVX2"]}, True),
        ("2.2.0", {"baseline": ["NEON", "ASIMD"]}, True),
        ("2.4.0", {"baseline": ["X86_V2"], "not found": ["X86_V3"]}, False),
        ("1.26.4", {"baseline": ["SSE2"], "found": ["AVX2"]}, False),
    ],
)
def test_vectorised_sorts_are_detected(monkeypatch, version, extensions, expected):
    monkeypatch.setattr(np, "__version__", version)
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": extensions})
    assert has_vector_sort.__wrapped__() is expected


def test_threads_follow_torch(monkeypatch):
    for threads, expected in ((1, 1), (3, 3), (128, plan.MOST_THREADS)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        assert plan.threads_for(10**7) == expected
        assert plan.threads_for(1000) == 1


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [((1, 2, 3, 4), "numpy"), ((2,), "torch"), ((1,), "torch"), ((90, 99), "torch")],
)
def test_only_short_uneven_runs_go_to_numpy(lengths, expected):
    drawn = np.random.default_rng(0).choice(lengths, 70_000)
    keys = torch.arange(70_000).repeat_interleave(torch.from_numpy(drawn))[:70_000]
    assert fastsort.explain(fastsort.unique_consecutive, keys).backend == expected
    check_unique("unique_consecutive", keys)


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED], ids=name_of)
def test_integers_are_sorted_in_their_output(monkeypatch, dtype):
    """So `sort_values` does the work of `numpy.sort`: one copy, and one sort."""
    monkeypatch.setattr(plan, "sorted_width", lambda itemsize: itemsize)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    keys = make_keys("uniform", 200_000, dtype)
    assert fastsort.explain(fastsort.sort_values, keys).backend == "numpy"
    tracemalloc.start()
    values = fastsort.sort_values(keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < keys.nbytes // 2
    assert np.array_equal(values.numpy(), np.sort(keys.numpy()))


@pytest.mark.parametrize("length", range(2, 9))
def test_the_network_sorts_every_row_of_zeros_and_ones(length):
    keys = (torch.arange(16 << length)[:, None] >> torch.arange(length)) & 1
    with fastsort.use_backend("numpy"):
        assert_same(sort(keys), reference_sort(keys))


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_strided_slices_never_reach_index_select(name):
    edges = make_keys("narrow", (2, 9000), torch.int64)
    with (
        fastsort.use_backend(name),
        mock.patch("torch.index_select", wraps=torch.index_select) as spy,
    ):
        check_unique("unique", edges, dim=1)
    assert all(call.args[0].is_contiguous() for call in spy.mock_calls)
