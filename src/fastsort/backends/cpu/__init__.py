"""The CPU backend, built on NumPy's vectorised sorts."""

from fastsort.backends.cpu.backend import NumpyBackend

_BACKEND = NumpyBackend()


def numpy_backend() -> NumpyBackend:
    return _BACKEND
