"""Settings for every test, and the `backend` fixture."""

import math
import os
import random
from collections import Counter
from typing import NamedTuple

import hypothesis
import pytest
import torch

# Triton reads this when it is first imported.
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

import fastsort
from fastsort import dispatch
from fastsort.backends.cpu import plan

hypothesis.settings.register_profile(
    "fastsort",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("fastsort")

GPU = torch.device("cuda", 0)
CPU = torch.device("cpu")
DEVICES = (CPU, GPU) if torch.cuda.is_available() else (CPU,)
PRIMITIVES = (
    *("sort", "sort_to_new", "sort_segments", "sort_by_key", "lexsort", "find_runs"),
    *("unique", "unique_rows", "consecutive_rows", "top", "select", "median", "group_by"),
)


class BackendUnderTest(NamedTuple):
    name: str
    device: torch.device

    def __str__(self):
        return f"{self.name}-{self.device.type}"

    @property
    def refusal(self):
        if self.device not in DEVICES:
            return "there is no GPU"
        return dispatch.refusal(self.name, self.device)

    @property
    def thinning(self):
        """Triton's interpreter is slow, so it takes one in this many of a test's cases."""
        return 8 if self == ("triton", CPU) else 1

    def sample(self, cases, seed=None, extra=1):
        """All of `cases`, or in Triton's interpreter a sample of them, `extra` times thinner."""
        cases = list(cases)
        if self.thinning == 1:
            return cases
        count = min(len(cases), math.ceil(len(cases) / (self.thinning * extra)))
        return random.Random(repr(seed)).sample(cases, count)


BACKENDS = (
    BackendUnderTest("cuda", GPU),
    BackendUnderTest("emulator", CPU),
    BackendUnderTest("triton", DEVICES[-1]),
    BackendUnderTest("numpy", CPU),
    BackendUnderTest("torch", CPU),
    BackendUnderTest("torch", GPU),
)


@pytest.fixture(params=DEVICES, ids=lambda device: device.type)
def device(request):
    """Each kind of device that this machine has."""
    return request.param


@pytest.fixture
def served(monkeypatch):
    """Counts the calls that each backend, by name, is given."""
    counter = Counter()

    def counting(primitive):
        def counted(self, *args, **kwargs):
            if not self.rehearsal:
                counter[self.name] += 1
            return primitive(self, *args, **kwargs)

        return counted

    usable = {type(dispatch.load(each.name)) for each in BACKENDS if each.refusal is None}
    for kind, name, primitive in [(k, n, getattr(k, n)) for k in usable for n in PRIMITIVES]:
        monkeypatch.setattr(kind, name, counting(primitive))
    return counter


@pytest.fixture(params=[each for each in BACKENDS if each.device in DEVICES], ids=str)
def backend(request, served):
    """Each backend that this machine has, in force through `use_backend`: `.name`, `.device`.

    The test fails unless that backend ran, and no other did.
    """
    if request.param.refusal is not None:
        pytest.skip(f"backend {request.param}: {request.param.refusal}")
    with fastsort.use_backend(request.param.name):
        yield request.param
    assert set(served) == {request.param.name}, f"the calls went to {dict(served)}"


@pytest.fixture
def usual_cpu(monkeypatch):
    """`auto` chooses as on an x86 machine with AVX2, whatever this one lacks."""
    monkeypatch.setattr(plan, "has_vector_sort", lambda: True)
    monkeypatch.setattr(plan, "torch_has_radix_sort", lambda: True)


def pytest_terminal_summary(terminalreporter):
    for each in BACKENDS:
        state = "available" if each.refusal is None else f"skipped, as {each.refusal}"
        terminalreporter.write_line(f"backend {each}: {state}")
