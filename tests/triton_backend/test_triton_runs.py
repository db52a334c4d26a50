"""Runs that cross programs, cut or padded to a size."""

import pytest
import torch

from fastsort.backends.base import RunRequest
from fastsort.backends.triton.plan import STREAM_BLOCK
from support import assert_same, bits, make_keys, name_of, reference_sort, reference_unique

LENGTH = 2 * STREAM_BLOCK + 1


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint16, torch.bfloat16, torch.float64], ids=name_of
)
@pytest.mark.parametrize("kind", ["constant", "special", "uniform"])
def test_runs_of_sorted_keys(triton, device, kind, dtype):
    keys = make_keys(kind, LENGTH, dtype)
    ascending, order = reference_sort(keys)
    runs = triton().find_runs(ascending.to(device), order.int().to(device), RunRequest(*[True] * 3))
    assert_same(runs[:4], reference_unique(keys))
    assert runs.total is None


@pytest.mark.parametrize("size", [0, 1, STREAM_BLOCK, LENGTH + 1])
def test_size_cuts_or_pads(triton, device, size):
    keys = make_keys("few", 2 * LENGTH, torch.float32)
    fill = int(bits(torch.tensor(-1.5))) % 2**32
    runs = triton().find_runs(keys.to(device)[::2], None, RunRequest(True, True, True, size, fill))
    assert_same(runs, reference_unique(keys[::2], consecutive=True, size=size, fill_value=-1.5))
