"""What runs the kernels: a GPU, or the emulator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Concatenate

import torch

from fastsort.backends.cuda.backend import Arguments, KernelBackend, Result
from fastsort.backends.cuda.launcher import Launcher, PoisoningLauncher
from fastsort.plan.tuning import Card


class CudaBackend(KernelBackend):
    name = "cuda"
    extension = "fastsort._cuda"

    def __init__(self) -> None:
        super().__init__()
        self._cards: dict[torch.device, Card] = {}

    def refusal(self, device: torch.device) -> str | None:
        if device.type != "cuda" or torch.version.hip:
            return "it takes tensors on an NVIDIA GPU"
        try:
            self.card(device)
        except ImportError as error:
            return (
                f"its extension is not installed ({error}): reinstall fastsort on Linux "
                "without FASTSORT_NO_CUDA"
            )
        except RuntimeError as error:
            return (
                f"its extension failed to start ({error}): update the driver (CUDA 13 needs 580), "
                "or reinstall fastsort with a CUDA toolkit that suits this driver and card"
            )
        return None

    def card(self, device: torch.device) -> Card:
        if (card := self._cards.get(device)) is None:
            probe = self.kernels.probe_device
            with torch.cuda.device(device):
                card = self._cards[device] = Card(*probe(torch.cuda.current_device()))
        return card

    def run(
        self,
        device: torch.device,
        work: Callable[Concatenate[Launcher, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        # The public forms of these two calls build Python objects, and take several microseconds.
        index = device.index
        if index != torch._C._cuda_getDevice():
            with torch.cuda.device(index):
                return self.run(device, work, *args, **kwargs)
        queue = self.kernels.Queue(index, torch._C._cuda_getCurrentRawStream(index))
        return work(Launcher(self.target(device), queue, device), *args, **kwargs)


class EmulatorBackend(KernelBackend):
    """Tests may set `kernels` to another build of the emulator."""

    name = "emulator"
    extension = "fastsort._emulator"

    def refusal(self, device: torch.device) -> str | None:
        if device.type != "cpu":
            return "it takes CPU tensors"
        try:
            self.card(device)
        except ImportError as error:
            return f"it is only in a development build ({error}): run `make setup` in a checkout"
        return None

    def card(self, device: torch.device) -> Card:
        return Card(*self.kernels.probe_device(0))

    def run(
        self,
        device: torch.device,
        work: Callable[Concatenate[Launcher, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        launcher = PoisoningLauncher(self.target(device), self.kernels.Queue(0, 0), device)
        return work(launcher, *args, **kwargs)
