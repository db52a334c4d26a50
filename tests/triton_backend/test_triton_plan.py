"""Thresholds, the choice against torch, workspace, and refusals."""

import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fastsort
from fastsort.backends.base import RunRequest
from fastsort.backends.triton.backend import TRITON
from fastsort.explaining import rehearse
from fastsort.ops.operator import intercept
from fastsort.ops.sort import Sort
from support import name_of


def meta(shape, dtype):
    return torch.empty(shape, dtype=dtype, device="meta")


@pytest.mark.parametrize(
    ("operation", "keys", "dim", "expected"),
    [
        ("sort", meta(64_000_000, torch.bool), 0, True),
        ("sort", meta(262_144, torch.int64), 0, True),
        ("sort", meta((10**7, 2), torch.int64), 1, True),
        ("sort", meta((16_384, 1024), torch.float32), 1, True),
        ("sort", meta((1024, 16_384), torch.float32), 0, False),
        ("sort", meta((4096, 4096), torch.float32), 1, False),
        ("sort", meta((4096, 4097), torch.float32), 1, True),
        ("sort", meta((4096, 4097), torch.uint8), 1, False),
        ("sort", meta((64, 131_072), torch.int64), 1, True),
        ("sort", meta((8, 10**6), torch.int64), 1, False),
        ("sort", meta(10**8, torch.float32), 0, True),
        ("sort", meta(10**8, torch.int32), 0, False),
        ("sort", meta(10**6, torch.float32), 0, False),
        ("sort", meta(10**6, torch.int64), 0, False),
        ("sort", meta(393_216, torch.int64), 0, True),
        ("sort", meta(393_217, torch.int64), 0, False),
        ("sort", meta(262_144, torch.float64), 0, False),
        ("sort", meta(262_143, torch.int64), 0, False),
        ("sort", meta((2, 131_072), torch.int64), 1, False),
        ("sort", meta(10**8, torch.float64), 0, False),
        ("sort", meta((8192, 512), torch.uint8), 1, True),
        ("sort", meta((8192, 513), torch.uint8), 1, False),
        ("sort", meta((8191, 512), torch.uint8), 1, False),
        ("sort", meta((256, 16_385), torch.int16), 1, True),
        ("sort_values", meta(2**20, torch.int64), 0, True),
        ("sort_values", meta(2**20 - 1, torch.int64), 0, False),
        ("sort_values", meta((1024, 1024), torch.int32), 1, True),
        ("sort_values", meta((4096, 4096), torch.int32), 1, False),
        ("sort", meta(1000, torch.int64), 0, False),
        ("sort", meta((), torch.int64), 0, False),
        ("unique", meta(10**8, torch.float32), None, False),
        ("unique", meta((300_000, 4), torch.int32), 0, True),
        ("unique", meta((5_000_000, 4), torch.int32), 0, False),
        ("unique", meta((12, 80_000), torch.int64), 0, False),
        ("unique_consecutive", meta(10**8, torch.int64), None, False),
    ],
)
def test_auto_takes_triton_only_where_it_should_win(operation, keys, dim, expected):
    call = intercept(lambda: getattr(fastsort, operation)(keys, dim=dim))
    assert call.outruns_torch(TRITON.thresholds) is expected


@pytest.mark.parametrize(("dtype", "expected"), [(torch.float32, True), (torch.bool, False)])
def test_auto_takes_triton_for_an_inverse(dtype, expected):
    call = intercept(lambda: fastsort.unique(meta((10**4, 10**4), dtype), return_inverse=True))
    assert call.outruns_torch(TRITON.thresholds) is expected


@pytest.mark.parametrize(("length", "expected"), [(2**18, True), (10**7, False)])
def test_auto_takes_triton_for_a_lexsort_that_merges(length, expected):
    call = intercept(lambda: fastsort.lexsort(meta((2, length), torch.int32)))
    assert call.outruns_torch(TRITON.thresholds) is expected


class Operators(TorchDispatchMode):
    """The torch operators that run, and the bytes that they allocate."""

    def __init__(self):
        super().__init__()
        self.names, self.allocated = set(), 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Skipping it would import it, which takes seconds.

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **options or {})
        self.names.add(operator.overloadpacket.__name__)
        if operator.overloadpacket.__name__ in ("new_empty", "empty_like", "new_ones"):
            self.allocated += result.nbytes
        return result


@pytest.fixture
def grids(device, monkeypatch):
    """Launches do nothing but add their grid to this list, so meta tensors of any size work."""
    from triton import JITFunction
    from triton.runtime.interpreter import InterpretedFunction

    grids = []
    for kind in (JITFunction, InterpretedFunction):
        monkeypatch.setattr(
            kind, "__getitem__", lambda _, grid: lambda *_, **__: grids.append(grid)
        )
    return grids


@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "most_per_key"),
    [
        ((10**7,), 0, torch.float32, 9),
        ((10**9,), 0, torch.int64, 13),
        ((2**33,), 0, torch.int16, 12),
        ((10**8,), 0, torch.bool, 0.01),
        ((2**31, 3), 1, torch.int8, 0),
        ((10**5,), 0, torch.float32, 16),
        ((10**5, 128), 0, torch.float32, 25),
    ],
    ids=name_of,
)
def test_workspace_is_as_explained(grids, shape, dim, dtype, most_per_key):
    keys, values, indices = meta(shape, dtype), meta(shape, dtype), meta(shape, torch.int64)
    with Operators() as operators:
        TRITON.sort(keys, dim, False, values, indices)
    explained = rehearse(TRITON, Sort(keys, dim, False, torch.int64)).workspace_bytes
    assert explained == operators.allocated
    assert operators.allocated <= most_per_key * keys.numel()
    assert all(len(grid) == 1 and 0 < grid[0] < 2**31 for grid in grids)


def test_nothing_waits_for_the_device_or_borrows_torchs_sort(grids):
    # A meta tensor raises if the host reads it.
    backend, keys = TRITON, meta(10**7, torch.float32)
    with Operators() as operators:
        backend.sort_segments(keys, meta(600, torch.int32), True)
        backend.unique(keys, RunRequest(True, True, True, size=9))
        backend.lexsort((keys, keys, keys), (False,) * 3)
    assert grids
    assert not [name for name in operators.names if "sort" in name or "unique" in name]


def test_refuses_without_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert "install the triton" in TRITON.refusal(torch.device("cuda", 0))


def test_refuses_an_old_triton(device, monkeypatch):
    monkeypatch.setattr("triton.__version__", "3.1.0")
    assert "Triton 3.1.0 is too old" in TRITON.refusal(device)


def test_refuses_other_devices(device, monkeypatch):
    assert "no kernels for mps" in TRITON.refusal(torch.device("mps"))
    monkeypatch.setattr("fastsort.backends.triton.kernels.launch.INTERPRETED", False)
    assert "TRITON_INTERPRET=1" in TRITON.refusal(torch.device("cpu"))


def test_refuses_where_a_launch_fails(device, monkeypatch):
    def fail():
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr("fastsort.backends.triton.kernels.launch.probe", fail)
    assert "Failed to find C compiler" in TRITON.refusal(device)


def test_a_full_card_is_no_reason_to_refuse(device, monkeypatch):
    def fail():
        raise RuntimeError("Triton Error [CUDA]: out of memory")

    monkeypatch.setattr("fastsort.backends.triton.kernels.launch.probe", fail)
    with pytest.raises(RuntimeError, match="out of memory"):
        TRITON.refusal(device)
