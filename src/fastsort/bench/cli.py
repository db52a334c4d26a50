"""The commands. Each exits with 0, with 1 on a wrong result or a regression, or 2 on bad usage."""

import math
import os
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import torch

from fastsort import dispatch, files
from fastsort.backends.cuda.hosts import CUDA
from fastsort.backends.cuda.plan.tuning import KNOBS
from fastsort.bench import breakdown, compare, custom, plot, results, summary, tune, workloads
from fastsort.bench.ahead import compile_ahead
from fastsort.bench.contenders import line_up
from fastsort.bench.contenders.fastsort import Fastsort
from fastsort.bench.contenders.torch import Torch
from fastsort.bench.display import Table, progress, say, show
from fastsort.bench.errors import UsageError
from fastsort.bench.parser import parse
from fastsort.bench.results import FASTSORT, Report
from fastsort.bench.suite import Session
from fastsort.bench.tables import print_report
from fastsort.bench.timing import Method
from fastsort.bench.worker import Worker, worker_for
from fastsort.bench.workloads import Workload

_QUICK_SECONDS = 40
"""Keeps the default run within a minute on a slow or busy machine."""
_CUSTOM_FLAGS = ("shape", "dtype", "distribution", "input", "function", *custom.OPTIONS)


def main(words: Sequence[str]) -> int:
    try:
        args = parse(words)
        if threads := getattr(args, "threads", None):
            torch.set_num_threads(threads)
        return _COMMANDS[args.command](args)
    except (UsageError, OSError) as error:
        say([f"fastsort.bench: {error}"], stderr=True)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(args: Namespace) -> int:
    if args.list:
        show(Table("Workloads", [_listing(w) for w in workloads.SUITE], ("call", "stands for")))
        return 0
    chosen = _chosen(args, args.only, args.all)
    seconds = math.inf if chosen or args.samples or args.passes else _QUICK_SECONDS
    chosen = chosen or workloads.select(workloads.QUICK)
    if args.plot:
        plot.check(args.plot)
    _check_backend(args.backend, args.device)
    if not torch.cuda.is_available():
        say(["No GPU found: timing the CPU route. These times say nothing about a GPU."], "bold")
    method = _method(args)
    interim, interrupted = _interim_file(args.json), False
    contenders = line_up(args.backend, args.device, args.cub_source)
    contenders = [c for c in contenders if c.name.lower().partition("+")[0] not in args.without]
    with closing(worker_for(args.device, args.timeout)) as worker:
        session = Session(method, worker)
        chosen = [session.fit(workload, args.max_keys) for workload in chosen]
        report = session.open_report(contenders)
        # fastsort stays in even so: its rows then fail, and the peers' times are still taken.
        contenders = [c for c in contenders if c.name == FASTSORT or c.name not in report.missing]
        if method.on_gpu:
            progress("compiling the other contenders, which is slow only the first time")
            compile_ahead(method, chosen, contenders, session.machine.free_bytes, args.timeout)
        try:
            for step, workload in enumerate(session.fill(report, chosen, contenders, seconds), 1):
                progress(f"[{step}/{len(chosen) * method.passes}] {workload.name}")
                if interim and report.rows:
                    results.save(report, interim)  # A run that is cut short keeps its rows.
        except KeyboardInterrupt:
            if not report.rows:
                raise
            interrupted = True
            args.json = interim or args.json
            args.plot = _interim_file(args.plot) or args.plot
    progress("")
    status = _deliver(report, args)
    if interim and interim != args.json:
        interim.unlink(missing_ok=True)
    return status or (130 if interrupted else 0)


def _interim_file(path: Path | None) -> Path | None:
    """Where an unfinished run may be saved: only a whole one replaces an existing file."""
    if path is None or files.is_stream(path):
        return None
    spares = (path.with_name(f"{path.stem}.partial{number}{path.suffix}") for number in count(1))
    return next(spare for spare in spares if not spare.exists()) if path.exists() else path


