"""Loads the emulator's builds for tests."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

SMALL_CARDS = {
    "sm_75": {
        "compute_capability": 75,
        "shared_bytes_per_block": 64 << 10,
        "shared_bytes_per_multiprocessor": 64 << 10,
        "l2_bytes": 4 << 20,
    },
    "sm_86": {
        "compute_capability": 86,
        "shared_bytes_per_block": 99 << 10,
        "shared_bytes_per_multiprocessor": 100 << 10,
        "l2_bytes": 6 << 20,
    },
}


def load(name):
    """The extension `fastsort.<name>`, or a skip if it was not built."""
    return pytest.importorskip(
        f"fastsort.{name}", reason=f"{name} is not built: run make setup", exc_type=ImportError
    )


@contextlib.contextmanager
def configured(module, *, seed=0, resident_blocks=0, **card):
    """Sets up the emulated card, and puts the defaults back afterwards."""
    module.set_seed(seed)
    module.set_resident_blocks(resident_blocks)
    module.set_card(**card)
    try:
        yield module
    finally:
        module.set_seed(0)
        module.set_resident_blocks(0)
        module.set_card()


def run_sanitized(*arguments, timeout=600):
    """Runs Python so that it can import `fastsort._emulator_sanitized`, and returns its output."""
    package = Path(load("_emulator").__file__).parent
    (extension,) = package.glob(f"_emulator_sanitized.{sys.implementation.cache_tag}*.so")
    libraries = subprocess.check_output(["ldd", extension], text=True).split()
    # The sanitizer must load first, and finds the C++ runtime's `throw` only if that loads with it.
    preload = [path for name in ("/libasan", "/libstdc++") for path in libraries if name in path]
    search_path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(preload),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:alloc_dealloc_mismatch=0",
        "PYTHONPATH": os.pathsep.join(search_path),
    }
    finished = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert finished.returncode == 0, finished.stdout[-4000:] + finished.stderr[-4000:]
    return finished.stdout
