import pickle
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from bench.doubles import CPU, METHOD, Faulty, steady_clock
from fastsort.bench import ahead, custom, suite
from fastsort.bench.contenders import line_up
from fastsort.bench.contenders.arrays import NumPy
from fastsort.bench.contenders.base import Contender, Recipe
from fastsort.bench.contenders.fastsort import Fastsort
from fastsort.bench.contenders.torch import Torch
from fastsort.bench.measure import measure
from fastsort.bench.suite import Session
from fastsort.bench.timing import Method, Series, interleave
from fastsort.bench.worker import Crash, IsolatedWorker, Worker
from fastsort.bench.workloads import SUITE, Job


def sorting(length):
    return custom.generated(Job("sort"), torch.int32, (length,), "random")


def measured(workload, *contenders, method=METHOD):
    return measure(lambda step: None, method, workload, contenders, ())


@pytest.mark.parametrize("workload", SUITE, ids=lambda workload: workload.name)
def test_every_workload_is_right_for_every_contender(workload, served):
    row = measured(workload.at_most(2000), Fastsort("fastsort", "numpy"), Torch(), NumPy())
    reason = {"bfloat16": "has no bfloat16", "percentile": "has no recipe for this call"}
    lacking = {"NumPy": reason[workload.name]} if workload.name in reason else {}
    assert (row.failures, row.notes) == ({}, lacking)
    assert row.timings.keys() | lacking.keys() == {"fastsort", "torch", "NumPy"}
    assert set(served) == {"numpy"}


def test_all_that_a_gpus_process_is_sent_can_be_pickled():
    gpu = torch.device("cuda", 0)
    sent = (SUITE, Method.default(gpu), line_up("auto", gpu, Path("cub")))
    suite_copy, method, contenders = pickle.loads(pickle.dumps(sent))
    assert [workload.call for workload in suite_copy] == [workload.call for workload in SUITE]
    assert method == sent[1]
    names = ["fastsort", "torch", "CuPy", "CUB", "CUB+end_bit", "Triton"]
    assert [contender.name for contender in contenders] == names


def test_bytes_count_the_input_and_the_outputs():
    assert measured(sorting(100), Torch()).least_bytes == 100 * (4 + 4 + 8)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong", "wrong result: output 1 differs in 1 of 50 places, first at 49"),
        ("raise", "RuntimeError: a kernel faulted"),
    ],
)
def test_our_fault_fails_the_row_and_a_peers_is_noted(fault, message):
    ours, peer = Faulty("fastsort", fault, 50), Faulty("CUB", fault, 50, ours=False)
    row = measured(sorting(50), ours, peer, Torch())
    assert (row.failures, row.notes) == ({"fastsort": message}, {"CUB": message})
    assert list(row.timings) == ["torch"]


def test_torch_is_timed_even_where_it_breaks_the_contract():
    row = measured(sorting(50), Faulty("torch", "wrong", 50, ours=False))
    assert "torch" in row.timings
    assert "not the reference's" in row.notes["torch"]


def test_the_fastest_right_recipe_is_timed_on_rotating_inputs():
    seen, cost = [], [0]

    class Three(Contender):
        name = "CUB"

        def recipes(self, job, copies):
            for how, seconds, descending in (("slow", 3, 0), ("wrong", 1, 1), ("quick", 2, 0)):

                def call(keys, seconds=seconds, descending=descending):
                    cost[0] = seconds
                    seen.append(keys.data_ptr())
                    return keys.sort(stable=True, descending=bool(descending))

                yield Recipe(how, call)

    def clock(work):
        work()
        return cost[0]

    row = measured(sorting(50), Three(), method=replace(METHOD, clock=clock, samples=3))
    assert (row.timings["CUB"].how, row.timings["CUB"].seconds) == ("quick", [2, 2, 2])
    assert len(set(seen[-3:])) == 3


def test_samples_interleave_and_a_slow_peers_are_spaced_out():
    order = []
    all_series = [
        Series(nullcontext, lambda name=name: order.append(name), calls=5, wanted=wanted)
        for name, wanted in (("a", 6), ("b", 6), ("c", 2))
    ]
    interleave(steady_clock, all_series)
    assert "".join(order) == "abc" + "ba" + "ab" + "abc" + "ba" + "ab"
    assert all_series[2].seconds == [0.01, 0.01]


