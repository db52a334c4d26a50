"""What `auto` chooses for CPU tensors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode

import fastsort
from fastsort import argsort, sort, sort_values, unique, unique_consecutive
from fastsort.backends.cpu import cpu_choice, plan
from fastsort.backends.cpu.cpu_sample import PLACES, plan_sampler
from fastsort.backends.cpu.plan import has_vector_sort
from support import DTYPES, make_keys, name_of

MILLION = 1 << 20
CHOICES = [
    # threads, function, dtype, kind, shape, options, backend
    (2, sort, torch.float32, "normal", (100_000,), {}, "numpy"),
    (2, sort, torch.float32, "normal", (1000,), {}, "torch"),
    (2, sort, torch.float32, "normal", (10_000, 8), {}, "torch"),
    (2, sort, torch.float32, "normal", (10_000, 8), {"dim": 0}, "numpy"),
    (1, sort, torch.int32, "uniform", (40_000, 2), {}, "numpy"),
    (2, sort, torch.float32, "normal", (12_000,), {}, "numpy"),
    (2, sort, torch.int64, "narrow", (4, 22_000), {}, "numpy"),
    (2, sort, torch.int64, "sorted", (4, 22_000), {}, "torch"),
    (2, sort, torch.int32, "constant", (50_000, 2), {"dim": 0}, "numpy"),
    (2, sort, torch.float32, "reversed", (80, 1500), {}, "torch"),
    (2, sort, torch.float32, "sorted", (100_000,), {}, "numpy"),
    (2, sort, torch.uint8, "uniform", (MILLION // 128, 128), {}, "numpy"),
    (64, sort, torch.uint8, "uniform", (MILLION // 128, 128), {}, "torch"),
    (64, sort, torch.float16, "normal", (100_000,), {}, "numpy"),
    (2, argsort, torch.int32, "uniform", (100_000,), {}, "torch"),
    (2, argsort, torch.int32, "uniform", (100_000,), {"descending": True}, "numpy"),
    (1, sort_values, torch.int32, "uniform", (200_000,), {}, "numpy"),
    (4, sort_values, torch.int32, "uniform", (200_000,), {}, "torch"),
    (2, unique, torch.float32, "normal", (100_000,), {"return_inverse": True}, "numpy"),
    (1, unique, torch.int64, "uniform", (100_000,), {}, "numpy"),
    (2, unique, torch.int64, "uniform", (100_000,), {"return_inverse": True}, "torch"),
    (2, unique, torch.int64, "narrow", (100_000,), {"return_inverse": True}, "numpy"),
    (2, unique, torch.int64, "narrow", (30_000, 3), {"dim": 0}, "numpy"),
    (2, unique, torch.float32, "normal", (100, 100), {"dim": 0}, "numpy"),
    (2, unique, torch.float32, "normal", (3, 5000), {"dim": 0}, "numpy"),
    (2, unique_consecutive, torch.float32, "normal", (3, 5000), {"dim": 0}, "torch"),
    (2, unique, torch.int64, "narrow", (12, 80_000), {"dim": 0}, "numpy"),
    (2, unique, torch.bool, "uniform", (10_000,), {}, "numpy"),
    (2, unique_consecutive, torch.int64, "uniform", (MILLION,), {}, "torch"),
    (2, unique_consecutive, torch.bool, "uniform", (MILLION,), {}, "numpy"),
    (2, unique_consecutive, torch.int64, "few", (5000, 2), {"dim": 0}, "numpy"),
]


pytestmark = pytest.mark.usefixtures("fitted_cpu")


@pytest.mark.parametrize("choice", CHOICES, ids=lambda c: f"{c[0]}-{c[1].__name__}-{c[2:6]}")
def test_auto_takes_numpy_only_where_it_wins(monkeypatch, served, choice):
    threads, function, dtype, kind, shape, options, expected = choice
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    keys = make_keys(kind, shape, dtype)
    with fastsort.use_backend("auto"):
        assert fastsort.explain(function, keys, **options).backend == expected
        function(keys, **options)
    # A sort that torch is sure to win reaches no backend.
    assert (set(served) or {"torch"}) == {expected}


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=name_of)
def test_a_sample_tells_ordered_keys_from_random_ones(dtype):
    def findings(kind):
        keys = make_keys(kind, (4000,), dtype)
        return plan_sampler(keys.shape, keys.stride(), 0).take(keys)

    assert findings("constant") == (0, PLACES, PLACES - 1, 0)
    assert findings("sorted")[0] <= 1 and findings("reversed")[0] <= 1
    assert findings("uniform")[0] > PLACES // 3


@given(
    st.lists(st.tuples(st.integers(1, 70), st.integers(0, 90)), min_size=1, max_size=4), st.data()
)
def test_a_sample_reads_only_neighbouring_keys_of_the_tensor(dimensions, data):
    shape, strides = zip(*dimensions, strict=True)
    dim = data.draw(st.integers(0, len(shape) - 1))
    if (sampler := plan_sampler(shape, strides, dim)) is None:
        return
    offsets = {0}
    for size, stride in dimensions:
        offsets = set(np.add.outer(list(offsets), np.arange(size) * stride).flat)
    before, at, after = (range(sampler.after.stop)[each] for each in sampler)
    assert len(before) == len(at) == len(after) == PLACES
    assert {*before, *at, *after} <= offsets and sampler.after.stop <= max(offsets) + 1
    assert at[0] - before[0] == after[0] - at[0] == strides[dim]


def test_one_sentinel_that_rules_out_counting_is_found(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    keys = make_keys("narrow", 200_000, torch.int64)
    assert cpu_choice.numpy_wins("unique", keys, None)
    keys[77] = 2**63 - 1
    assert not cpu_choice.numpy_wins("unique", keys, None)


@pytest.mark.filterwarnings("error")
def test_explain_does_not_read_a_tensor_without_memory():
    with fastsort.use_backend("auto"), FakeTensorMode():
        assert fastsort.explain(unique, torch.empty(50)).route.name == "torch.unique"
        assert (
            fastsort.explain(sort, torch.empty(5, 22_000, dtype=torch.int64)[1:]).backend == "torch"
        )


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
