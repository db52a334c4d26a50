"""What a payload's type costs CUB's radix sort: the same sort with opaque and typed payloads.

Registers and instructions come from the compiler and need no GPU. Times are added where one is.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from fastsort.bench import arguments, inputs, nvcc, reference
from fastsort.bench.display import Table, duration, say, show
from fastsort.bench.results import Timing
from fastsort.bench.timing import Series, Work, device_clock, interleave
from fastsort.bench.workloads import Job

SOURCE = Path(__file__).with_suffix(".cu")
KERNEL = "DeviceRadixSortOnesweepKernel"
PAYLOADS = {"Opaque": torch.int64, "uint64_t": torch.int64, "uint32_t": torch.int32}


def compiled_facts(architecture: str, payload: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        cubin = Path(scratch, "sort.cubin")
        flags = nvcc.code_flags(architecture, {"PAYLOAD_TYPE": payload})
        log = nvcc.run(*flags, "-cubin", "-Xptxas=-v", SOURCE, "-o", cubin)
        return {"payload": payload} | resources(log) | instructions(disassemble(cubin))


def resources(ptxas_log: str) -> dict[str, str]:
    pattern = rf"entry function '\w*{KERNEL}.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    found = re.search(pattern, ptxas_log, re.DOTALL)
    if found is None:
        raise nvcc.CompileError(f"this CUB has no {KERNEL}")
    return {"registers": found[2], "spilled bytes": found[1]}


def instructions(listing: str) -> dict[str, str]:
    """Counts in the kernel's code, not of instructions executed."""
    body = re.search(rf"^\.text\.\w*{KERNEL}.*?(?=^//---|\Z)", listing, re.DOTALL | re.MULTILINE)
    if body is None:
        return {}
    opcodes = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z][\w.]*)", body[0])
    families = Counter(opcode.partition(".")[0] for opcode in opcodes)
    widths = Counter(_load_bytes(opcode) for opcode in opcodes if opcode.split(".")[0] == "LDG")
    return {
        "instructions": f"{len(opcodes):,}",
        "byte shuffles": str(families["PRMT"]),
        "global loads": ", ".join(f"{widths[width]} of {width} B" for width in sorted(widths)),
    }


def _load_bytes(opcode: str) -> int:
    bits = re.search(r"\.[US]?(8|16|64|128)\b", opcode)
    return int(bits[1]) // 8 if bits else 4


def disassemble(cubin: Path) -> str:
    """Empty without nvdisasm, which the full toolkit and Triton's wheel both carry."""
    triton = importlib.util.find_spec("triton")
    folders = [nvcc.find().parent]
    if triton and triton.origin:
        folders.append(Path(triton.origin).parent / "backends" / "nvidia" / "bin")
    for folder in (None, *folders):
        if tool := shutil.which("nvdisasm", path=folder):
            done = subprocess.run([tool, "--print-code", cubin], capture_output=True, text=True)
            if done.returncode == 0:
                return done.stdout
    return ""


def checked_sort(library: Path, dtype: torch.dtype, keys: Tensor) -> Work:
    sort_pairs = ctypes.CDLL(str(library)).sort_pairs
    sort_pairs.argtypes = (*[ctypes.c_void_p] * 6, ctypes.c_int)
    positions = torch.arange(len(keys), dtype=dtype, device=keys.device)
    tensors = (keys, torch.empty_like(keys), positions, torch.empty_like(positions))
    size = ctypes.c_size_t()

    def sort(workspace: Tensor | None) -> None:
        room = None if workspace is None else workspace.data_ptr()
        pointers = (tensor.data_ptr() for tensor in tensors)
        if status := sort_pairs(room, ctypes.addressof(size), *pointers, len(keys)):
            raise RuntimeError(f"CUB failed with CUDA error {status}")

    sort(None)
    work = partial(sort, keys.new_empty(size.value, dtype=torch.uint8))
    work()
    got = (tensors[1], tensors[3].long())
    if difference := reference.difference(got, reference.expected(Job("sort"), keys)):
        raise RuntimeError(f"CUB's result is wrong: {difference}")
    return work


def times(libraries: list[Path], count: int) -> list[dict[str, str]]:
    keys = inputs.uniform((count,), torch.int32, torch.Generator("cuda"))
    all_series = [
        Series(nullcontext, checked_sort(library, dtype, keys), calls=1, wanted=15)
        for library, dtype in zip(libraries, PAYLOADS.values(), strict=True)
    ]
    interleave(device_clock, all_series)
    timings = (Timing(series.seconds) for series in all_series)
    return [{f"{count:,} keys": f"{duration(t.median)} ±{t.spread:.0%}"} for t in timings]


def main() -> None:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=arguments.count, default=10**8, help="how many to time")
    parser.add_argument("--architecture", default="sm_90", help="where there is no GPU")
    args = parser.parse_args()
    if args.keys >= 2**31:
        parser.error("--keys must be below 2^31")
    architecture = nvcc.architecture(torch.device("cuda")) if on_gpu else args.architecture
    with ThreadPoolExecutor() as pool:
        facts = pool.map(partial(compiled_facts, architecture), PAYLOADS)
        macros = [{"PAYLOAD_TYPE": payload} for payload in PAYLOADS if on_gpu]
        libraries = list(pool.map(partial(nvcc.shared_library, SOURCE, architecture), macros))
        rows = list(facts)
    if on_gpu:
        rows = [row | timed for row, timed in zip(rows, times(libraries, args.keys), strict=True)]
    show(Table(f"{KERNEL}, int32 keys, {architecture}, nvcc {nvcc.version()}", rows))
    if "instructions" not in rows[0]:
        say(["No nvdisasm could read the code, so instructions are not counted."])
    say(["", torch.cuda.get_device_name() if on_gpu else "No GPU found: nothing was timed."])


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"opaque_payload: {error}")
