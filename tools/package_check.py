"""Installs the committed tree in each way that users do, and sorts with it outside the checkout."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from develop import ROOT, architectures

WAYS = ("no-cuda", "directory", "sdist", "git", "no-toolkit")
TRIAL = """
import importlib.util, os, sys
import torch, fastsort

assert fastsort.__file__.startswith(os.getcwd()), fastsort.__file__
assert importlib.util.find_spec("fastsort._emulator") is None
with_extension = sys.argv[1] != "no-cuda"
assert (importlib.util.find_spec("fastsort._cuda") is not None) == with_extension
if with_extension:
    import fastsort._cuda
for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
    keys = torch.randn(1_000_000, device=device)
    assert torch.equal(fastsort.argsort(keys).cpu(), keys.cpu().argsort(stable=True))
    if device == "cuda" and with_extension:
        assert fastsort.explain(fastsort.argsort, keys).backend == "cuda"
"""


def environment_for(way: str) -> dict[str, str]:
    environment = os.environ | {"FASTSORT_CUDA_ARCHITECTURES": architectures()}
    environment["FASTSORT_NO_CUDA"] = str(int(way == "no-cuda"))
    if way == "no-toolkit":
        folders = [each for each in os.get_exec_path() if not Path(each, "nvcc").exists()]
        environment |= {"PATH": os.pathsep.join(folders), "CUDA_HOME": os.devnull, "CUDACXX": ""}
    return environment


def check(way: str, scratch: Path) -> None:
    environment = environment_for(way)
    clone, site = scratch / "clone", scratch / "site"

    def python(*arguments: str | Path) -> None:
        subprocess.run([sys.executable, *arguments], cwd=scratch, env=environment, check=True)

    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    source: str | Path = f"git+{clone.as_uri()}" if way == "git" else clone
    if way == "sdist":
        python("-m", "build", clone)  # Makes the sdist, then the wheel from it.
        (source,) = clone.glob("dist/*.whl")
    # The dependencies are this environment's, which saves installing torch each time.
    python("-m", "pip", "install", "--no-deps", "--no-cache-dir", "--target", site, source)
    environment["PYTHONPATH"] = str(site)
    python("-c", TRIAL, way)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", help=f"of {', '.join(WAYS)}; default: all")
    ways = parser.parse_args().ways or WAYS
    if unknown := set(ways) - set(WAYS):
        parser.error(f"the ways are {', '.join(WAYS)}, not {', '.join(unknown)}")
    report, failed = [], False
    for way in ways:
        started, verdict = time.monotonic(), "passed"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(way, Path(scratch).resolve())
            except subprocess.CalledProcessError:
                verdict, failed = "FAILED", True
        report.append(f"{way:<12}{time.monotonic() - started:5.0f} s  {verdict}")
    print("", *report, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
