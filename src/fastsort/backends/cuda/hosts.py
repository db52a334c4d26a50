"""What runs the kernels: a GPU, or the emulator."""

from functools import lru_cache

import torch
from torch import Tensor

from fastsort.backends.cuda.backend import KernelBackend
from fastsort.backends.cuda.launcher import Launcher
from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.tuning import Card
from fastsort.memory import Allocator, Sizes, caller
from fastsort.torch_internals import allocate_on_cpu, allocate_on_gpu, current_stream

_CACHED_LAUNCHERS = 256


class CudaBackend(KernelBackend):
    name = "cuda"
    extension = "fastsort._cuda"

    def __init__(self) -> None:
        super().__init__()
        self._cards: dict[torch.device, Card] = {}
        self._launcher = lru_cache(_CACHED_LAUNCHERS)(self._new_launcher)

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
        except self.kernels.Incompatible as error:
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

    def launcher(self, device: torch.device) -> Launcher | None:
        index = device.index  # An int is a cheaper key.
        if (stream := current_stream(index)) is None:
            return None
        return self._launcher(index, stream, caller.allocator, table.revision)

    def _new_launcher(
        self, index: int, stream: int, allocator: Allocator | None, revision: int
    ) -> Launcher:
        """Threads share it: it holds no state of a call."""
        queue = self.kernels.Queue(index, stream)
        return Launcher(
            self.target(torch.device("cuda", index)), queue, allocator or allocate_on_gpu
        )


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

    def launcher(self, device: torch.device) -> Launcher | None:
        return Launcher(self.target(device), self.kernels.Queue(0, 0), _allocate_poisoned)


def _allocate_poisoned(shape: Sizes, strides: Sizes, dtype: torch.dtype) -> Tensor:
    """Memory that a kernel fails to write does not look right by chance."""
    tensor = (caller.allocator or allocate_on_cpu)(shape, strides, dtype)
    tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).fill_(0xA5)
    return tensor


CUDA, EMULATOR = CudaBackend(), EmulatorBackend()
