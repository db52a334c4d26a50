"""The plan for a call, without running it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from fastsort import dispatch, distinct, keyed, segmented, sorting
from fastsort.arguments import as_flag, fill_bits, resolve_aliases
from fastsort.arrays import as_tensors
from fastsort.backends.base import Call, Route, RunRequest
from fastsort.eager import is_trivial_sort
from fastsort.entry import is_plain


class Explanation(NamedTuple):
    """How fastsort would serve a call. Print it."""

    call: str
    backend: str
    """The name of the backend."""
    why_backend: str
    route: Route

    def __repr__(self) -> str:
        route = self.route
        workspace = route.workspace_bytes
        facts = {
            "backend": f"{self.backend}, as {self.why_backend}",
            "route": route.name,
            "why": route.why,
            "kernels": ("\n" + " " * 13).join(route.kernels) or "none of fastsort's own",
            "workspace": "not planned ahead" if workspace is None else f"{workspace:,} bytes",
            "tuning": route.tuning,
        }
        return "\n".join((self.call, *(f"  {name:<11}{fact}" for name, fact in facts.items())))


def explain(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Explanation:
    """The plan for `function(*args, **kwargs)`, where `function` is one of fastsort's.

    Nothing is sorted or written. Bad arguments raise as they would in the call.
    """
    if function not in _CALLS:
        names = ", ".join(known.__name__ for known in _CALLS)
        raise TypeError(f"function must be one of fastsort's {names}, not {function!r}")
    inputs, keywords = as_tensors(args, resolve_aliases(kwargs))
    arguments = inspect.signature(function).bind(*inputs, **keywords)
    arguments.apply_defaults()
    call = _CALLS[function](**arguments.arguments)
    keys = call.keys[0]
    descending = call.operation != "lexsort" and as_flag(
        arguments.arguments.get("descending", False), "descending"
    )
    # On a CPU the choice may read the keys, which a fake or batched tensor does not have.
    sampled = keys if not keys.is_cpu or is_plain(keys.detach()) else _stand_in(keys, keys.shape)
    backend = dispatch.choose(call.operation, sampled, call.dim, descending, call.indexed)
    if _is_trivial(call):
        route = Route("trivial", "there is nothing to put in order", workspace_bytes=0)
    else:
        route = backend.describe(call)
    along = "" if call.dim is None else f", dim {call.dim}"
    if call.operation == "lexsort":
        along = f", the first of {len(call.keys)} keys"
    title = f"{function.__name__} of {keys.dtype} {tuple(keys.shape)} on {keys.device}{along}"
    return Explanation(title, backend.name, dispatch.reason_for(backend, keys.device), route)


def _is_trivial(call: Call) -> bool:
    if call.operation == "sort":
        return is_trivial_sort(call.keys[0], call.dim or 0)
    return call.keys[0].numel() < (2 if call.operation in ("sort_by_key", "lexsort") else 1)


def _sort(input: Any, dim: int = 0, *, values: bool = True, out: Any = None, **rest: Any) -> Call:
    dim, _ = sorting.check_sort(input, dim, **rest)
    return Call("sort", (input,), dim, values, rest.get("index_dtype"))


def _argsort(**arguments: Any) -> Call:
    return _sort(values=False, **arguments)


def _sort_by_key(keys: Any, values: Any, descending: bool) -> Call:
    keyed.check_sort_by_key(keys, values)
    payloads = tuple(value for value in values if value.numel())
    return Call("sort_by_key", (keys,), payloads=payloads) if payloads else _sort(keys)


def _lexsort(keys: Any, descending: Any) -> Call:
    tensors, _ = keyed.check_lexsort(keys, descending)
    return Call("lexsort", tuple(tensors[0] if tensors[0].ndim == 2 else tensors), values=False)


def _segmented_sort(input: Any, offsets: Any, descending: bool) -> Call:
    segmented.check_segmented_sort(input, offsets)
    return Call("segmented_sort", (input,), segments=offsets.shape[0] - 1)


def _unique(input: Any, dim: Any, size: Any, fill_value: Any, **flags: bool) -> Call:
    wanted = distinct.as_flags(
        flags["return_inverse"], flags["return_counts"], flags["return_index"]
    )
    dim, size = distinct.check_unique(input, dim, size)
    fill_value = distinct.as_fill_value(fill_value)
    request = RunRequest(*wanted, size, 0 if size is None else fill_bits(fill_value, input.dtype))
    if dim is None or input.ndim == 1:
        input, dim = _flat_stand_in(input), None
    return Call("unique", (input,), dim, request=request)


def _flat_stand_in(input: Tensor) -> Tensor:
    """The flattened input, which the choice may sample on a CPU. A GPU is spared the copy."""
    if input.ndim == 1 or input.is_cpu or input.is_contiguous():
        return input.reshape(-1)
    return _stand_in(input, (input.numel(),))


def _stand_in(keys: Tensor, shape: tuple[int, ...]) -> Tensor:
    return keys.new_empty(()).expand(shape)


def _unique_consecutive(**arguments: Any) -> Call:
    return _unique(**arguments)._replace(operation="unique_consecutive")


_CALLS: dict[Callable[..., Any], Callable[..., Call]] = {
    sorting.sort: _sort,
    sorting.argsort: _argsort,
    sorting.msort: _sort,
    sorting.sort_values: _sort,
    keyed.sort_by_key: _sort_by_key,
    keyed.lexsort: _lexsort,
    segmented.segmented_sort: _segmented_sort,
    distinct.unique: _unique,
    distinct.unique_consecutive: _unique_consecutive,
}
