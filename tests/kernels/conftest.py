import os
import zlib

import pytest
import torch

from kernels.rig import emulated, on_gpu

# Set this to _emulator_checked to put every test under the race check, which takes longer.
BUILD = os.environ.get("FASTSORT_TEST_EMULATOR", "_emulator")


@pytest.fixture(params=["cuda", "emulator"])
def rig(request):
    """The kernels on a GPU and in the emulator, where each test has its own scheduler seed."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("backend cuda: there is no GPU")
    seed = zlib.crc32(request.node.name.encode())
    with on_gpu() if request.param == "cuda" else emulated(BUILD, seed=seed) as chosen:
        yield chosen


@pytest.fixture
def counted():
    """The emulator with its race check and its counters."""
    with emulated("_emulator_checked") as chosen:
        yield chosen
