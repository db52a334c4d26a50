"""Builds benchmarks/cub/peer.cu, one algorithm and key type at a time, and calls it."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from fastsort.bench import nvcc
from fastsort.bench.inputs import dtype_name
from fastsort.torch_internals import current_stream

SOURCE = "peer.cu"
_KEY_TYPES = {
    torch.bool: "uint8_t",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float32: "float",
    torch.float64: "double",
}
_BUFFERS = ("workspace", "keys", "sorted", "payload", "order", "wide", "offsets", "total")


class Arguments(ctypes.Structure):
    """The struct of the same name in peer.cu."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in (*_BUFFERS, "stream")),
        ("workspace_bytes", ctypes.c_size_t),
        *((name, ctypes.c_int) for name in ("device", "count", "segments", "end_bit")),
    )


Entry = Callable[[Arguments], bytes | None]


class Unit(NamedTuple):
    algorithm: str
    dtype: torch.dtype
    descending: bool


def build(folder: Path, unit: Unit, architecture: str) -> Path:
    key = _KEY_TYPES.get(unit.dtype, f"{dtype_name(unit.dtype)}_t")
    macros = {
        "PEER_ALGORITHM": unit.algorithm,
        "PEER_KEY": key,
        "PEER_DESCENDING": int(unit.descending),
    }
    return nvcc.shared_library(folder / SOURCE, architecture, macros)


def open_library(path: Path) -> Entry:
    library = ctypes.CDLL(str(path))
    if library.arguments_bytes() != ctypes.sizeof(Arguments):
        raise RuntimeError(f"{SOURCE} is from another version of fastsort")
    library.run.argtypes = (ctypes.POINTER(Arguments),)
    library.run.restype = ctypes.c_char_p
    return library.run


@functools.cache
def load(folder: Path, unit: Unit, device: torch.device) -> Entry:
    return open_library(build(folder, unit, nvcc.architecture(device)))


class Algorithm:
    """One function of peer.cu, for one problem size, with its workspace."""

    def __init__(
        self,
        entry: Entry,
        device: torch.device,
        count: int,
        segments: int,
        end_bit: int,
        **fixed: Tensor,
    ) -> None:
        self.device = device
        self._entry = entry
        self._arguments = Arguments(
            device=device.index or 0, count=count, segments=segments, end_bit=end_bit
        )
        self(**fixed)  # With no workspace, this only asks for its size.
        self.held_bytes = max(1, self._arguments.workspace_bytes)
        workspace = torch.empty(self.held_bytes, dtype=torch.uint8, device=device)
        self._arguments.workspace = workspace.data_ptr()
        self._kept_alive = (workspace, fixed)

    def __call__(self, **buffers: Tensor) -> None:
        arguments = self._arguments
        for name, tensor in buffers.items():
            setattr(arguments, name, tensor.data_ptr())
        arguments.stream = current_stream(self.device.index)
        if error := self._entry(arguments):
            raise RuntimeError(f"CUB failed: {error.decode()}")

    def sort(self, keys: Tensor, **buffers: Tensor) -> Tensor:
        ordered = torch.empty_like(keys)
        self(keys=keys, sorted=ordered, **buffers)
        return ordered
