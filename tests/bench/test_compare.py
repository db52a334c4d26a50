import random

import pytest

from fastsort.bench import results
from fastsort.bench.compare import Verdict, changes
from fastsort.bench.results import Report, Row, Timing


def run(seed, ours=1.0, machine=1.0, samples=24, busy=0.0, torch="2.11"):
    """Each sample jitters by 2%, and with chance `busy` is held up by as much as its own time."""
    rng = random.Random(seed)

    def timing(seconds):
        delays = [rng.uniform(0, 1) if rng.random() < busy else 0 for _ in range(samples)]
        return Timing([seconds * machine * rng.gauss(1 + delay, 0.02) for delay in delays], "route")

    timings = {"fastsort": timing(1e-3 * ours), "torch": timing(3e-3)}
    return Report({"card": "card", "torch": torch}, [Row("int32", "sort int32 9", 9, timings)])


def verdict(old, new):
    (change,) = changes(old, new)
    return change.verdict


@pytest.fixture
def compare(bench, tmp_path):
    def both(old, new, *flags):
        results.save(old, tmp_path / "old.json")
        results.save(new, tmp_path / "new.json")
        return bench("compare", tmp_path / "old.json", tmp_path / "new.json", *flags)

    return both


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0.2, 0.2), (0, 0.6), (0, 0.9)])
def test_the_same_code_never_regresses_however_busy_the_machine(before, after):
    found = {verdict(run(seed, busy=before), run(-seed, busy=after)) for seed in range(1, 100)}
    assert Verdict.SLOWER not in found


@pytest.mark.parametrize("busy", [0, 0.1, 0.3])
def test_a_planted_slowdown_is_flagged(busy):
    found = [verdict(run(seed, busy=busy), run(-seed, 1.3, busy=busy)) for seed in range(1, 100)]
    assert found.count(Verdict.SLOWER) >= (99 if busy < 0.3 else 90)


def test_exit_statuses(compare):
    assert compare(run(1), run(2))[0] == 0
    status, output, _ = compare(run(1), run(2, 1.3))
    assert (status, output.splitlines()[-1]) == (1, "Regression: int32")
    assert compare(run(1), run(2, 1.3), "--threshold", 50)[0] == 0
    status, output, _ = compare(run(1, 1.3), run(2))
    assert status == 0
    assert "faster" in output


def test_a_slower_machine_is_not_a_regression_unless_torch_changed():
    assert verdict(run(1), run(2, machine=1.4)) is Verdict.DRIFT
    assert verdict(run(1), run(2, 1.3, machine=1.4)) is Verdict.SLOWER
    assert verdict(run(1), run(2, machine=1.4, torch="2.12")) is Verdict.SLOWER


def test_time_spent_waiting_for_a_core_is_not_a_regression():
    crowded = run(2, 2)
    crowded.rows[0].timings["fastsort"].waited = 1e-3
    assert verdict(run(1), crowded) is Verdict.NOISE


def test_too_few_samples_are_called_so(compare):
    status, output, _ = compare(run(1, samples=3), run(2, 2))
    assert status == 0
    assert "Too few samples to tell on 1" in output
    assert "No regression" not in output


def test_a_new_failure_is_a_regression(compare):
    new = run(2)
    del new.rows[0].timings["fastsort"]
    new.rows[0].failures["fastsort"] = "wrong result"
    assert compare(run(1), new)[0] == 1


def test_replays_and_triton_are_judged_too():
    old, new = run(1), run(2)
    for report, seconds in ((old, 1e-5), (new, 2e-5)):
        report.rows[0].replays["fastsort"] = Timing([seconds] * 9)
        report.rows[0].timings["Triton"] = Timing([seconds] * 9)
    slower = [change.name for change in changes(old, new) if change.verdict is Verdict.SLOWER]
    assert slower == ["int32, Triton", "int32, fastsort in a graph"]


def test_other_inputs_are_not_compared(compare):
    new = run(2, 5)
    new.rows[0].call = "sort int32 45"
    status, _, errors = compare(run(1), new)
    assert status == 2
    assert "nothing to compare" in errors


def test_differences_in_environment_route_and_facts_are_shown(compare):
    new = run(2, torch="2.12")
    new.rows[0].facts["bytes sent"] = "4096"
    new.rows[0].timings["fastsort"].how = "[red]buckets"
    lines = [line.split() for line in compare(run(1), new)[1].splitlines()]
    assert ["torch", "2.11", "2.12"] in lines
    assert ["int32:", "route", "route", "[red]buckets"] in lines
    assert ["int32:", "bytes", "sent", "-", "4096"] in lines
