"""Route torch's own sort, unique and selection through fastsort, by overriding their kernels.

At the dispatcher, the patch reaches methods, names imported earlier, other threads, TorchScript and
torch's C++ callers. Autograd stays torch's own, and other operators pay nothing.
"""

import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch

from fastsort.ops import overrides
from fastsort.report import Report
from fastsort.torch_internals import has_kernel, is_plain, untraced


class _Switch:
    """The override for one kind of device.

    Once registered it stays, and is only switched off: removing a kernel would free it under the
    threads that are running it.
    """

    def __init__(self, dispatch_key: str) -> None:
        self._key = dispatch_key
        self._library: Any = None
        self.holders = 0
        """The `patch()` calls in force."""

    def register(self) -> None:
        if self._library is not None:
            return
        self._library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            # A build of torch without CUDA has nothing to override there.
            if not has_kernel("aten::sort.stable", self._key):
                return
            for name, serve in overrides.KERNELS.items():
                if has_kernel(f"aten::{name}", self._key):
                    self._replace(name, self._key, partial(self._kernel, name, serve))
            for name, serve in overrides.COMPOSITES.items():
                # torch takes them apart at the autograd key, or in inference mode at the device's.
                for key in (f"Autograd{self._key}", self._key):
                    self._replace(name, key, partial(self._composite, name, serve))

    def _replace(self, name: str, key: str, kernel: Callable[..., Any]) -> None:
        original = torch.library.get_kernel(f"aten::{name}", key).call_boxed
        self._library.impl(name, untraced(partial(kernel, original)), key, with_keyset=True)

    def _composite(
        self, name: str, serve: Any, original: Any, keyset: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        if is_plain([each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]):
            return self._kernel(name, serve, original, keyset, *args, **kwargs)
        if type(args[0]) in (torch.Tensor, torch.nn.Parameter):  # Others may have no true shape.
            _hand_back(name, args[0], "under autograd or tracing torch splits it, into a sort")
        return original(keyset, *args, **kwargs)

    def _kernel(
        self, name: str, serve: Any, original: Any, keyset: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        if not self.holders:
            _hand_back(name, args[0], f"{self._key} tensors are not patched")
            return original(keyset, *args, **kwargs)
        tell = partial(_report.add, name) if _report else None
        return overrides.serve(serve, partial(original, keyset), tell, *args, **kwargs)


def _hand_back(name: str, input: torch.Tensor, why: str) -> None:
    if _report and not overrides.is_inside():
        _report.add(name, input, False, why)


_SWITCHES = {"cuda": _Switch("CUDA"), "cpu": _Switch("CPU")}
_lock = threading.RLock()
_unpatches = 0
_report: Report | None = None


def start_report() -> Report:
    """Count torch's calls from now on, those on a device that is not patched too."""
    global _report
    with _lock:
        for switch in _SWITCHES.values():
            switch.register()
    _report = Report()
    return _report


class Patch(AbstractContextManager[None]):
    """As a context manager, undoes its own `patch()` call, and no other."""

    def __init__(self, switches: list[_Switch]) -> None:
        self._switches = switches
        self._unpatches = _unpatches

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        with _lock:
            while self._switches and self._unpatches == _unpatches:
                self._switches.pop().holders -= 1


def patch(devices: str | Iterable[str] = ("cuda",)) -> Patch:
    """Make torch's sort, unique and selection use fastsort on these kinds of device: "cuda", "cpu".

    It takes effect at once, in every thread. What fastsort cannot serve goes to torch's kernel.
    """
    kinds = [devices] if isinstance(devices, str) else list(devices)
    for kind in kinds:
        if kind not in _SWITCHES:
            raise ValueError(f"devices may hold 'cuda' and 'cpu', not {kind!r}")
    switches = [_SWITCHES[kind] for kind in kinds]
    with _lock:
        for switch in switches:
            switch.register()
            switch.holders += 1
        return Patch(switches)


def unpatch() -> None:
    """Send every call to torch's own kernels again."""
    global _unpatches
    with _lock:
        _unpatches += 1
        for switch in _SWITCHES.values():
            switch.holders = 0
