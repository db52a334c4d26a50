"""Bad offsets and ids stop the call. A failed check spoils its process, so each gets its own."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys, torch, fastsort

backend, device, *offsets = sys.argv[1:]
keys = torch.randn(50_000, device=device)
with fastsort.use_backend(backend):
    fastsort.segmented_sort(keys, torch.tensor([0, 9, 50_000], device=device))[0].cpu()
    print("good offsets passed", flush=True)
    fastsort.segmented_sort(keys, torch.tensor(list(map(int, offsets)), device=device))[0].cpu()
"""
BAD_OFFSETS = {
    "falling": [0, 40_000, 100, 50_000],
    "negative": [0, -(2**40), 50_000],
    "late start": [5, 50_000],
    "early end": [0, 49_999],
    "past the end": [0, 2**40],
}


@pytest.mark.parametrize("kind", BAD_OFFSETS)
def test_bad_offsets_stop_the_call(target, kind):
    if not target.is_gpu and kind != "falling":
        pytest.skip("one case rehearses the script; the host checks offsets on the CPU")
    arguments = map(str, [target.name, target.device, *BAD_OFFSETS[kind]])
    child = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True, timeout=120
    )
    assert "good offsets passed" in child.stdout, child.stderr
    assert child.returncode != 0
    # An illegal address would be reported as such.
    assert ("device-side assert" if target.is_gpu else "Error: offsets") in child.stderr


@pytest.mark.parametrize("size", [200, 1000])
def test_a_bad_id_stops_the_call(target, size):
    script = (
        "import torch, fastsort\n"
        f"with fastsort.use_backend('{target.name}'):\n"
        f"    ids = torch.arange({size} + 1, device='{target.device}')\n"
        f"    fastsort.group_by(ids, {size})[0].cpu()"
    )
    child = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert ("device-side assert" if target.is_gpu else "Error: ids must") in child.stderr
