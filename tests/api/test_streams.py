"""Calls keep their decisions on the device, follow the current stream, and replay in a graph."""

import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

import fastsort
from fastsort.backends import torch as torch_backend
from fastsort.ops import operator
from fastsort.ops.sort import Sort
from support import assert_same, make_keys

LENGTH = 6000


def offsets_of_600_segments(x):
    return torch.arange(601, device=x.device) ** 2 * LENGTH // 600**2


def fixed_size(function, x, dim):
    return function(x, return_inverse=True, return_counts=True, dim=dim, return_index=True, size=99)


NEVER_WAIT = {
    "sort": lambda x: fastsort.sort(x, descending=True),
    "sort columns": lambda x: fastsort.sort(x.view(-1, 3), 0),
    "sort_by_key": lambda x: fastsort.sort_by_key(x, x.long(), x.expand(2, -1).t()),
    "600 segments": lambda x: fastsort.segmented_sort(x, offsets_of_600_segments(x)),
    "lexsort": lambda x: fastsort.lexsort([x, x.long() % 3, x > 0], [True, False, True]),
    "lexsort of many keys": lambda x: fastsort.lexsort(x.view(200, -1), [True, False] * 100),
    "topk": lambda x: fastsort.topk(x, 5),
    "topk of columns": lambda x: fastsort.topk(x.view(-1, 3), 900, 0, largest=False),
    "kthvalue": lambda x: fastsort.kthvalue(x, 77),
    "kthvalue of many rows": lambda x: fastsort.kthvalue(x.expand(128, -1), 77),
    "median": lambda x: fastsort.median(x),
    "nanmedian": lambda x: fastsort.nanmedian(x.view(3, -1), 1),
    "quantile": lambda x: fastsort.quantile(x, 0.3, interpolation="nearest"),
    "nanquantile": lambda x: fastsort.nanquantile(x, x.new_ones(2), interpolation="lower"),
    "group_by": lambda x: fastsort.group_by((x > 0).long() + (x > 9), 5),
    "unique": lambda x: fixed_size(fastsort.unique, x, None),
    "unique integers": lambda x: fixed_size(fastsort.unique, x.long(), None),
    "unique rows": lambda x: fixed_size(fastsort.unique, x.view(-1, 2), 0),
    "unique wide rows": lambda x: fixed_size(fastsort.unique, x.view(-1, 40), 0),
    "unique few rows": lambda x: fixed_size(fastsort.unique, x.view(6, -1), 0),
    "consecutive": lambda x: fixed_size(fastsort.unique_consecutive, x.sign(), None),
    "consecutive rows": lambda x: fixed_size(fastsort.unique_consecutive, x.view(-1, 2).sign(), 0),
}


def on_the_cpu(call, keys):
    with fastsort.use_backend("torch"):
        return tree_leaves(call(keys.cpu()))


@pytest.fixture(params=["cuda", "triton", "torch"], ids=lambda name: f"{name}-cuda")
def gpu_backend(request):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    with fastsort.use_backend(request.param):
        yield request.param


@pytest.mark.parametrize("name", NEVER_WAIT)
def test_the_compositions_never_read_a_result(monkeypatch, name):
    # A meta tensor takes a GPU's routes, and has no numbers to read: any wait raises.
    keys = make_keys("narrow", LENGTH, torch.float32)
    expected = on_the_cpu(NEVER_WAIT[name], keys)
    monkeypatch.setattr(operator, "is_plain", lambda tensors: True)
    actual = tree_leaves(NEVER_WAIT[name](keys.to("meta")))
    assert [(t.shape, t.dtype) for t in actual] == [(t.shape, t.dtype) for t in expected]


@pytest.mark.parametrize("name", NEVER_WAIT)
def test_the_torch_backends_route_for_a_gpu_gives_the_same_bits(monkeypatch, name):
    keys = make_keys("special", LENGTH, torch.float32)
    expected = on_the_cpu(NEVER_WAIT[name], keys)
    monkeypatch.setattr(torch_backend, "torch_sorts_exactly", lambda keys: False)
    assert_same(on_the_cpu(NEVER_WAIT[name], keys), expected)


def test_the_torch_backend_refuses_a_row_that_torch_cannot_sort():
    keys = torch.empty(2**31, device="meta")
    with pytest.raises(RuntimeError, match="cuda backend"):
        operator.serve(Sort(keys, 0, False, torch.int64, values=False))


@pytest.mark.parametrize("name", NEVER_WAIT)
def test_a_captured_call_replays_on_new_data(gpu_backend, served, name):
    call = NEVER_WAIT[name]
    keys = make_keys("narrow", LENGTH, torch.float32).cuda()
    call(keys)
    assert set(served) == {gpu_backend}
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = tree_leaves(call(keys))
    for seed in (1, 2):
        keys.copy_(make_keys("narrow", LENGTH, torch.float32, seed) / seed)
        graph.replay()
        assert_same(outputs, on_the_cpu(call, keys))


@pytest.mark.parametrize("name", NEVER_WAIT)
def test_work_runs_on_the_current_stream(gpu_backend, name):
    call = NEVER_WAIT[name]
    fresh = make_keys("narrow", LENGTH, torch.float32).cuda()
    keys = torch.zeros_like(fresh)
    call(keys)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        outputs = tree_leaves(call(keys.copy_(fresh)))
        assert_same(outputs, on_the_cpu(call, fresh))


@pytest.mark.parametrize("function", [fastsort.unique, fastsort.unique_consecutive])
@pytest.mark.parametrize("gpu_backend", ["cuda", "triton"], indirect=True, ids="{}-cuda".format)
@pytest.mark.parametrize(("width", "most"), [(None, 1), (3, 2), (40, 6)])
def test_unique_waits_once_or_a_few_times(gpu_backend, function, width, most):
    keys = make_keys("narrow", LENGTH, torch.int32).cuda()
    keys, dim = (keys, None) if width is None else (keys.view(-1, width), 0)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(keys, return_inverse=True, return_counts=True, dim=dim)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("synchronizing" in str(each.message) for each in caught) <= most
