"""Temporaries stay in proportion to the input."""

import itertools
import tracemalloc

import pytest
import torch

import fastsort
from fastsort import dispatch
from support import assert_same, make_keys, name_of, reference_lexsort, reference_unique


def peak_bytes(call, with_arrays=True):
    """The result, and the most that torch held at once for it plus the most that NumPy did."""
    if with_arrays:
        tracemalloc.start()
    try:
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            result = call()
            arrays = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    events = [each for each in profile.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return result, arrays + max(itertools.accumulate(event.nbytes() for event in events))


@pytest.mark.parametrize("name", ["unique", "lexsort"])
def test_rows_of_bytes_take_under_five_times_their_memory(backend, monkeypatch, name):
    monkeypatch.setattr("fastsort.backends.compose.plan._LEAST_PACKED_KEYS", 1)
    rows = make_keys("uniform", (100_000 // backend.thinning, 16), torch.uint8).to(backend.device)
    rows[::3, :9] = rows[::5, 7:] = 0
    if name == "unique":
        call, expected = lambda: fastsort.unique(rows, dim=0), reference_unique(rows, 0)[0]
    else:
        call, expected = lambda: fastsort.lexsort(rows.t()), reference_lexsort(rows.t())
    result, peak = peak_bytes(call, backend.name == "numpy")
    assert_same(result, expected)
    assert rows.nbytes < peak < 5 * rows.nbytes


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool, torch.int16, torch.int64], ids=name_of)
def test_a_large_sort_of_values_makes_no_index(served, monkeypatch, dtype):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)  # torch's best case.
    keys = make_keys("narrow", 1 << 20, dtype)
    values, peak = peak_bytes(lambda: fastsort.sort_values(keys))
    assert set(served) == {"numpy"}
    assert peak < keys.nbytes * 2 + 7 * len(keys)
    assert_same(values, keys.sort().values)
    assert dispatch.load("triton").thresholds.sort(keys, 0, False, False)
