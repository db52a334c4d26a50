"""A checked call. Every way into fastsort builds one, and each operation has its own kind."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from fastsort.backends.base import Backend, Thresholds


class Call(ABC):
    keys: Tensor
    """The first tensor of keys, whose device decides which backends can serve the call."""

    @abstractmethod
    def outruns_torch(self, thresholds: Thresholds) -> bool:
        """Whether the backend that has these thresholds is faster than torch on this call."""

    @abstractmethod
    def run(self, backend: Backend) -> Any:
        """The outputs, from the backend's primitives."""

    def torch_is_exact(self) -> bool:
        """Whether torch's own kernel for this call gives fastsort's result."""
        return False
