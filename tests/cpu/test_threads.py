"""The numpy backend's threads."""

import multiprocessing
import threading

import pytest
import torch

import fastsort
from fastsort.backends.cpu.threads import share
from support import assert_same, make_keys, reference_sort


def test_tasks_run_side_by_side_and_results_keep_their_order():
    meeting = threading.Barrier(3, timeout=30)

    def work(task):
        meeting.wait()
        return task * task

    assert share(work, range(6), 3) == [0, 1, 4, 9, 16, 25]


def test_an_error_in_any_thread_is_raised_and_no_thread_is_left():
    before, caller = threading.enumerate(), threading.current_thread()
    meeting = threading.Barrier(2, timeout=30)

    def work(task):
        meeting.wait()
        if threading.current_thread() is not caller:
            raise MemoryError("no room")

    with pytest.raises(MemoryError, match="no room"):
        share(work, range(2), 2)
    assert threading.enumerate() == before


def test_the_caller_works_alone_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert share(str, range(3), 4) == ["0", "1", "2"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_sorts_on_threads_after_its_parent_did(small_pieces):
    keys = make_keys("uniform", 1000, torch.float32)

    def check():
        with fastsort.use_backend("numpy"):
            assert_same(fastsort.sort(keys), reference_sort(keys))

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
