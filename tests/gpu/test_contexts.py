"""Calls in a CUDA context of the caller's, and in a thread that has none."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fastsort
from gpu.calls import CALLS
from support import assert_same

CALL = CALLS["sweep"]  # It needs over 48 KB of shared memory, which each context must allow.


def current_context(target):
    context = ctypes.c_void_p()
    if target.is_gpu:
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value


@contextlib.contextmanager
def green_context(target):
    if not target.is_gpu:
        yield
        return
    try:
        context = torch.cuda.green_contexts.GreenContext.create(num_sms=16, device_id=0)
    except (AttributeError, RuntimeError) as error:
        pytest.skip(f"this torch or driver has no green contexts: {error}")
    primary = current_context(target)
    context.set_context()
    try:
        assert current_context(target) != primary
        yield
    finally:
        torch.cuda.synchronize()
        context.pop_context()


def test_a_call_runs_in_the_callers_context_and_leaves_it_current(cuda_target, served):
    inputs, expected = CALL.inputs_and_expected(cuda_target)
    inputs = cuda_target.place(inputs)
    assert_same(CALL.function(*inputs), expected)
    with green_context(cuda_target):
        context = current_context(cuda_target)
        outputs = CALL.function(*inputs)
        assert current_context(cuda_target) == context
        assert_same(outputs, expected)
    assert served[cuda_target.name] == 2


def test_a_thread_with_no_context_sorts(cuda_target, served):
    inputs, expected = CALL.inputs_and_expected(cuda_target)
    inputs = cuda_target.place(inputs)
    CALL.function(*inputs)  # Its freed memory spares torch any CUDA call in the thread.

    def work():
        assert current_context(cuda_target) is None
        with fastsort.use_backend(cuda_target.name):
            return CALL.function(*inputs)

    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(work).result(), expected)
    assert served[cuda_target.name] == 2
