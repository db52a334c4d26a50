"""Times one workload for every contender. Runs in the measuring process."""

import gc
import os
import statistics
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import torch

from fastsort.bench.contenders.base import Contender, Unavailable
from fastsort.bench.errors import one_line
from fastsort.bench.results import Row, Timing
from fastsort.bench.timing import Context, Method, Series, interleave
from fastsort.bench.trial import Entry, Trial, WrongResult
from fastsort.bench.worker import Announce
from fastsort.bench.workloads import Workload

_REPLAYED_KEYS = 1 << 21
"""Up to here, the host's share of a call is large enough to show apart."""


class Machine(NamedTuple):
    free_bytes: int
    copy_bytes_per_second: float


def replay_step(contender: str) -> str:
    return f"{contender} in a graph"


def survey(announce: Announce, method: Method) -> Machine:
    if method.on_gpu:
        free_bytes, copied = torch.cuda.mem_get_info(method.device)[0], 1 << 30
    else:
        free_bytes, copied = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2, 1 << 26
    generator = torch.Generator(method.device)
    source = torch.rand(
        min(copied, free_bytes // 4) // 4, device=method.device, generator=generator
    )
    copy = partial(torch.empty_like(source).copy_, source)
    seconds = statistics.median([method.clock(copy) for _ in range(12)][3:])
    return Machine(free_bytes, 2 * source.nbytes / seconds)


def probe(announce: Announce, method: Method, contender: Contender) -> dict[str, str] | str:
    """The contender's versions, or why it cannot run."""
    try:
        return contender.probe(method.device)
    except Unavailable as reason:
        return str(reason)


def blank_row(workload: Workload) -> Row:
    return Row(
        workload.name,
        workload.call,
        workload.keys,
        shrunk_from=workload.shrunk_from,
        target=workload.target,
    )


def measure(
    announce: Announce,
    method: Method,
    workload: Workload,
    contenders: Sequence[Contender],
    skipped: Collection[str],
) -> Row:
    """Raises only where the process may be unfit to go on; the last step announced is to blame."""
    if method.on_gpu:
        gc.collect()  # An earlier workload's graph, freed during a capture, would spoil it.
        for contender in contenders:
            contender.release()
        torch.cuda.empty_cache()
    trial = Trial(workload, method)
    row = blank_row(workload)
    row.least_bytes = trial.input_bytes + trial.output_bytes

    @contextmanager
    def step(contender: Contender, name: str) -> Iterator[None]:
        announce(name)
        with contender.context():
            yield
        _synchronize(method)  # A kernel's fault must surface while its owner is announced.

    entries, peaks = [], {}
    for contender in contenders:
        if contender.name in skipped:
            continue
        try:
            with step(contender, contender.name):
                if entry := trial.enter(contender):
                    peaks[contender.name] = _peak_bytes(trial, entry)
                    entries.append(entry)
        except Exception as error:
            _synchronize(method)  # Raises again if the fault has spoilt the CUDA context.
            record(row, contender, contender.name, _describe(error))

    @contextmanager
    def turn(entry: Entry) -> Iterator[None]:
        with step(entry.contender, entry.contender.name):
            if entry.contender.replans:
                entry.run()
            yield

    all_series = [_call_series(method, entry, partial(turn, entry)) for entry in entries]
    interleave(method.clock, all_series, method.waited)
    for entry, series in zip(entries, all_series, strict=True):
        name = entry.contender.name
        _, waited = min(zip(series.seconds, series.waits, strict=True))
        row.timings[name] = Timing(series.seconds, entry.recipe.how, peaks[name], waited)
        if entry.difference:
            row.notes[name] = f"timed, but its result is not the reference's: {entry.difference}"

    if method.replays and method.on_gpu and workload.keys <= _REPLAYED_KEYS:
        replayed = {}
        for entry in entries:
            name = replay_step(entry.contender.name)
            if entry.recipe.capturable and name not in skipped:
                context = partial(step, entry.contender, name)
                try:
                    replayed[entry.contender.name] = _replay_series(trial, entry, context)
                except WrongResult as error:
                    record(row, entry.contender, name, _describe(error))
        interleave(method.clock, list(replayed.values()))
        row.replays = {name: Timing(series.seconds) for name, series in replayed.items()}
    return row


def record(row: Row, contender: Contender, step: str, trouble: str) -> None:
    (row.failures if contender.ours else row.notes)[step] = trouble


def _describe(error: Exception) -> str:
    if isinstance(error, WrongResult):
        return f"wrong result: {error}"
    return str(error) if isinstance(error, Unavailable) else one_line(error)


def _synchronize(method: Method) -> None:
    if method.on_gpu:
        torch.cuda.synchronize()


def _peak_bytes(trial: Trial, entry: Entry) -> int | None:
    if not trial.method.on_gpu:
        return None
    peak = entry.contender.peak_bytes(entry.run_first)
    return max(0, peak - trial.output_bytes) + entry.recipe.held_bytes


def _call_series(method: Method, entry: Entry, context: Context) -> Series:
    calls = method.calls_in_sample(entry.seconds)
    wanted = method.samples_in_pass(None if entry.contender.ours else calls * entry.seconds)
    return Series(context, partial(entry.run, calls), calls, wanted)


def _replay_series(trial: Trial, entry: Entry, context: Context) -> Series:
    """One graph that calls the recipe on every copy of the input."""
    graph = torch.cuda.CUDAGraph()
    with context():
        with torch.cuda.graph(graph):
            for copy in entry.copies[1:]:
                entry.recipe.call(*copy)
            result = entry.run_first()
        # Twice, as state that a replay fails to reset shows only the second time.
        for _ in range(2):
            graph.replay()
            difference = trial.check(entry.recipe, result)
            if difference and not entry.difference:
                raise WrongResult(difference)
    return Series(context, graph.replay, len(entry.copies), trial.method.samples_in_pass())
