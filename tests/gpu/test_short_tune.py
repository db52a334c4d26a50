"""`tune` of one knob, from the timings to a plan that reads them."""

import torch

import fastsort
from bench.conftest import private_cache  # noqa: F401
from bench.doubles import METHOD
from fastsort import dispatch
from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.tuning import KNOBS
from fastsort.bench import cli, tune
from fastsort.bench.suite import Session
from fastsort.bench.worker import Worker

KNOB = "network_length"


def test_a_short_tune_saves_what_the_plan_then_reads(cuda_target):
    name, device = cuda_target
    card = dispatch.load(name).card(device)
    if cuda_target.is_gpu:
        status = cli.main(["tune", "--only", KNOB, "--samples", "3", "--max-keys", "1e6"])
    else:  # The command refuses the emulator, whose time is not a speed.
        tuner = tune.Tuner(Session(METHOD, Worker()), card, name, most_keys=300)
        status = tune.conclude(tuner.run({KNOB: KNOBS[KNOB]}, 60, save=True), card, saved=True)
    assert status == 0
    assert table.saved(card)[KNOB] in KNOBS[KNOB].values
    plan = fastsort.explain(fastsort.sort, torch.zeros(2, 40, device=device))
    assert plan.route.tuning.startswith("measured")