def test_passes_pool_their_samples():
    session = Session(replace(METHOD, samples=6, passes=3), Worker())
    report = session.open_report([])
    states = [list(report.unfinished) for _ in session.fill(report, [sorting(9)], [Torch()])]
    assert states == [["random"], [], []]
    assert len(report.rows[0].timings["torch"].seconds) == 6
    hurried = session.open_report([])
    assert len(list(session.fill(hurried, [sorting(9)], [Torch()], seconds=0))) == 1


def test_the_wait_of_the_quickest_sample_is_kept():
    readings = iter([0, 0.5, 1, 1.25, 2, 2.125, 3, 4])
    session = Session(METHOD, Worker())
    times = iter([9, 5, 4, 9, 3, 6])  # An estimate and two samples in each pass.
    session.method = replace(
        METHOD, samples=4, passes=2, clock=lambda work: next(times), waited=readings.__next__
    )
    report = session.open_report([])
    list(session.fill(report, [sorting(9)], [Fastsort("fastsort", "numpy")]))
    timing = report.rows[0].timings["fastsort"]
    assert (timing.seconds, timing.waited) == ([5, 4, 3, 6], 0.125)


def test_a_workload_that_cannot_be_made_fails_alone():
    broken = replace(sorting(9), make_keys=lambda *_: 1 / 0)
    row = Session(METHOD, Worker()).measure(broken, [Torch()])
    assert row.failures == {"setup": "ZeroDivisionError: division by zero"}


def test_a_crash_or_a_hang_costs_only_its_own_cell(monkeypatch):
    contenders = [Faulty("fastsort", "die", 5), Faulty("CUB", "hang", 6, ours=False), Torch()]
    with closing(IsolatedWorker(CPU, patience=120)) as worker:
        session = Session(METHOD, worker)
        died = session.measure(sorting(5), contenders)
        # Only the wait for the hang is short: a new process gets time to start on a busy machine.
        wait = worker._await

        def impatient(pipe):
            worker._patience = 120
            while not pipe.poll(0.05):
                if worker._step.value == b"CUB":
                    worker._patience = 3
                    break
            wait(pipe)

        monkeypatch.setattr(worker, "_await", impatient)
        monkeypatch.setattr(suite, "_PATIENCE_PER_STEP", 2)
        hung = session.measure(sorting(6), contenders)
        later = session.measure(sorting(7), contenders)
    assert died.failures == {"fastsort": "the process died with status 7"}
    assert died.timings.keys() == {"CUB", "torch"}
    assert hung.notes == {"CUB": "no progress in 3 s"}
    assert "torch" in hung.timings
    assert "left out after" in later.notes["CUB"]


def test_compiling_ahead_visits_every_workload_and_survives_a_crash(monkeypatch):
    visited = []

    class Lane(Worker):
        def __init__(self, device, patience):
            pass

        def call(self, function, method, workload, contenders, skipped):
            visited.append((workload.keys, [contender.name for contender in contenders]))
            if workload.keys == 5:
                raise Crash("Triton", "fault")

    monkeypatch.setattr(ahead, "IsolatedWorker", Lane)
    monkeypatch.setattr(ahead, "usable_cores", lambda: 4)
    contenders = [Fastsort("fastsort", "auto"), Torch(), Fastsort("Triton", "triton")]
    ahead.compile_ahead(METHOD, [sorting(n) for n in range(1, 6)], contenders, 80 << 30, 45)
    assert sorted(visited) == [(keys, ["Triton"]) for keys in range(1, 6)]


@pytest.mark.parametrize("job", [Job("topk", 0, parameter=3), Job("kthvalue", 1), Job("topk")])
def test_peers_select_from_tied_keys_along_any_dim(job):
    workload = custom.generated(job, torch.int16, (20, 30, 4), "few")
    row = measured(workload, Fastsort("fastsort", "auto"), Torch(), NumPy())
    assert (row.failures, row.notes, len(row.timings)) == ({}, {}, 3)
