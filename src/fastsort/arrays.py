"""NumPy and CuPy arrays in, and the same kind out. CuPy is never imported here."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from fastsort.memory import Sizes, allocating_with

R = TypeVar("R")

_LEGACY_DEFAULT_STREAMS = (0, 1)
_TORCH_TYPES = "?bBhHiIlLqQnNpPefdFD"
_TIMES = "mM"
_NEED_NUMBERS = ("median", "nanmedian", "quantile", "nanquantile", "group_by")
_GIVE_NO_KEYS = ("argsort", "lexsort")


class ArrayLibrary(ABC):
    """Views between one library's arrays and tensors."""

    def __init__(self, module: Any) -> None:
        self.module = module

    @abstractmethod
    def view_as_tensor(self, array: Any) -> Tensor: ...

    @abstractmethod
    def view_as_array(self, tensor: Tensor) -> Any: ...

    def on_callers_stream(self, array: Any) -> AbstractContextManager[None]:
        return nullcontext()

    def allocate(self, shape: Sizes, strides: Sizes, dtype: torch.dtype) -> Tensor:
        """A tensor in this library's memory, which goes back to it with the last view."""
        # Never empty, as a null pointer has no device.
        block = self.module.empty(max(1, math.prod(shape)) * dtype.itemsize, "uint8")
        return self.view_as_tensor(block).view(dtype).as_strided(shape, strides)

    def to_tensor(self, array: Any) -> Tensor:
        """A view where torch can describe the layout, or else a copy."""
        if not _is_viewable(array):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return self.view_as_tensor(array)

    def to_tensors(self, value: Any) -> Any:
        """`value`, with its arrays and those of a sequence as tensors."""
        if isinstance(value, self.module.ndarray):
            return self.to_tensor(value)
        if isinstance(value, (tuple, list)):
            return [self.to_tensors(each) for each in value]
        if isinstance(value, Tensor):
            raise TypeError(f"tensors and {self.module.__name__} arrays cannot mix in one call")
        return value


class NumPy(ArrayLibrary):
    def to_tensor(self, array: Any) -> Tensor:
        _check_unmasked(array)
        if array.dtype.kind in _TIMES:
            array = _ticks(array)
        elif array.dtype.char not in _TORCH_TYPES:
            raise TypeError(
                f"an array of {array.dtype} cannot be sorted: keys must be bools, integers, floats "
                "of up to 64 bits, datetime64 or timedelta64"
            )
        return super().to_tensor(array)

    def view_as_tensor(self, array: Any) -> Tensor:
        if array.dtype.kind in "iu":
            # Two C types can have one width, and torch may know only one of them.
            array = array.view(array.dtype.str)
        if not array.flags.writeable:
            # torch warns that it might write the array. fastsort never writes an input.
            layout = {**array.__array_interface__, "data": (array.ctypes.data, False)}
            array = self.module.asarray(SimpleNamespace(__array_interface__=layout, owner=array))
        return torch.from_numpy(array)

    def view_as_array(self, tensor: Tensor) -> Any:
        return tensor.numpy()


class CuPy(ArrayLibrary):
    """All work is on CuPy's current stream, so the views ask for no ordering between streams."""

    def view_as_tensor(self, array: Any) -> Tensor:
        return torch.from_dlpack(array.__dlpack__(stream=-1))  # type: ignore[attr-defined]

    def view_as_array(self, tensor: Tensor) -> Any:
        return self.module.from_dlpack(torch.to_dlpack(tensor))  # type: ignore[attr-defined]

    @contextmanager
    def on_callers_stream(self, array: Any) -> Iterator[None]:
        device = array.device.id
        with self.module.cuda.Device(device), torch.cuda.device(device):
            pointer = self.module.cuda.get_current_stream().ptr
            if pointer in _LEGACY_DEFAULT_STREAMS:
                stream = torch.cuda.default_stream(device)
            else:
                stream = torch.cuda.get_stream_from_external(pointer, device)
            with torch.cuda.stream(stream):
                yield


