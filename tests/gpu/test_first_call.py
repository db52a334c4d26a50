"""A process whose first call is inside a graph capture, where the backend has yet to start."""

from pathlib import Path

from support import run_python

SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
import torch, fastsort
from gpu.calls import ASYNCHRONOUS, CALLS
from gpu.conftest import Target
from support import assert_same

target = Target(sys.argv[2], torch.device(sys.argv[3]))
names = ASYNCHRONOUS if target.is_gpu else ["one_block", "unique_size"]
calls = [CALLS[name] for name in names]
buffers = [target.place(call.inputs_and_expected(target)[0]) for call in calls]
assert "fastsort.backends.cuda" not in sys.modules
with fastsort.use_backend(target.name):
    replay = target.capture(lambda: [call.function(*own) for call, own in zip(calls, buffers)])
    fresh = [call.inputs_and_expected(target, seed=1) for call in calls]
    for own, (inputs, _) in zip(buffers, fresh):
        for buffer, tensor in zip(own, inputs):
            buffer.copy_(tensor)
    assert_same(replay(), [expected for _, expected in fresh])
print("fastsort.backends.cuda" in sys.modules)
"""


def test_the_first_call_may_be_captured(cuda_target):
    assert run_python("-c", SCRIPT, Path(__file__).parents[1], *cuda_target) == "True\n"
