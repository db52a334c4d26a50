"""The kernels as a GPU would get them. Needs none."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastsort.backends.triton.kernels

NETWORKS = ("sort_rows", "sort_short_segments", "scatter")


def test_compiled_kernels():
    """One test, so that parallel workers do not each compile."""
    pytest.importorskip("triton")
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, str(Path(__file__).with_name("compiling.py"))]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)

    sources = Path(fastsort.backends.triton.kernels.__file__).parent.glob("*.py")
    declared = {n for path in sources for n in re.findall(r"@kernel\ndef (\w+)", path.read_text())}
    for capability in (80, 90):
        assert {k["name"] for k in report["kernels"] if k["capability"] == capability} == declared

    for kernel in report["kernels"]:
        assert kernel["spilled_bytes"] == 0, kernel
        assert kernel["shared_bytes"] <= 48 * 1024, kernel
        if kernel["name"] in NETWORKS:
            # A layout that the compiler chose badly shows as hundreds of either.
            assert kernel["barriers"] <= 80, kernel
            assert kernel["shuffles"] <= 150, kernel

    # From 2 keys to 2^33: tile and scan shapes, index widths, the survey, and rows or segments,
    # but never a length.
    most = {"sort_rows": 5, "merge_runs": 2, "count_digits": 8, "scan_counts": 6, "scatter": 4}
    assert set(most) < set(report["variants"])
    for name, count in report["variants"].items():
        assert count <= most.get(name, 1), report["variants"]
