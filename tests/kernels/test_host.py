"""How the CUDA backend picks its device and stream, and what it says when it cannot start."""

import contextlib
import threading
from unittest import mock

import pytest
import torch

import fastsort
from emulator.harness import load
from fastsort import dispatch, memory
from fastsort.backends.cuda.hosts import CudaBackend
from fastsort.backends.cuda.plan import table
from fastsort.torch_internals import allocate_on_gpu

SECOND = torch.device("cuda", 1)
CARD = ("a card", 90, 132, 227 << 10, 228 << 10, 50 << 20)


@pytest.fixture
def current(monkeypatch):
    """Stands in for torch's current device. The last item is the one in force."""
    devices = [0]

    @contextlib.contextmanager
    def device(wanted):
        devices.append(wanted if isinstance(wanted, int) else wanted.index)
        yield
        devices.pop()

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: devices[-1])
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: devices[-1], raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda i: 700 + i, raising=False)
    return devices


def test_work_runs_on_the_inputs_device_and_its_current_stream(current, monkeypatch):
    backend, probed = CudaBackend(), []

    class Kernels:
        class Queue(tuple):
            def __new__(cls, *stream):
                return super().__new__(cls, stream)

        probe_device = staticmethod(lambda index: probed.append(index) or CARD)

    backend.kernels = Kernels

    def surroundings(launcher):
        return current[-1], launcher.queue, launcher.allocate

    for _ in range(2):
        assert backend.run(SECOND, surroundings) == (1, (1, 701), allocate_on_gpu)
    assert (current, probed) == ([0], [1])

    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 5)
    with memory.allocating_with(print):
        assert backend.run(SECOND, surroundings) == (1, (1, 5), print)
    with table.override(network_length=64):
        assert backend.run(SECOND, lambda launcher: launcher.target.tuning.network_length) == 64


def test_a_missing_extension_is_named(current):
    backend = CudaBackend()
    backend.extension = "fastsort._absent"
    assert "without FASTSORT_NO_CUDA" in backend.refusal(SECOND)


def test_a_device_that_cannot_start_is_refused_with_the_drivers_reason(current):
    backend = CudaBackend()
    backend.kernels = load("_cuda")
    refusal = backend.refusal(torch.device("cuda", 99))
    assert " device: " in refusal
    assert "update the driver" in refusal


def test_a_full_card_fails_one_call_and_is_not_remembered(current, monkeypatch):
    backend, device = CudaBackend(), torch.device("cuda", 77)
    backend.kernels = load("_emulator")
    answers = [RuntimeError("fastsort: loading the kernels: out of memory"), CARD]
    monkeypatch.setattr(backend.kernels, "probe_device", mock.Mock(side_effect=answers))
    monkeypatch.setattr(dispatch, "load", lambda name: backend)
    with pytest.raises(RuntimeError, match=r"out of memory$"):
        dispatch._preferred(device)
    assert dispatch._preferred(device) is backend


def test_python_threads_run_during_a_launch():
    load("_emulator")
    keys, out = torch.randn(1000, 200), torch.full((1000, 200), -1)
    written = out.numpy()[:, 0]

    def sort():
        with fastsort.use_backend("emulator"):
            fastsort.argsort(keys, out=out)

    # One launch writes all the rows, so a part of them shows only while it runs.
    thread, seen = threading.Thread(target=sort), set()
    thread.start()
    while thread.is_alive():
        seen.add(int((written >= 0).sum()))
    assert seen - {0, len(written)}
