"""The code that only a GPU reaches: against stand-ins anywhere, and for real where there is one."""

import ctypes
import json
import re
import shutil
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from bench.doubles import CPU, METHOD, host_cub, script
from fastsort.bench import breakdown, custom, nvcc
from fastsort.bench.contenders import cub_library
from fastsort.bench.contenders.cub import Cub, algorithms
from fastsort.bench.contenders.cub_library import Unit
from fastsort.bench.contenders.fastsort import Fastsort
from fastsort.bench.contenders.torch import Torch
from fastsort.bench.measure import measure
from fastsort.bench.suite import Session
from fastsort.bench.timing import Method, device_clock
from fastsort.bench.worker import Worker
from fastsort.bench.workloads import SELECTIONS, SUITE, Job, select

CUB_SOURCE = Path(__file__).parents[2] / "benchmarks" / "cub"
CUBS = (Cub(CUB_SOURCE, told_range=False), Cub(CUB_SOURCE, told_range=True))
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


class PretendGpu(Method):
    on_gpu = True


@pytest.fixture
def cub_on_the_host(monkeypatch):
    loaded = set()

    def load(folder, unit, device):
        loaded.add(unit.algorithm)
        return host_cub(folder, unit, device)

    monkeypatch.setattr(cub_library, "load", load)
    monkeypatch.setattr(cub_library, "current_stream", lambda device: 0)
    return loaded


@pytest.fixture
def pretend_gpu(monkeypatch):
    """torch.cuda's part, with graphs that record nothing; tensors stay on the CPU."""
    statistics = {"requested_bytes.all.current": 500, "requested_bytes.all.peak": 500 + 1200 + 77}
    for name, stand_in in {
        "synchronize": lambda: None,
        "empty_cache": lambda: None,
        "reset_peak_memory_stats": lambda: None,
        "memory_stats": lambda: statistics,
        "mem_get_info": lambda device: (1 << 20, 1 << 20),
        "get_device_properties": lambda device: SimpleNamespace(L2_cache_size=50 << 20),
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: None),
        "graph": lambda graph: nullcontext(),
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return Session(PretendGpu(**asdict(METHOD)), Worker())


@pytest.mark.parametrize("workload", SUITE, ids=lambda workload: workload.name)
def test_cub_recipes_are_right_and_use_what_was_built_ahead(workload, cub_on_the_host):
    workload = workload.at_most(20_000)
    row = measure(lambda step: None, replace(METHOD, samples=1), workload, CUBS, ())
    narrow = ("mask", "experts", "edges", "splats", "multikey", "labels", "voxels")
    if workload.name == "wide" or workload.job.function in SELECTIONS:
        assert (row.notes, row.timings) == ({"CUB": "has no recipe for this call"}, {})
    else:
        assert row.notes == {}
        assert list(row.timings) == ["CUB", "CUB+end_bit"][: 1 + (workload.name in narrow)]
    assert cub_on_the_host == set(algorithms(workload.job, workload.shape))


def test_what_nvcc_refused_is_named_and_not_tried_again(monkeypatch, cub_on_the_host):
    def refuse(*_):
        raise nvcc.CompileError("nvcc failed: unsupported architecture")

    monkeypatch.setattr(nvcc, "architecture", lambda device: "sm_90")
    monkeypatch.setattr(cub_library, "build", refuse)
    cub, workloads = Cub(CUB_SOURCE, told_range=False), select(["tiny-100"])
    cub.build(CPU, workloads)
    row = measure(lambda step: None, METHOD, workloads[0], [cub], ())
    assert row.notes == {"CUB": "nvcc failed: unsupported architecture"}
    assert not cub_on_the_host


def test_small_calls_get_replays_and_peak_memory(pretend_gpu, cub_on_the_host):
    contenders = [Fastsort("fastsort", "numpy"), Torch(), CUBS[0]]
    row = pretend_gpu.measure(*select(["tiny-100"]), contenders)
    assert row.replays.keys() == {"fastsort", "torch", "CUB"}
    assert row.replays["torch"].median == pytest.approx(0.05 / 3)
    assert row.timings["torch"].peak_bytes == 77
    assert row.timings["CUB"].peak_bytes == 77 + 1000 + 2 * 400
    unique = custom.generated(Job("unique"), torch.int32, (100,), None)
    assert pretend_gpu.measure(unique, contenders).replays == {}