def _breakdown(args: Namespace) -> int:
    chosen = _chosen(args, args.only and [args.only], everything=False)
    if not chosen:
        raise UsageError("name a workload (python -m fastsort.bench --list), or give --shape")
    if args.trace and len(chosen) > 1:
        raise UsageError(f"--trace takes one workload, such as {chosen[0].name}")
    _check_backend(args.backend, args.device)
    if args.device.type == "cuda":
        torch.cuda.set_device(args.device)
    elif args.nvtx:
        raise UsageError("--nvtx needs a GPU")
    session = Session(Method.default(args.device), Worker())
    contenders = (Fastsort(FASTSORT, args.backend), Torch())
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # The profiler's own chatter.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torch.profiler")
        return max(
            breakdown.run(fitted, contenders, session.method, args.trace, args.nvtx)
            for fitted in (session.fit(workload, args.max_keys) for workload in chosen)
        )


def _compare(args: Namespace) -> int:
    return compare.run(results.load(args.old), results.load(args.new), args.threshold / 100)


def _show(args: Namespace) -> int:
    if args.plot:
        plot.check(args.plot)
    return _deliver(results.load(args.file), args)


def _tune(args: Namespace) -> int:
    if args.device.type != "cuda":
        raise UsageError("tune times the CUDA kernels, and needs an NVIDIA GPU")
    _check_backend("cuda", args.device)
    card = CUDA.card(args.device)
    knobs = {name: KNOBS[name] for name in args.only or KNOBS}
    say([card.name], "bold")
    with closing(worker_for(args.device, args.timeout)) as worker:
        session = Session(replace(_method(args), replays=False), worker)
        tuner = tune.Tuner(session, card, "cuda", args.max_keys)
        report = tuner.run(knobs, args.budget, save=not args.dry_run)
    if args.json:
        results.save(report, args.json)
    return tune.conclude(report, card, saved=not args.dry_run)


def _distributed(args: Namespace) -> int:
    from fastsort.bench import distributed

    report = distributed.run(args)
    return _deliver(report, args) if report else 0


def _deliver(report: Report, args: Namespace) -> int:
    print_report(report)
    for flag, write in (("json", results.save), ("plot", plot.draw)):
        if path := getattr(args, flag, None):
            write(report, path)
            say([f"Wrote {path}"])
    return 1 if summary.failures(report) else 0


def _chosen(args: Namespace, names: list[str] | None, everything: bool) -> list[Workload]:
    given = [f"--{flag}" for flag in _CUSTOM_FLAGS if getattr(args, flag) is not None]
    if names and everything:
        raise UsageError("use --all or --only, not both")
    if given and (names or everything):
        raise UsageError(f"{given[0]} does not go with named workloads; --max-keys shrinks those")
    if not given:
        return list(workloads.SUITE) if everything else workloads.select(names or [])
    job = custom.job_from(args)
    if args.input is None:
        return [custom.generated(job, args.dtype, args.shape, args.distribution)]
    if given[0] != "--input":
        raise UsageError(f"{given[0]} does not go with --input, as the file decides it")
    return [custom.from_file(job, args.input)]


def _check_backend(name: str, device: torch.device) -> None:
    if name not in dispatch.BACKEND_NAMES:
        raise UsageError(f"the backend {name!r} is not one of {', '.join(dispatch.BACKEND_NAMES)}")
    interpreted = device.type == "cpu" or os.environ.get("TRITON_INTERPRET") == "1"
    if name == "emulator" or (name == "triton" and interpreted):
        raise UsageError(f"the {name} backend would be emulated here, and its time is not a speed")
    if name != "auto" and (cause := dispatch.refusal(name, device)):
        raise UsageError(f"the {name} backend cannot run on {device}: {cause}")


def _method(args: Namespace) -> Method:
    method = Method.default(args.device)
    samples = args.samples or method.samples
    passes = min(getattr(args, "passes", None) or method.passes, samples)
    return replace(method, samples=samples, passes=passes)


def _listing(workload: Workload) -> dict[str, str]:
    return {
        "workload": workload.name,
        "call": workload.call,
        "stands for": workload.stands_for,
        "target": f"{workload.target:g}x" if workload.target else "",
    }


_COMMANDS = {
    "run": _run,
    "breakdown": _breakdown,
    "compare": _compare,
    "show": _show,
    "tune": _tune,
    "distributed": _distributed,
}
