"""Finds a CUDA compiler. setup.py uses this too, so it needs only the standard library."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# The first release of CUDA 13, whose code every CUDA 13 driver can load.
WHEELS = "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]==13.0.*"
OLDEST_RELEASE = 12


def cuda_wanted() -> bool:
    """Whether fastsort._cuda is to be built on this machine."""
    supported = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")
    return supported and os.environ.get("FASTSORT_NO_CUDA", "0") in ("", "0")


def find_program(name: str) -> Path | None:
    """A toolkit program: in CUDA_HOME, else on PATH, else in the default toolkit."""
    home, path = os.environ.get("CUDA_HOME"), os.environ.get("PATH", "")
    folders = (f"{home}/bin", path) if home else (path, "/usr/local/cuda/bin")
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


def installed_nvcc() -> Path | None:
    """The machine's own compiler, unless it is too old."""
    if chosen := os.environ.get("CUDACXX"):
        return Path(chosen)
    nvcc = find_program("nvcc")
    if nvcc is None:
        return None
    release = re.search(r"release (\d+)", subprocess.check_output([nvcc, "--version"], text=True))
    return nvcc if release and int(release[1]) >= OLDEST_RELEASE else None


def wheel_nvcc(folders: Iterable[str | Path]) -> Path | None:
    """The compiler from WHEELS, if they are installed in one of `folders`."""
    candidates = (Path(folder, "nvidia/cu13/bin/nvcc") for folder in folders)
    return next(filter(Path.exists, candidates), None)
