"""Bad arguments raise torch's type of error, with a message that names the argument."""

import pytest
import torch

import fastsort

X = torch.tensor([3.0, 1.0, 2.0])
OFFSETS = torch.tensor([0, 3])

SHARED_WITH_TORCH = [
    ("sort", (X, 1), {}, "dim"),
    ("sort", (X, -2), {}, "dim"),
    ("sort", (X[0], 1), {}, "dim"),
    ("sort", (X, 0.0), {}, "dim"),
    ("sort", (X, True), {}, "dim"),
    ("sort", (X, 0, 1), {}, "descending"),
    ("sort", (X,), {"stable": 1}, "stable"),
    ("sort", (X,), {"dim": 0, "axis": 0}, "axis"),
    ("sort", (X,), {"order": 0}, "order"),
    ("sort", ([3, 1],), {}, "input"),
    ("sort", (X.cfloat(),), {}, "input"),
    ("sort", (X.to(torch.float8_e5m2),), {}, "input"),
    ("sort", (X.to_sparse(),), {}, "input"),
    ("argsort", (X, 2), {}, "dim"),
    ("argsort", (X,), {"stable": True, "out": X.clone()}, "out"),
    ("msort", (X,), {"out": X.long()}, "out"),
    ("unique", (X.cfloat(),), {}, "input"),
    ("unique", (X,), {"dim": 1}, "dim"),
    ("unique", (X[0],), {"dim": 0}, "dim"),
    ("unique", (torch.ones(0, 3),), {"dim": 1}, "dim"),
    ("unique", (torch.ones(0, 0),), {"dim": 0}, "dim"),
    ("unique", (X,), {"sorted": 1}, "sorted"),
    ("unique", (X,), {"return_inverse": 1}, "return_inverse"),
    ("unique_consecutive", (X,), {"return_counts": None}, "return_counts"),
    ("unique_consecutive", (X,), {"dim": -2}, "dim"),
]

OUR_OWN = [
    ("sort", (X, None), {}, TypeError, "dim"),
    ("sort", (X,), {"index_dtype": torch.int16}, ValueError, "index_dtype"),
    ("sort", (X[:1].expand(2**31 + 1),), {"index_dtype": torch.int32}, ValueError, "index_dtype"),
    ("sort_by_key", (X[None], X), {}, ValueError, "keys must be 1-D"),
    ("sort_by_key", (X, X, X[:2]), {}, ValueError, r"values\[1\]"),
    ("sort_by_key", (X, X[0]), {}, ValueError, r"values\[0\]"),
    ("sort_by_key", (X, [1, 2, 3]), {}, TypeError, r"values\[0\]"),
    ("sort_by_key", (X, X.to("meta")), {}, RuntimeError, r"values\[0\] is on meta"),
    ("segmented_sort", (X[None], OFFSETS), {}, ValueError, "input must be 1-D"),
    ("segmented_sort", (X, OFFSETS[None]), {}, ValueError, "offsets must be 1-D"),
    ("segmented_sort", (X, OFFSETS.float()), {}, TypeError, "offsets"),
    ("segmented_sort", (X, [0, 3]), {}, TypeError, "offsets"),
    ("segmented_sort", (X, OFFSETS.to("meta")), {}, RuntimeError, "offsets is on meta"),
    ("lexsort", ([],), {}, ValueError, "at least one key"),
    ("lexsort", (torch.ones(0, 3),), {}, ValueError, "at least one key"),
    ("lexsort", (X,), {}, ValueError, "2-D"),
    ("lexsort", (3,), {}, TypeError, "keys"),
    ("lexsort", ([X, X[:2]],), {}, ValueError, "equal lengths"),
    ("lexsort", ([X, X[None]],), {}, ValueError, r"keys\[1\] must be 1-D"),
    ("lexsort", ([X, X.cfloat()],), {}, NotImplementedError, r"keys\[1\]"),
    ("lexsort", ([X, X], [True]), {}, ValueError, "descending"),
    ("lexsort", ([X, X], [1, 0]), {}, TypeError, "descending"),
    ("unique", (X,), {"size": -1}, ValueError, "size"),
    ("unique", (X,), {"size": 2.0}, TypeError, "size"),
    ("unique", (X,), {"size": 2, "fill_value": "0"}, TypeError, "fill_value"),
    ("unique", (X.int(),), {"size": 2, "fill_value": 0.5}, ValueError, "fill_value"),
    ("unique", (X.int(),), {"size": 2, "fill_value": float("nan")}, ValueError, "fill_value"),
    ("unique", (X.half(),), {"size": 2, "fill_value": 1e10}, RuntimeError, "fill_value"),
    ("unique", (X.bfloat16(),), {"size": 2, "fill_value": -1e39}, RuntimeError, "fill_value"),
    ("unique", (X.double(),), {"size": 2, "fill_value": 10**400}, RuntimeError, "fill_value"),
    ("unique", (X.char(),), {"size": 2, "fill_value": 128}, ValueError, "fill_value"),
    ("unique", (X.bool(),), {"size": 2, "fill_value": 2}, ValueError, "fill_value"),
]


@pytest.mark.parametrize(("name", "args", "kwargs", "named"), SHARED_WITH_TORCH)
def test_what_torch_refuses(name, args, kwargs, named):
    with pytest.raises((TypeError, IndexError, RuntimeError)) as in_torch:
        getattr(torch, name)(*args, **kwargs)
    with pytest.raises(in_torch.type, match=named):
        getattr(fastsort, name)(*args, **kwargs)


@pytest.mark.parametrize(("name", "args", "kwargs", "error", "message"), OUR_OWN)
def test_what_torch_lacks(name, args, kwargs, error, message):
    function = getattr(fastsort, name)
    with pytest.raises(error, match=message):
        function(*args, **kwargs)
    with pytest.raises(error, match=message):
        fastsort.explain(function, *args, **kwargs)


def test_int32_indices_reach_the_last_of_2_to_the_31_keys():
    keys = torch.empty(2**31, device="meta")
    assert fastsort.argsort(keys, index_dtype=torch.int32).dtype == torch.int32


def test_running_out_of_memory_raises(device):
    with pytest.raises(RuntimeError, match="memory"):
        fastsort.sort(torch.ones(1, device=device).expand(2**58))
