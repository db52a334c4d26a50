"""Which backend serves a call."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module

import torch
from torch.compiler import is_dynamo_compiling

from fastsort.backends.base import Backend
from fastsort.backends.torch import TORCH
from fastsort.call import Call

_HOMES = {
    "cuda": "cuda.hosts",
    "triton": "triton.backend",
    "numpy": "cpu.backend",
    "torch": "torch",
    "emulator": "cuda.hosts",
}
BACKEND_NAMES = ("auto", *_HOMES)
_PREFERENCES = {"cuda": ("cuda", "triton"), "cpu": ("numpy",)}

_choice = ContextVar("fastsort backend", default=os.environ.get("FASTSORT_BACKEND") or "auto")
requested_name = _choice.get
"""The name in force in this thread or task, which may be auto."""
_compiled_choices: list[str] = []
"""The blocks that torch.compile is inside. Only its own picture of this list is ever filled."""
latest = threading.local()
"""Its `backend` is this thread's last choice, for the patch's report."""


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Serve this thread's or asyncio task's calls with one backend, which raises if it cannot.

    The names are auto, cuda, triton, numpy, torch and, in a development build, emulator.
    The environment variable FASTSORT_BACKEND, read at import, sets the default.
    """
    _check_name(name, "name")
    if is_dynamo_compiling():
        _compiled_choices.append(name)
        try:
            yield
        finally:
            _compiled_choices.pop()
        return
    previous = _choice.get()
    _choice.set(name)
    try:
        yield
    finally:
        _choice.set(previous)


def compiled_choice() -> str | None:
    """The name that the function being compiled has chosen. Its operators carry it to run time."""
    return _compiled_choices[-1] if _compiled_choices else None


def choose(call: Call) -> Backend:
    """The backend that serves `call`. On the hot path."""
    name = _choice.get()
    if name != "auto":
        backend = _named(name, call.keys.device)
    else:
        backend = _preferred(call.keys.device)
        if backend.thresholds is not None and not call.outruns_torch(backend.thresholds):
            backend = TORCH
    latest.backend = backend
    return backend


def reason_for(backend: Backend, device: torch.device) -> str:
    """Why `choose` gave `backend`."""
    if _choice.get() != "auto":
        return "it was asked for by name"
    preferred, refusals = _first_able(device)
    if backend is not preferred:
        verdict = f"torch is at least as fast as the {preferred.name} backend on this call"
    else:
        verdict = f"it is the fastest that runs on {device}"
    return "; ".join((verdict, *refusals))


@cache
def load(name: str) -> Backend:
    """The backend of that name, imported on first use."""
    backend: Backend = getattr(import_module(f"fastsort.backends.{_HOMES[name]}"), name.upper())
    return backend


@cache
def refusal(name: str, device: torch.device) -> str | None:
    """Why the backend of that name cannot run on `device`; None if it can."""
    try:
        backend = load(name)
    except ImportError as error:
        return f"it failed to import ({error}): reinstall fastsort"
    return backend.refusal(device)


@cache
def _named(name: str, device: torch.device) -> Backend:
    _check_name(name, "FASTSORT_BACKEND")
    if cause := refusal(name, device):
        raise RuntimeError(f"fastsort's {name} backend cannot run on {device}: {cause}")
    return load(name)


def _first_able(device: torch.device) -> tuple[Backend, list[str]]:
    refusals: list[str] = []
    for name in _PREFERENCES.get(device.type, ()):
        cause = refusal(name, device)
        if cause is None:
            return load(name), refusals
        refusals.append(f"the {name} backend cannot run on {device}: {cause}")
    return TORCH, refusals


@cache
def _preferred(device: torch.device) -> Backend:
    backend, refusals = _first_able(device)
    if refusals and device.type == "cuda":
        message = f"fastsort falls back to its slower {backend.name} backend, as "
        warnings.warn(message + "; and ".join(refusals), RuntimeWarning, stacklevel=2)
    return backend


def _check_name(name: str, argument: str) -> None:
    if name not in BACKEND_NAMES:
        raise ValueError(f"{argument} must be one of {', '.join(BACKEND_NAMES)}, not {name!r}")
