"""Streams, threads and graphs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastsort
from fastsort.backends.cuda.plan.table import override
from gpu.calls import ASYNCHRONOUS, CALLS
from kernels.gates import gates_opened
from support import assert_same


@pytest.fixture
def call(target, name):
    with override(**CALLS[name].tuning(target)):
        yield CALLS[name]


@pytest.mark.parametrize("name", CALLS)
def test_every_route_is_exact(target, served, call):
    inputs, expected = call.inputs_and_expected(target)
    assert_same(call.function(*target.place(inputs)), expected)
    assert served[target.name]


@pytest.mark.parametrize("name", CALLS)
def test_every_call_takes_the_route_that_it_stands_for(cuda_target, name):
    call = CALLS[name]
    inputs = cuda_target.place(call.inputs_and_expected(cuda_target)[0])
    with override(**call.tuning(cuda_target)), gates_opened() as opened:
        launched = cuda_target.kernels_launched(lambda: call.function(*inputs))
    assert set(call.kernels) <= set(launched)
    assert launched.count("partition") == (call.levels or 0)
    if call.gates:
        assert opened == [call.gates]


@pytest.mark.parametrize("name", CALLS)
def test_work_runs_on_the_current_stream(target, call):
    inputs, expected = call.inputs_and_expected(target, seed=1)
    with target.side_stream():
        arriving = target.place(inputs)
        buffers = target.place(call.inputs_and_expected(target)[0])
        call.function(*buffers)  # Loading a kernel, or allocating, could wait for every stream.
        target.keep_stream_busy()
        for buffer, tensor in zip(buffers, arriving, strict=True):
            buffer.copy_(tensor)
        assert_same(call.function(*buffers), expected)


@pytest.mark.parametrize("name", ASYNCHRONOUS)
def test_the_host_never_waits(target, call):
    inputs, expected = call.inputs_and_expected(target, seed=2)
    inputs = target.place(inputs)
    with target.forbid_host_sync():
        outputs = call.function(*inputs)
    assert_same(outputs, expected)


@pytest.mark.parametrize("name", ASYNCHRONOUS)
def test_a_graph_replays_on_new_data(target, call):
    buffers = target.place(call.inputs_and_expected(target)[0])
    with target.side_stream():
        call.function(*buffers)
    replay = target.capture(lambda: call.function(*buffers))
    for seed in range(1, 5) if target.is_gpu else [3]:
        inputs, expected = call.inputs_and_expected(target, seed)
        for buffer, tensor in zip(buffers, inputs, strict=True):
            buffer.copy_(tensor)
        assert_same(replay(), expected)


def test_threads_sort_at_once_on_their_own_streams(target):
    names = ["sweep", "sweep", "buckets", "one_block", "long_rows", "segments", "unique"]
    all_ready = threading.Barrier(len(names), timeout=120)

    def work(seed, name):
        inputs, expected = CALLS[name].inputs_and_expected(target, seed)
        with fastsort.use_backend(target.name), target.side_stream():
            inputs = target.place(inputs)
            all_ready.wait()
            repeats = range(20 if target.is_gpu else 1)
            for outputs in [CALLS[name].function(*inputs) for _ in repeats]:
                assert_same(outputs, expected)

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(work, range(len(names)), names))
