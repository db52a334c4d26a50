"""The Triton backend on the best device, watched launch by launch."""

import pytest
import torch

from fastsort import dispatch
from fastsort.backends.triton.backend import TritonBackend
from fastsort.backends.triton.plan import Limits
from triton_backend.watch import watching


@pytest.fixture
def device():
    device = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    if refusal := dispatch.refusal("triton", device):
        pytest.skip(f"backend triton: {refusal}")
    return device


@pytest.fixture
def launches(device, monkeypatch):
    """Each launch, as it happens. In the interpreter, its memory accesses are checked too."""
    return watching(monkeypatch)


@pytest.fixture
def triton(launches):
    """Call it with fields of `Limits` for a backend. The test fails unless a kernel ran."""
    yield lambda **limits: TritonBackend(Limits(**limits))
    assert launches, "no Triton kernel ran"
