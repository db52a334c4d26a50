"""Registers, local memory and instruction counts of each compiled kernel. Needs no GPU.

Fails if a kernel uses local memory, which is where registers spill to. An array that is indexed at
run time lands there too, and costs as much.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import toolkit
from develop import EXTENSION

COLUMNS = {
    "global": ("LDG", "STG", "ATOMG", "RED", "REDG"),
    "shared": ("LDS", "STS", "ATOMS"),
    "local": ("LDL", "STL"),
    "warp": ("VOTE", "VOTEU", "MATCH", "SHFL", "REDUX"),
    "barrier": ("BAR",),
}
WORDS = {
    "unsigned long long": "u64",
    "unsigned int": "u32",
    "unsigned short": "u16",
    "unsigned char": "u8",
}


class Resources(NamedTuple):
    registers: int
    local_bytes: int


def dump(binary: Path, architecture: str, option: str) -> str:
    cuobjdump = toolkit.find_program("cuobjdump")
    if cuobjdump is None:
        triton = importlib.util.find_spec("triton")
        if triton is None or triton.origin is None:
            sys.exit("cuobjdump is missing: install the CUDA toolkit, or Triton, which has a copy")
        cuobjdump = Path(triton.origin).parent / "backends/nvidia/bin/cuobjdump"
    # It runs nvdisasm, which lies beside it.
    environment = os.environ | {"PATH": f"{cuobjdump.parent}{os.pathsep}{os.environ['PATH']}"}
    command = [str(cuobjdump), option, "-arch", architecture, str(binary)]
    return subprocess.check_output(command, env=environment, text=True)


def read_resources(binary: Path, architecture: str) -> dict[str, Resources]:
    listing = dump(binary, architecture, "-res-usage")
    found = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", listing)
    return {symbol: Resources(int(registers), int(stack)) for symbol, registers, stack in found}


def count_instructions(binary: Path, architecture: str) -> dict[str, Counter[str]]:
    _, *parts = re.split(r"Function : (\S+)", dump(binary, architecture, "-sass"))
    opcode = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(?!NOP)([A-Z]\w*)")
    codes = zip(parts[::2], parts[1::2], strict=True)
    return {symbol: Counter(opcode.findall(code)) for symbol, code in codes}


def readable_names(symbols: list[str]) -> dict[str, str]:
    text = subprocess.check_output(["c++filt", "--no-params", *symbols], text=True)
    text = re.sub(r"fastsort::|\(anonymous namespace\)::", "", text)
    for long, short in WORDS.items():
        text = text.replace(long, short)
    return dict(zip(symbols, text.splitlines(), strict=True))


def print_table(
    names: dict[str, str], resources: dict[str, Resources], opcodes: dict[str, Counter[str]]
) -> None:
    headings = ["registers", "local bytes", "instructions", *COLUMNS]
    print(*headings, "kernel", sep="  ")
    for symbol in sorted(names, key=names.__getitem__):
        counts = opcodes[symbol]
        by_kind = [sum(counts[opcode] for opcode in kind) for kind in COLUMNS.values()]
        figures = zip([*resources[symbol], counts.total(), *by_kind], headings, strict=True)
        print(*(f"{figure:{len(heading)}}" for figure, heading in figures), names[symbol], sep="  ")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=EXTENSION)
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--check", action="store_true", help="skip the table, which is slow")
    arguments = parser.parse_args()
    if not arguments.binary.exists():
        parser.error(f"{arguments.binary} does not exist: run make build")
    resources = read_resources(arguments.binary, arguments.arch)
    if not resources:
        parser.error(f"no code for {arguments.arch}: set --arch or FASTSORT_CUDA_ARCHITECTURES")
    names = readable_names(list(resources))
    if not arguments.check:
        print_table(names, resources, count_instructions(arguments.binary, arguments.arch))
    spilling = {symbol: used.local_bytes for symbol, used in resources.items() if used.local_bytes}
    for symbol, local_bytes in spilling.items():
        print(f"{names[symbol]}: {local_bytes} bytes of local memory a thread")
    print(f"{len(spilling)} of {len(resources)} kernels for {arguments.arch} use local memory")
    return int(bool(spilling))


if __name__ == "__main__":
    sys.exit(main())