def test_a_failed_capture_keeps_the_eager_time(pretend_gpu, monkeypatch):
    captures = []

    def capture(graph):
        captures.append(graph)
        if len(captures) == 1:
            raise RuntimeError("operation not permitted when stream is capturing")
        return nullcontext()

    monkeypatch.setattr(torch.cuda, "graph", capture)
    row = pretend_gpu.measure(*select(["tiny-100"]), [Fastsort("fastsort", "numpy"), Torch()])
    assert list(row.failures) == ["fastsort in a graph"]
    assert (list(row.timings), list(row.replays)) == (["fastsort", "torch"], ["torch"])


def test_the_device_clock_reads_events_around_the_work(monkeypatch):
    log = []
    event = SimpleNamespace(
        record=lambda stream: log.append("record"),
        synchronize=lambda: log.append("wait"),
        elapsed_time=lambda end: 2.5,
    )
    monkeypatch.setattr(torch.cuda, "Event", lambda enable_timing: event)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: log.append("drain"))
    assert device_clock(lambda: log.append("work")) == 0.0025
    assert log == ["drain", "record", "work", "record", "wait"]


def test_breakdown_sums_kernels_and_leaves_out_the_host():
    def event(name, device, start, microseconds):
        span = SimpleNamespace(start=start, elapsed_us=lambda: microseconds)
        return SimpleNamespace(name=name, device_type=SimpleNamespace(name=device), time_range=span)

    events = [event("sweep", "CUDA", 9, 100)] * 20 + [event("histogram", "CUDA", 1, 30)] * 5
    events += [event("aten::sort", "CPU", 0, 999), event("calls", "CUDA", 0, 999)]
    assert breakdown.parts(events, on_gpu=True) == [("histogram", 1, 30e-6), ("sweep", 4, 400e-6)]


@pytest.mark.parametrize(
    ("kernel", "short"),
    [
        ("void cub::detail::radix_sort::Onesweep<cub::policy<int>, 4>(int*)", "cub::Onesweep"),
        ("void at::native::(anonymous namespace)::fill_kernel(long*, int)", "at::fill_kernel"),
        ("void at::native::each<4, at::FillFunctor<long>>(int)", "at::each (FillFunctor)"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
    ],
)
def test_kernel_names_are_shortened(kernel, short):
    assert breakdown.short_name(kernel) == short


def test_both_sides_lay_out_the_arguments_alike():
    struct = re.search(r"struct Arguments \{(.*?)\};", (CUB_SOURCE / "peer.cu").read_text(), re.S)
    declared = re.findall(r"(\w+);", struct[1])
    assert declared == [name for name, _ in cub_library.Arguments._fields_]


@needs_nvcc
def test_the_cub_peer_compiles_loads_and_reports_errors():
    path = cub_library.build(CUB_SOURCE, Unit("radix_sort_pairs", torch.bfloat16, True), "sm_90")
    error = cub_library.open_library(path)(cub_library.Arguments(device=9999))
    assert isinstance(error, bytes)
    assert ctypes.CDLL(str(path)).arguments_bytes() == ctypes.sizeof(cub_library.Arguments)


@needs_nvcc
def test_an_opaque_payload_costs_registers():
    opaque_payload = script("opaque_payload.py")
    opaque, typed = (
        opaque_payload.compiled_facts("sm_90", name) for name in ("Opaque", "uint64_t")
    )
    assert int(opaque["registers"]) > int(typed["registers"]) > 0
    assert int(opaque["byte shuffles"]) > int(typed["byte shuffles"])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_benchmark_and_a_breakdown_run_on_a_gpu(bench, tmp_path):
    path = tmp_path / "gpu.json"
    peers = ("--without", "cub", "cupy", "triton")
    assert bench("--only", "medium-1e5", *peers, "--json", path)[0] == 0
    (row,) = json.loads(path.read_text())["rows"]  # `make gpu-check` runs without pydantic.
    assert row["timings"].keys() == row["replays"].keys() == {"fastsort", "torch"}
    assert row["timings"]["torch"]["peak_bytes"] > 0
    status, output, _ = bench("breakdown", "medium-1e5")
    assert status == 0
    assert "in kernels" in output
