"""Where one workload's time goes, kernel by kernel."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile, record_function

from fastsort import files
from fastsort.bench.contenders.base import Contender
from fastsort.bench.display import Table, duration, say, show
from fastsort.bench.errors import one_line
from fastsort.bench.timing import Method
from fastsort.bench.trial import Entry, Trial, WrongResult
from fastsort.bench.workloads import Workload

_CALLS = 5
_RANGE = "calls"
_UNSEEN = "(outside torch's operators: NumPy, Python)"


class Part(NamedTuple):
    name: str
    launches: float
    seconds: float
    """Both are for one call."""


def run(
    workload: Workload,
    contenders: Sequence[Contender],
    method: Method,
    trace: Path | None,
    nvtx: bool,
) -> int:
    trial = Trial(workload, method)
    say([f"{workload.name}: {workload.call}{' (shrunk)' if workload.shrunk_from else ''}"], "bold")
    entries: list[Entry] = []
    status = 0
    for contender in contenders:
        try:
            with contender.context():
                entries += filter(None, [trial.enter(contender)])
        except WrongResult as error:
            say([f"FAILED {contender.name}: wrong result: {error}"], "bold red")
            status = 1
        except RuntimeError as error:
            say([f"{contender.name} did not run: {one_line(error)}"], "bold red")
            status |= contender.ours
    if nvtx:  # Nsight and the PyTorch profiler cannot watch the same process.
        _mark_for_nsight(entries)
        return status
    on_gpu = method.on_gpu
    for entry in entries:
        with _profiler(on_gpu) as profiler:
            _run_in_range(entry, _RANGE, on_gpu)
        show(_table(entry, parts(profiler.events(), on_gpu), on_gpu))
    if trace:
        with _profiler(on_gpu) as profiler:
            for entry in entries:
                _run_in_range(entry, entry.contender.name, on_gpu)
        with TemporaryDirectory() as folder:
            draft = Path(folder, trace.name)
            profiler.export_chrome_trace(str(draft))
            files.write(trace, draft.read_bytes())
        say(["", f"Wrote {trace}: open it in Perfetto or chrome://tracing."])
    return status


def parts(events: Iterable[Any], on_gpu: bool) -> list[Part]:
    """Kernels, copies and fills on a GPU, and torch's operators on a CPU, in order of launch."""
    microseconds = defaultdict(list)
    for event in sorted(events, key=lambda event: event.time_range.start):
        if not on_gpu:
            name = _UNSEEN if event.name == _RANGE else event.name
            microseconds[name].append(event.self_cpu_time_total)
        elif event.device_type.name == "CUDA" and event.name != _RANGE:
            microseconds[event.name].append(event.time_range.elapsed_us())
    return [
        Part(name, 0 if name == _UNSEEN else len(times) / _CALLS, sum(times) / _CALLS / 1e6)
        for name, times in microseconds.items()
    ]


def short_name(kernel: str) -> str:
    """Without the return type, template arguments, parameters and inner namespaces."""
    if not kernel.startswith("void ") and "::" not in kernel:
        return kernel
    path = re.split(r"[<(]", kernel.removeprefix("void ").replace("(anonymous namespace)::", ""))[0]
    outer, *inner = path.split("::")
    # torch's elementwise kernels differ only by the functor among their template arguments.
    functor = re.search(
        r"\w+(?:Functor|_kernel_cuda|_kernel_impl|_cuda_out)\w*", kernel[len(path) :]
    )
    return "::".join([outer, *inner[-1:]]) + (f" ({functor[0]})" if functor else "")


def _profiler(on_gpu: bool) -> profile:
    return profile(activities=[ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if on_gpu else [])])


def _run_in_range(entry: Entry, name: str, on_gpu: bool) -> None:
    with entry.contender.context(), record_function(name):
        entry.run(_CALLS)
        if on_gpu:
            torch.cuda.synchronize()


def _mark_for_nsight(entries: Sequence[Entry]) -> None:
    with torch.cuda.profiler.profile():
        for entry in entries:
            name = entry.contender.name
            with entry.contender.context(), torch.cuda.nvtx.range(name):
                entry.run()
                torch.cuda.synchronize()
            say([f"Ran one call in the NVTX range {name!r}."])


def _table(entry: Entry, found: Sequence[Part], on_gpu: bool) -> Table:
    total = sum(part.seconds for part in found)
    name = "kernel" if on_gpu else "operator"
    rows = [
        {
            "time": duration(part.seconds),
            "share": f"{part.seconds / total:.0%}" if total else "",
            "launches" if on_gpu else "calls": f"{part.launches:g}" if part.launches else "",
            name: short_name(part.name),
        }
        for part in found
        if on_gpu or part.seconds > total / 200
    ]
    title = (
        f"{entry.contender.name} ({entry.recipe.how}): {duration(total)} in {name}s; "
        f"{duration(entry.seconds)} a call without the profiler"
    )
    return Table(title, rows or [{name: "the profiler saw none: is CUPTI available?"}], (name,))
