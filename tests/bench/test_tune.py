"""`tune` rehearsed on the emulator. The clock is scripted, as emulated time is not speed."""

import itertools
from dataclasses import replace

import pytest
import torch

import fastsort
from bench.doubles import CPU, METHOD
from fastsort import dispatch
from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.tuning import KNOBS, Knob, Tuning
from fastsort.bench import tune
from fastsort.bench.suite import Session
from fastsort.bench.worker import Worker

NAME = "network_length"
DEFAULT = Tuning().network_length
OTHER = next(value for value in KNOBS[NAME].values if value != DEFAULT)
KNOB = {NAME: Knob((OTHER, DEFAULT), (("sort", "int32", (2, 40)), ("argsort", "bool", (9,))))}


@pytest.fixture
def card():
    if cause := dispatch.refusal("emulator", CPU):
        pytest.skip(cause)
    return dispatch.load("emulator").card(CPU)


def tuner(card, seconds, samples=5):
    """`seconds` gives a sample's time from the tuning that the plan would see."""

    def clock(work):
        work()
        return seconds(table.tuning_for(card)[0]) if table._overrides else 1.0

    session = Session(replace(METHOD, clock=clock, samples=samples), Worker())
    return tune.Tuner(session, card, "emulator", most_keys=300)


def test_a_clear_winner_is_saved_and_the_plan_uses_it(card, capsys, served):
    def explained():
        with fastsort.use_backend("emulator"):
            return fastsort.explain(fastsort.sort, torch.zeros(2, 40)).route.tuning

    assert explained() == "default"
    report = tuner(card, lambda t: 0.8 if t.network_length == OTHER else 1).run(KNOB, 1e9, True)
    assert tune.conclude(report, card, saved=True) == 0
    assert table.tuning_for(card)[0] == Tuning(network_length=OTHER)
    assert explained().startswith("measured")
    assert set(served) == {"emulator"}
    output = capsys.readouterr().out
    assert f"{NAME}: {OTHER} wins" in output
    assert all(text in output for text in ("800 ms ±0%", "1.00 s ±0%", "-20.0%"))


def test_a_gain_within_the_spread_keeps_the_default(card):
    jitter = {value: itertools.cycle((0.8, 0.9, 1, 1.1, 1.2)) for value in (OTHER, DEFAULT)}

    def seconds(tuning):
        return next(jitter[tuning.network_length]) * (0.9 if tuning.network_length == OTHER else 1)

    tuner(card, seconds).run(KNOB, 1e9, save=True)
    assert table.saved(card) == {NAME: DEFAULT}


def test_a_wrong_variant_never_wins_and_fails_the_command(card, monkeypatch):
    backend = type(dispatch.load("emulator"))
    sort = backend.sort_to_new

    def wrong_for_one_value(self, keys, dim, descending, *outputs):
        flipped = table.tuning_for(card)[0].network_length == OTHER and keys.dtype == torch.int32
        return sort(self, keys, dim, flipped, *outputs)

    monkeypatch.setattr(backend, "sort_to_new", wrong_for_one_value)
    report = tuner(card, lambda t: 0.5 if t.network_length == OTHER else 1).run(KNOB, 1e9, True)
    assert table.saved(card) == {NAME: DEFAULT}
    assert tune.conclude(report, card, saved=True) == 1


def test_a_knob_cut_short_by_the_budget_keeps_its_earlier_value(card, capsys):
    table.save(card, {NAME: OTHER})
    short = replace(tuner(card, lambda t: 1), now=itertools.count().__next__)
    report = short.run(KNOB, budget=1.5, save=True)
    tune.conclude(report, card, saved=True)
    assert (len(report.rows), table.saved(card)) == (1, {NAME: OTHER})
    assert f"tune --only {NAME}" in capsys.readouterr().out


def test_every_knobs_values_are_right_and_a_dry_run_saves_nothing(card):
    report = tuner(card, lambda t: 1, samples=1).run(KNOBS, 1e9, save=False)
    assert len(report.rows) == sum(len(knob.probes) for knob in KNOBS.values())
    assert [row.failures for row in report.rows if row.failures] == []
    assert not table.path_for(card).exists()
