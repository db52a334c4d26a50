"""Where measurements run.

A faulting kernel spoils its process's CUDA context, and a stuck one never returns. So a GPU is
driven from a child process, which is replaced after any error, and the run goes on.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from ctypes import Array, c_char
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, TypeVar

import torch

from fastsort.bench.errors import one_line

Announce = Callable[[str], None]
"""Names the step that is about to run, which is then blamed for any crash."""
Result = TypeVar("Result")


class Crash(Exception):
    def __init__(self, step: str, cause: str) -> None:
        super().__init__(step, cause)
        self.step, self.cause = step, cause


class Worker:
    """Runs functions in this process."""

    def close(self) -> None:
        pass

    def call(self, function: Callable[..., Result], *args: Any) -> Result:
        """`function(announce, *args)`."""
        steps = [""]
        try:
            return function(steps.append, *args)
        except Exception as error:
            raise Crash(steps[-1], one_line(error)) from error


class _Child(NamedTuple):
    process: BaseProcess
    pipe: Connection


class IsolatedWorker(Worker):
    """Runs functions in a child process, which must announce a step every `patience` seconds."""

    def __init__(self, device: torch.device, patience: float) -> None:
        self._device, self._patience = device, patience
        # The server imports torch once and never touches CUDA, so a new child starts quickly.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["torch"])
        self._step: Array[c_char] = self._context.RawArray(c_char, 256)
        self._beats = self._context.RawValue("q")
        self._child: _Child | None = None

    def close(self) -> None:
        if self._child:
            self._child.process.kill()
            self._child.process.join(self._patience)
            self._child.pipe.close()
            self._child = None

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        child = self._child = self._child or self._start()
        self._step.value = b""
        try:
            child.pipe.send((function, args))
            self._await(child.pipe)
            result, cause = child.pipe.recv()
        except TimeoutError:
            cause = f"no progress in {self._patience:g} s"
        except (EOFError, OSError):
            child.process.join(self._patience)
            cause = f"the process died with status {child.process.exitcode}"
        if cause is None:
            return result
        self.close()
        raise Crash(self._step.value.decode(errors="replace"), cause)

    def _await(self, pipe: Connection) -> None:
        beats, since = self._beats.value, time.monotonic()
        while not pipe.poll(0.25):
            if self._beats.value != beats:
                beats, since = self._beats.value, time.monotonic()
            elif time.monotonic() - since > self._patience:
                raise TimeoutError

    def _start(self) -> _Child:
        ours, theirs = self._context.Pipe()
        arguments = (theirs, self._device, self._step, self._beats)
        process = self._context.Process(target=_serve, args=arguments, daemon=True)
        process.start()
        theirs.close()
        return _Child(process, ours)


def _serve(pipe: Connection, device: torch.device, step: Array[c_char], beats: Any) -> None:
    def announce(name: str) -> None:
        step.value = name.encode()[: len(step) - 1]
        beats.value += 1

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    while True:
        try:
            function, args = pipe.recv()
        except EOFError:
            return
        try:
            if device.type == "cuda":
                torch.cuda.set_device(device)
            pipe.send((function(announce, *args), None))
        except Exception as error:
            pipe.send((None, one_line(error)))


def _leave_with_parent() -> None:
    """Or a stuck kernel would keep the GPU after the benchmark is killed."""
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def worker_for(device: torch.device, patience: float) -> Worker:
    return IsolatedWorker(device, patience) if device.type == "cuda" else Worker()
