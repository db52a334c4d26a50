"""The `target` fixture: these tests run on a GPU, and are rehearsed small on the emulator."""

import contextlib
import re
from typing import NamedTuple

import pytest
import torch

import fastsort
from emulator.harness import load
from fastsort import dispatch

GPU = torch.device("cuda", 0)


class Target(NamedTuple):
    name: str
    device: torch.device

    def __str__(self):
        return f"{self.name}-{self.device.type}"

    @property
    def is_gpu(self):
        return self.device == GPU

    def place(self, tensors):
        return [tensor.to(self.device, copy=True) for tensor in tensors]

    def side_stream(self):
        return torch.cuda.stream(torch.cuda.Stream()) if self.is_gpu else contextlib.nullcontext()

    def keep_stream_busy(self):
        """For some tens of milliseconds, so that work on a wrong stream would overtake."""
        if self.is_gpu:
            torch.cuda._sleep(50_000_000)

    @contextlib.contextmanager
    def forbid_host_sync(self):
        with contextlib.ExitStack() as restore:
            if self.is_gpu:
                restore.callback(torch.cuda.set_sync_debug_mode, "default")
                torch.cuda.set_sync_debug_mode("error")
            yield

    def kernels_launched(self, function):
        """By the driver's account, or the emulator's."""
        if not self.is_gpu:
            emulator = load("_emulator")
            emulator.reset_counters()
            function()
            return [launch["name"] for launch in emulator.read_counters()]
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            function()
            torch.cuda.synchronize()
        symbols = (re.search(r"fastsort::.*?(\w+)_kernel", each.name) for each in profile.events())
        return [symbol[1] for symbol in symbols if symbol]

    def capture(self, function):
        """A function that replays `function` and returns its outputs."""
        if not self.is_gpu:
            return function
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = function()

        def replay():
            graph.replay()
            return outputs

        return replay


def activate(target, served):
    if target.is_gpu and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if refusal := dispatch.refusal(target.name, target.device):
        # On a GPU a skip would pass a check that has checked nothing.
        (pytest.fail if target.is_gpu else pytest.skip)(f"backend {target}: {refusal}")
    with fastsort.use_backend(target.name):
        yield target
    assert set(served) <= {target.name}, f"the calls went to {dict(served)}"


OUR_KERNELS = (Target("cuda", GPU), Target("emulator", torch.device("cpu")))


@pytest.fixture(params=(*OUR_KERNELS, Target("triton", GPU)), ids=str)
def target(request, served):
    yield from activate(request.param, served)


@pytest.fixture(params=OUR_KERNELS, ids=str)
def cuda_target(request, served):
    """As `target`, for what only the CUDA kernels promise."""
    yield from activate(request.param, served)