def call_on_arrays(function: Callable[..., R], args: tuple[Any, ...], kwargs: dict[str, Any]) -> R:
    """Call `function` on tensors that stand for the arrays among its arguments, if any."""
    first: Any = args[0] if args else kwargs.get("input", kwargs.get("keys", kwargs.get("ids")))
    if isinstance(first, (tuple, list)) and first:
        first = first[0]
    library = _library_of(first)
    if library is None:
        return function(*args, **kwargs)
    name, has_times = function.__name__, first.dtype.kind in _TIMES
    if has_times and name in _NEED_NUMBERS:
        raise TypeError(f"{name} needs numbers, not {first.dtype}: convert with astype()")
    if has_times and kwargs.get("size") is not None:
        fill = np.array(kwargs.get("fill_value", 0), first.dtype)
        kwargs = kwargs | {"fill_value": int(_ticks(fill))}
    # Values that torch has no type for stay here, and their row numbers are sorted.
    kept = {
        place: value
        for place, value in enumerate(args if name == "sort_by_key" else ())
        if place and _library_of(value) is library and value.dtype.char not in _TORCH_TYPES
    }
    args = tuple(_row_numbers(each) if place in kept else each for place, each in enumerate(args))
    with library.on_callers_stream(first), allocating_with(library.allocate):
        inputs, keywords = _converted(library, args, kwargs)
        if kwargs.get("out") is not None:
            return cast(
                R, _call_with_out(library, function, inputs, keywords, kwargs["out"], first)
            )
        result: Any = function(*inputs, **keywords)
        single = isinstance(result, Tensor)
        arrays = [library.view_as_array(each) for each in ([result] if single else result)]
    if has_times and name not in _GIVE_NO_KEYS:
        arrays[0] += 1
        arrays[0] = arrays[0].view(first.dtype.newbyteorder("="))
    for place, value in kept.items():
        arrays[place] = value.take(arrays[place], 0)
    return cast(R, arrays[0] if single else type(result)(arrays))


def _ticks(times: Any) -> Any:
    """NaT is the lowest int64. One less wraps it round to the highest, and keeps the rest apart."""
    ticks = times.astype("int64")
    ticks -= 1
    return ticks


def _row_numbers(array: Any) -> Any:
    _check_unmasked(array)
    return np.arange(len(array)) if array.ndim else np.zeros(())


def _check_unmasked(array: Any) -> None:
    if hasattr(array, "mask"):
        raise TypeError("a masked array would lose its mask: pass its compressed() or filled()")


def _library_of(array: Any) -> ArrayLibrary | None:
    if not isinstance(array, Tensor):
        for name, library in (("numpy", NumPy), ("cupy", CuPy)):
            module = sys.modules.get(name)
            if module is not None and isinstance(array, module.ndarray):
                return _one_of(library, module)
    return None


@cache
def _one_of(library: Callable[[Any], ArrayLibrary], module: Any) -> ArrayLibrary:
    """Its allocator is part of the key under which launchers are cached."""
    return library(module)


def _converted(
    library: ArrayLibrary, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    keywords = {name: library.to_tensors(value) for name, value in kwargs.items()}
    index_dtype = keywords.get("index_dtype")
    if isinstance(index_dtype, (type, np.dtype)):
        name = library.module.dtype(index_dtype).name
        keywords["index_dtype"] = {"int32": torch.int32, "int64": torch.int64}.get(name, name)
    return library.to_tensors(args), keywords


def _call_with_out(
    library: ArrayLibrary,
    function: Callable[..., Any],
    inputs: list[Any],
    keywords: dict[str, Any],
    out: Any,
    keys: Any,
) -> Any:
    arrays = out if isinstance(out, (tuple, list)) else (out,)
    for array in arrays:
        if not isinstance(array, library.module.ndarray):
            raise TypeError(f"out must hold {library.module.__name__} arrays, as input is one")
        if array.dtype.kind in _TIMES or keys.dtype.kind in _TIMES:
            raise TypeError("out does not go with datetime64 or timedelta64: leave it unset")
        if not getattr(array.flags, "writeable", True):
            raise ValueError("out is read-only: pass a writable array")
    # Checked here, as the function sees only copies of such arrays.
    copied = not all(map(_is_viewable, arrays))
    if copied and len(arrays) == 2 and library.module.shares_memory(*arrays):
        raise RuntimeError("the two arrays of out share memory: pass separate arrays")
    result = function(*inputs, **keywords)
    for array, tensor in zip(arrays, result if arrays is out else (result,), strict=True):
        if not _is_viewable(array):
            array[...] = library.view_as_array(tensor)
    return type(result)(out) if arrays is out else out


def _is_viewable(array: Any) -> bool:
    return bool(
        array.dtype.isnative
        and getattr(array.flags, "aligned", True)
        and all(stride >= 0 and stride % (array.itemsize or 1) == 0 for stride in array.strides)
    )
