"""Compiles every contender at once before the timing starts, where one by one takes minutes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

from fastsort.bench.contenders.base import Contender
from fastsort.bench.environment import usable_cores
from fastsort.bench.measure import measure
from fastsort.bench.timing import Method
from fastsort.bench.worker import Crash, IsolatedWorker
from fastsort.bench.workloads import Workload

_MOST_LANES = 8
_LANE_BYTES = 8 << 30


def compile_ahead(
    method: Method,
    workloads: Sequence[Workload],
    contenders: Sequence[Contender],
    free_bytes: int,
    patience: float,
) -> None:
    compiling = [contender for contender in contenders if contender.compiles_on_first_call]
    lanes = min(_MOST_LANES, usable_cores() // 2, len(workloads), free_bytes // _LANE_BYTES)
    once = replace(method, samples=1, passes=1, replays=False)

    def call_each(lane: int) -> None:
        # Only a head start: a crash here happens again in the real run, which reports it.
        with closing(IsolatedWorker(method.device, patience)) as worker, suppress(Crash):
            for workload in workloads[lane::lanes]:
                worker.call(measure, once, workload.within(free_bytes // lanes), compiling, ())

    with ThreadPoolExecutor(_MOST_LANES) as pool:
        calls = pool.map(call_each, range(lanes if compiling and lanes > 1 else 0))
        for contender in contenders:
            contender.build(method.device, workloads)
        list(calls)
