"""Compile the kernels with no GPU, by running the backend on meta tensors. Prints JSON.

Run it with TRITON_INTERPRET unset. Name dtypes to compile their variants, at about a minute each.
"""

import argparse
import itertools
import json
import re
import subprocess
import tempfile

import torch
import triton
from triton.backends.compiler import GPUTarget

from fastsort.backends.base import RunRequest
from fastsort.backends.triton.backend import TRITON
from fastsort.backends.triton.kernels.launch import probe


class Driver:
    """Stands in for the CUDA driver. The device's number is its compute capability."""

    capability = 0

    def get_current_device(self):
        return self.capability

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)


def meta(shape, dtype):
    return torch.empty(shape, dtype=dtype, device="meta")


def sort(shape, dtype, dim=-1, descending=False, values=True, index_dtype=torch.int64):
    outputs = meta(shape, dtype) if values else None, index_dtype and meta(shape, index_dtype)
    TRITON.sort(meta(shape, dtype), dim % len(shape), descending, *outputs)


def segments(length, count, dtype):
    TRITON.sort_segments(meta(length, dtype), meta(count + 1, torch.int64), False)


def runs(length, size, dtype, fill=0):
    request = RunRequest(True, True, True, size, fill)
    TRITON.find_runs(meta(length, dtype), meta(length, torch.int32), request)


def each_kernel():
    probe()
    sort((100, 100), torch.float32, dim=0)
    sort((10**4,), torch.bfloat16)
    sort((10**8,), torch.float32)
    sort((10**8,), torch.bool, values=False)
    segments(2**32, 100, torch.int64)
    runs(10**6, 100, torch.float64)


def each_variant(dtype):
    for length in (100, 4096, 8192, 10**4, 10**8):
        sort((length,), dtype)
        sort((length,), dtype, values=False, index_dtype=torch.int32)
        sort((length,), dtype, index_dtype=None)
    segments(10**6, 100, dtype)
    runs(10**6, 100, dtype)
    TRITON.find_runs(meta(100, dtype), None, RunRequest(size=9))


def many_lengths():
    lengths = {2**power + step for power in range(1, 34) for step in (0, 1, 16)}
    for length, rows in itertools.product(lengths, (1, 16, 70_001)):
        sort((rows, length), torch.float32, descending=rows > 1)
        segments(length, rows, torch.float32)
        runs(length, rows, torch.float32, fill=rows)


def resources(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {
        "name": kernel.name,
        "capability": kernel.metadata.target.arch,
        "signature": " ".join(kind for kind in kernel.src.signature.values() if "*" in kind),
        "warps": kernel.metadata.num_warps,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled_bytes": int(re.search(r"STACK:(\d+)", usage)[1]),
        "shared_bytes": kernel.metadata.shared,
        "barriers": len(re.findall(r"\bbar(rier)?\.(cta\.)?sync", kernel.asm["ptx"])),
        "shuffles": kernel.asm["ptx"].count("shfl."),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dtypes", nargs="*", type=lambda name: getattr(torch, name))
    parser.add_argument("--capabilities", nargs="+", type=int, default=[80, 90])
    wanted = parser.parse_args()
    driver, run, compiled, variants = Driver(), triton.JITFunction.run, {}, {}
    triton.runtime.driver.set_active(driver)

    def compile_only(self, *arguments, warmup, **options):
        kernel = run(self, *arguments, warmup=True, **options)
        compiled[kernel and kernel.hash] = kernel

    def count_only(key, fn, **_):
        variants.setdefault(fn.name, set()).add(key)
        return True  # Skips the compilation.

    triton.JITFunction.run = compile_only
    triton.knobs.runtime.jit_cache_hook = count_only
    driver.capability = 90
    many_lengths()
    triton.knobs.runtime.jit_cache_hook = None
    for driver.capability in wanted.capabilities:
        for dtype in wanted.dtypes:
            each_variant(dtype)
        if not wanted.dtypes:
            each_kernel()
    report = {
        "variants": {name: len(keys) for name, keys in variants.items()},
        "kernels": [resources(kernel) for kernel in compiled.values() if kernel],
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
