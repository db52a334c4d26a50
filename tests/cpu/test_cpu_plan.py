"""What `auto` chooses for CPU tensors."""

import numpy as np
import pytest
import torch

import fastsort
from fastsort import argsort, sort, sort_values, unique, unique_consecutive
from fastsort.plan import cpu
from support import make_keys

MILLION = 1 << 20
CHOICES = [
    # threads, function, dtype, kind, shape, options, backend
    (2, sort, torch.float32, "normal", (100_000,), {}, "numpy"),
    (2, sort, torch.float32, "normal", (1000,), {}, "torch"),
    (2, sort, torch.float32, "normal", (10_000, 8), {}, "torch"),
    (2, sort, torch.float32, "normal", (10_000, 8), {"dim": 0}, "numpy"),
    (2, sort, torch.int64, "uniform", (40_000, 2), {}, "numpy"),
    (2, sort, torch.uint8, "uniform", (MILLION // 128, 128), {}, "numpy"),
    (64, sort, torch.uint8, "uniform", (MILLION // 128, 128), {}, "torch"),
    (64, sort, torch.float16, "normal", (100_000,), {}, "numpy"),
    (2, argsort, torch.int32, "uniform", (100_000,), {}, "torch"),
    (2, argsort, torch.int32, "uniform", (100_000,), {"descending": True}, "numpy"),
    (2, sort_values, torch.int32, "uniform", (200_000,), {}, "numpy"),
    (4, sort_values, torch.int32, "uniform", (200_000,), {}, "torch"),
    (2, unique, torch.float32, "normal", (100_000,), {"return_inverse": True}, "numpy"),
    (1, unique, torch.int64, "uniform", (100_000,), {}, "numpy"),
    (2, unique, torch.int64, "uniform", (100_000,), {"return_inverse": True}, "torch"),
    (2, unique, torch.int64, "narrow", (100_000,), {"return_inverse": True}, "numpy"),
    (2, unique, torch.int64, "narrow", (30_000, 3), {"dim": 0}, "numpy"),
    (2, unique_consecutive, torch.int64, "few", (100_000,), {}, "torch"),
]


@pytest.mark.parametrize("choice", CHOICES, ids=lambda c: f"{c[0]}-{c[1].__name__}-{c[2:6]}")
def test_auto_takes_numpy_only_where_it_wins(monkeypatch, served, choice):
    threads, function, dtype, kind, shape, options, expected = choice
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(cpu, "has_vector_sort", lambda: True)
    monkeypatch.setattr(cpu, "_torch_has_radix_sort", lambda: True)
    keys = make_keys(kind, shape, dtype)
    with fastsort.use_backend("auto"):
        assert fastsort.explain(function, keys, **options).backend == expected
        function(keys, **options)
    assert set(served) == {expected}


def test_without_vectorised_sorts_auto_stays_on_torch(monkeypatch):
    monkeypatch.setattr(cpu, "has_vector_sort", lambda: False)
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
    assert cpu.has_vector_sort.__wrapped__() is expected


def test_threads_follow_torch(monkeypatch):
    for threads, expected in ((1, 1), (3, 3), (128, cpu.MOST_THREADS)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        assert cpu.threads_for(10**7) == expected
        assert cpu.threads_for(1000) == 1
