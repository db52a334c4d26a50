"""Builds the extensions into src/fastsort/, incrementally, for this machine's card or sm_90."""

from __future__ import annotations

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import toolkit

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build/dev"
EXTENSION = ROOT / f"src/fastsort/_cuda{sysconfig.get_config_var('EXT_SUFFIX')}"


def architectures() -> str:
    if chosen := os.environ.get("FASTSORT_CUDA_ARCHITECTURES"):
        return chosen
    cards: list[str] = []
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        cards = [] if answer.returncode else answer.stdout.replace(".", "").split()
    return ";".join(f"{card}-real" for card in sorted(set(cards or ["90"])))


def find_or_fetch_nvcc() -> Path | None:
    # Apart from the environment, where torch pins its own version of these wheels.
    wheels = ROOT / "build/toolkit"
    if nvcc := toolkit.installed_nvcc() or toolkit.wheel_nvcc([wheels]):
        return nvcc
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--target", wheels, toolkit.WHEELS], check=True
    )
    return toolkit.wheel_nvcc([wheels])


def configure() -> None:
    options = ["-DFASTSORT_DEVELOPMENT=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    if toolkit.cuda_wanted():
        options.append(f"-DCMAKE_CUDA_COMPILER={find_or_fetch_nvcc()}")
        options.append(f"-DFASTSORT_CUDA_ARCHITECTURES={architectures()}")
    else:
        options.append("-DFASTSORT_CUDA=OFF")
    record = FOLDER / "options.txt"
    if record.exists() and record.read_text().splitlines() == options:
        return
    record.unlink(missing_ok=True)
    subprocess.run(["cmake", "--fresh", "-GNinja", "-S", ROOT, "-B", FOLDER, *options], check=True)
    record.write_text("\n".join(options))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="such as _cuda or _emulator; default: all")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    # CMake and Ninja may have come from pip, into an environment that is not activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (ROOT / "build/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            configure()
        except subprocess.CalledProcessError as error:
            return error.returncode
        return subprocess.call(["ninja", "-C", FOLDER, f"-j{arguments.jobs}", *arguments.targets])


if __name__ == "__main__":
    sys.exit(main())
