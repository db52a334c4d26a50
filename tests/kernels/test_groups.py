"""`group_by`: a counting sort for few groups, and a sort of narrowed ids for more."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.groups import group_by
from kernels.rig import emulated
from support import SIGNED, UNSIGNED, name_of


def ids_below(size, length):
    return torch.randint(size, (length,), generator=torch.Generator().manual_seed(length))


@pytest.mark.parametrize("size", [1, 7, 255, 256, 257, 65_536, 65_537])
@pytest.mark.parametrize("length", [1, 4096, 30_001])
def test_each_size(rig, size, length):
    ids = ids_below(size, length)
    assert (rig.route(fastsort.group_by, ids, size) == "counting") == (size <= 256)
    rig.check_groups(ids, size)
    rig.check_groups(torch.full_like(ids, size - 1), size, torch.int32)


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED], ids=name_of)
def test_each_dtype_with_a_stride(rig, dtype):
    for size in (128, 300):
        rig.check_groups(ids_below(128, 10_000).to(dtype)[::2], size)


def test_a_block_with_several_tiles():
    with emulated("_emulator_checked", multiprocessors=1) as rig:
        rig.check_groups(ids_below(256, 21_001), 256)


@pytest.mark.parametrize("size", [200, 1000])
@pytest.mark.parametrize(
    "stray, dtype", [(1000, torch.int32), (-100, torch.int8), (2**32 + 1, torch.int64)]
)
def test_the_device_checks_each_id(size, stray, dtype):
    ids = ids_below(100, 5000).to(dtype)
    ids[4321] = stray
    with emulated("_emulator_checked") as rig, pytest.raises(RuntimeError, match="below size"):
        rig.backend.run(rig.device, group_by, ids, size, torch.int64)
