"""Builds, tests and benchmarks on this machine's GPU, offline, with the running Python.

Every stage runs whatever the earlier ones did, and all of them end within the time limit.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import toolkit
from develop import EXTENSION, ROOT

PYTEST = (sys.executable, "-m", "pytest", "-q", "-rfE", "--tb=short", "-p", "no:cacheprovider")
# The seconds that each stage is sure to get. It may also use whatever the later ones do not need.
RESERVED_SECONDS = {"build": 0, "test": 80, "large": 35, "sanitize": 45, "bench": 150}
SUMMARY_LINES = 15


class Job(NamedTuple):
    """One command. The jobs of a stage run side by side."""

    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = {}


class Outcome(NamedTuple):
    name: str
    failure: str | None
    seconds: float
    log: Path


def jobs_of(stage: str, result: Path, rehearsal: bool) -> list[Job]:
    if stage == "build":
        targets = ["_cuda", "hardware_probes", *(["_emulator"] if rehearsal else [])]
        return [Job(stage, [sys.executable, "tools/develop.py", *targets], {"PIP_NO_INDEX": "1"})]
    if stage == "test":
        if rehearsal:
            return [test_job("test", "gpu")]
        # Apart, so that Triton's compiling cannot use up the time of the CUDA tests.
        return [
            test_job("test", "(cuda or cupy or gpu) and not triton and not emulator"),
            test_job("triton", "triton and not cpu"),
        ]
    if stage == "large":
        backend = "emulator" if rehearsal else "cuda"
        return [Job(stage, [*PYTEST, "-rfEs", "tests/gpu/test_large.py", "-k", backend])]
    if stage == "sanitize":
        command = [sys.executable, "-m", "kernels.tour", "_emulator" if rehearsal else "cuda"]
        if rehearsal:
            return [Job(stage, command)]
        return [sanitizer_job(tool, command) for tool in ("memcheck", "racecheck", "synccheck")]
    workloads = ["--only", "tiny"] if rehearsal else ["--all"]
    return [Job(stage, [sys.executable, "-m", "fastsort.bench", *workloads, "--json", result])]


def test_job(name: str, selection: str) -> Job:
    workers = min(8, max(1, len(os.sched_getaffinity(0)) // 2))
    options = [f"-n{workers}", "--dist=worksteal", "--ignore=tests/gpu/test_large.py"]
    return Job(name, [*PYTEST, *options, "-k", selection], {"OMP_NUM_THREADS": "1"})


def sanitizer_job(tool: str, command: Sequence[str]) -> Job:
    program = toolkit.find_program("compute-sanitizer") or "compute-sanitizer"
    options = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=fastsort"]
    options += ["--report-api-errors", "no"]  # torch probes with calls that are allowed to fail.
    # Without torch's cache each tensor is an allocation of its own, whose bounds memcheck knows.
    return Job(tool, [program, *options, *command], {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})


def run_jobs(jobs: Sequence[Job], seconds: float, logs: Path) -> list[Outcome]:
    started = time.monotonic()
    folders = [f"{ROOT}/src", f"{ROOT}/tests", os.environ.get("PYTHONPATH")]
    search_path = os.pathsep.join(filter(None, folders))
    environment = {**os.environ, "PYTHONPATH": search_path, "PYTHONUNBUFFERED": "1"}
    outcomes, running = [], []
    with contextlib.ExitStack() as cleanup:
        for job in jobs:
            log = logs / f"{job.name}.log"
            try:
                process = subprocess.Popen(
                    job.command,
                    cwd=ROOT,
                    env=environment | dict(job.environment),
                    stdout=cleanup.enter_context(log.open("w")),
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                outcomes.append(Outcome(job.name, f"could not start: {error}", 0, log))
                continue
            cleanup.callback(stop, process)
            running.append((job, process, log))
        for job, process, log in running:
            failure = wait_for(process, started + seconds)
            outcomes.append(Outcome(job.name, failure, time.monotonic() - started, log))
    return outcomes


def wait_for(process: subprocess.Popen[bytes], deadline: float) -> str | None:
    try:
        status = process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        # An interrupted pytest still reports the failures that it has seen.
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
        return "ran out of time"
    return f"exit status {status}" if status else None


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ends the job's children too: a hung kernel would spoil the later stages."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def card_name() -> str | None:
    """The GPU's name as a file name, if torch can use one."""
    script = "import torch; print(torch.cuda.get_device_name())"
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if answer.returncode:
        return None
    return "-".join(re.findall(r"[a-z0-9]+", answer.stdout.lower())).removeprefix("nvidia-")


def summarise(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.failure:
            lines = outcome.log.read_text(errors="replace").splitlines()[-SUMMARY_LINES:]
            print(f"\n== the end of {outcome.log}", *(line[:160] for line in lines), sep="\n")
    print("\n== summary")
    for outcome in outcomes:
        verdict = f"FAILED, {outcome.failure}" if outcome.failure else "passed"
        print(f"{outcome.name:<10}{outcome.seconds:5.0f} s  {verdict}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(RESERVED_SECONDS)}; default: all")
    parser.add_argument("--seconds", type=float, default=470, help="the time limit")
    parser.add_argument("--logs", type=Path, default=ROOT / "build/gpu-check", help="a folder")
    parser.add_argument("--rehearse", action="store_true", help="run what needs no GPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(RESERVED_SECONDS):
        parser.error(f"the stages are {', '.join(RESERVED_SECONDS)}, not {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    deadline = time.monotonic() + arguments.seconds
    card = "rehearsal" if arguments.rehearse else card_name()
    if card is None:
        sys.exit(f"{sys.executable} has no torch that sees a GPU. To rehearse, pass --rehearse.")
    logs = arguments.logs.resolve()
    logs.mkdir(parents=True, exist_ok=True)
    result = logs / f"{card}.json"
    result.unlink(missing_ok=True)

    stages = [stage for stage in RESERVED_SECONDS if stage in (arguments.stages or [stage])]
    outcomes: list[Outcome] = []
    for position, stage in enumerate(stages):
        remaining = deadline - time.monotonic()
        reserved = sum(RESERVED_SECONDS[later] for later in stages[position + 1 :])
        seconds = max(remaining - reserved, remaining / (len(stages) - position))
        print(f"\n== {stage}, for at most {seconds:.0f} s", flush=True)
        for outcome in run_jobs(jobs_of(stage, result, arguments.rehearse), seconds, logs):
            print(outcome.log.read_text(errors="replace"), flush=True)
            outcomes.append(outcome)
            if stage == "build" and outcome.failure:
                EXTENSION.unlink(missing_ok=True)  # Or the next stages would judge older code.

    summarise(outcomes)
    # Without the extension, the times would be those of a fallback.
    if result.exists() and EXTENSION.exists() and not arguments.rehearse:
        results = ROOT / "benchmarks/results"
        results.mkdir(exist_ok=True)
        if (results / result.name).exists() and json.loads(result.read_text())["unfinished"]:
            print(f"the benchmark did not finish, so its rows stay in {result}")
        else:
            print(f"wrote {shutil.copyfile(result, results / result.name)}")
    return int(any(outcome.failure for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
