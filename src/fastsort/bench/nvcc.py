"""Compiles the programs in benchmarks/, which are no part of the library."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch

from fastsort.files import cache_folder


class CompileError(RuntimeError):
    pass


def find() -> Path:
    folders = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    search = [os.environ.get("PATH", ""), *(f"{folder}/bin" for folder in folders if folder)]
    found = shutil.which("nvcc", path=os.pathsep.join(search))
    if found is None:
        raise CompileError("needs nvcc on PATH or in CUDA_HOME")
    return Path(found)


def run(*arguments: object) -> str:
    """nvcc's output and diagnostics."""
    command = [str(find()), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        lines = done.stdout.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if re.search("error|fatal", line)), lines[-1])
        raise CompileError(f"nvcc failed: {cause}")
    return done.stdout


@functools.cache
def version() -> str:
    found = re.search(r"V(\d[\d.]+)", run("--version"))
    return found[1] if found else "unknown"


def architecture(device: torch.device) -> str:
    major, minor = torch.cuda.get_device_capability(device)
    return f"sm_{major}{minor}"


def code_flags(architecture: str, macros: Mapping[str, object]) -> list[str]:
    defines = (f"-D{name}={value}" for name, value in macros.items())
    return ["-std=c++17", "-O3", f"-arch={architecture}", *defines]


def shared_library(source: Path, architecture: str, macros: Mapping[str, object]) -> Path:
    """Built once for each source, compiler and set of flags."""
    flags = [
        *code_flags(architecture, macros),
        *("-shared", "-cudart=static"),
        # Hidden, or the libraries would share CUB's per-process caches with each other and torch.
        "-Xcompiler=-fPIC,-fvisibility=hidden",
    ]
    digest = hashlib.sha256(source.read_bytes() + repr((flags, version())).encode()).hexdigest()
    library = cache_folder() / "bench" / f"{source.stem}-{digest[:16]}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            draft = Path(scratch, library.name)
            run(*flags, source, "-o", draft)
            draft.replace(library)
    return library
