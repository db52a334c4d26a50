"""The Python side of a call, and of `import fastsort`. It needs no GPU.

Calls go through the CUDA backend, on CPU tensors, to the extension's queue that lists launches and
makes none. So only the driver's time is left out. Needs a development build.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from types import ModuleType

import torch

import fastsort
from fastsort import _cuda, _emulator, dispatch
from fastsort.backends.cuda import hosts
from fastsort.backends.cuda.plan.tuning import Card

IMPORT = """
import time, torch
start = time.thread_time()
import fastsort
print(time.thread_time() - start)
"""


def serve_the_cpu_as_a_gpu():
    """Make `auto` give CPU tensors to a CUDA backend that launches nothing."""
    backend, card = hosts.CudaBackend(), Card(*_emulator.probe_device(0))
    backend.card = lambda device: card
    backend.kernels = ModuleType("idle kernels")
    vars(backend.kernels).update(vars(_cuda))
    backend.kernels.Queue = lambda device, stream: _cuda.Queue.rehearsal()
    torch._C._cuda_getDevice = lambda: None
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    hosts.allocate_on_gpu = hosts.allocate_on_cpu
    dispatch._first_able = lambda device: (backend, [])
    torch.Tensor.is_cpu = torch.Tensor.is_cuda  # False, for the cost of asking.
    return backend


def microseconds(call, backend):
    # A new launcher for each run keeps its list of launches short.
    return (
        min(
            timeit.repeat(
                call, backend._launcher.cache_clear, timer=time.thread_time, number=1000, repeat=40
            )
        )
        * 1000
    )


def import_milliseconds():
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", IMPORT]
        return 1000 * min(float(subprocess.check_output(command, env=environment)) for _ in "123")


def main():
    keys, rows = torch.randn(100), torch.randn(10, 10)
    offsets = torch.tensor([0, 30, 100])
    trained = keys.clone().requires_grad_()
    out = torch.empty(100), torch.empty(100, dtype=torch.int64)
    calls = {
        "sort": lambda: fastsort.sort(keys),
        "sort, rows, descending": lambda: fastsort.sort(rows, dim=1, descending=True),
        "argsort": lambda: fastsort.argsort(keys),
        "sort_values": lambda: fastsort.sort_values(keys),
        "sort, out=": lambda: fastsort.sort(keys, out=out),
        "sort, requires_grad": lambda: fastsort.sort(trained),
        "sort_by_key": lambda: fastsort.sort_by_key(keys, out[1]),
        "segmented_sort": lambda: fastsort.segmented_sort(keys, offsets),
        "lexsort, two keys": lambda: fastsort.lexsort(out),
        "unique, size=": lambda: fastsort.unique(keys, size=100),
        "unique_consecutive, size=": lambda: fastsort.unique_consecutive(keys, size=100),
    }
    backend = serve_the_cpu_as_a_gpu()

    def report(name, call):
        print(f"{name:<28}{microseconds(call, backend):6.1f} us")

    for name, call in calls.items():
        report(name, call)
    with fastsort.patch("cpu"):
        report("patched torch.sort", lambda: torch.sort(keys))
    report("one torch.empty_like", lambda: torch.empty_like(keys))
    print(f"{'import fastsort':<28}{import_milliseconds():6.1f} ms")


if __name__ == "__main__":
    main()
