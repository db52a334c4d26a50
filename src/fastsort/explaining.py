"""The plan for a call, from a rehearsal of the code that would run it."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

from torch import Tensor

from fastsort import dispatch
from fastsort.backends.base import Backend
from fastsort.call import Call
from fastsort.memory import stand_in
from fastsort.ops.entry import FUNCTIONS, call_translated
from fastsort.ops.operator import intercept


class Route(NamedTuple):
    name: str
    why: str
    kernels: tuple[str, ...]
    """One line for each launch, with its tile size."""
    workspace_bytes: int | None
    """None where the backend does not control its temporaries."""
    tuning: str
    """Where the tile shapes and thresholds came from."""


class Explanation(NamedTuple):
    """How fastsort would serve a call. Print it."""

    call: str
    backend: str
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
    if function not in FUNCTIONS:
        names = ", ".join(known.__name__ for known in FUNCTIONS)
        raise TypeError(f"function must be one of fastsort's {names}, not {function!r}")
    keywords = kwargs | ({"out": None} if "out" in kwargs else {})
    call = intercept(lambda: call_translated(FUNCTIONS[function], args, keywords))
    keys, backend = call.keys, dispatch.choose(call)
    along = "" if (dim := getattr(call, "dim", None)) is None else f", dim {dim}"
    title = f"{function.__name__} of {keys.dtype} {tuple(keys.shape)} on {keys.device}{along}"
    why = dispatch.reason_for(backend, keys.device)
    return Explanation(title, backend.name, why, rehearse(backend, call))


def rehearse(backend: Backend, call: Call) -> Route:
    device = call.keys.device
    if not backend.on_host:
        call = copy(call)
        vars(call).update({name: _without_memory(value) for name, value in vars(call).items()})
    rehearsal = backend.rehearse(call.run, device)
    workspace = rehearsal.workspace_bytes if rehearsal.counts_all else None
    notes = rehearsal.notes or {"trivial": "there is nothing to put in order"}
    kernels = tuple(rehearsal.kernels)
    return Route(" + ".join(notes), "; ".join(notes.values()), kernels, workspace, rehearsal.tuning)


def _without_memory(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_memory, value))
    return stand_in(value) if isinstance(value, Tensor) else value
