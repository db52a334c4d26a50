"""The Python side of a call, and of `import fastsort`. It needs no GPU.

Calls go through the CUDA backend's planning and allocation, on CPU tensors, to a queue that
launches nothing. So the driver's launch time is left out. Needs a development build.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit

import torch

import fastsort
from fastsort import dispatch
from fastsort.backends.cuda.launcher import Launcher

IMPORT = """
import time, torch
start = time.thread_time()
import fastsort
print(time.thread_time() - start)
"""


class IdleQueue:
    def sort(self, *arguments):
        pass


def stop_launching(backend):
    device = torch.device("cpu")
    card, queue = backend.card(device), IdleQueue()
    backend.card = lambda device: card
    backend.run = lambda device, work, *args: work(
        Launcher(backend.target(device), queue, device), *args
    )


def microseconds(call):
    return min(timeit.repeat(call, timer=time.thread_time, number=1000, repeat=40)) * 1000


def import_milliseconds():
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", IMPORT]
        return 1000 * min(float(subprocess.check_output(command, env=environment)) for _ in "123")


def main():
    keys = torch.randn(100)
    trained = keys.clone().requires_grad_()
    out = torch.empty(100), torch.empty(100, dtype=torch.int64)
    calls = {
        "sort": lambda: fastsort.sort(keys),
        "argsort": lambda: fastsort.argsort(keys),
        "sort_values": lambda: fastsort.sort_values(keys),
        "sort, out=": lambda: fastsort.sort(keys, out=out),
        "sort, requires_grad": lambda: fastsort.sort(trained),
    }
    with fastsort.use_backend("emulator"):
        stop_launching(dispatch.choose("sort", keys, 0))
        for name, call in calls.items():
            print(f"{name:<22}{microseconds(call):6.1f} us")
        with fastsort.patch("cpu"):
            print(f"{'patched torch.sort':<22}{microseconds(lambda: torch.sort(keys)):6.1f} us")
    print(f"{'one torch.empty_like':<22}{microseconds(lambda: torch.empty_like(keys)):6.1f} us")
    print(f"{'import fastsort':<22}{import_milliseconds():6.1f} ms")


if __name__ == "__main__":
    main()
