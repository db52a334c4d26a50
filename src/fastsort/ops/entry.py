"""The way into every public function."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor

from fastsort.arrays import call_on_arrays

P = ParamSpec("P")
R = TypeVar("R")

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""From each public function to its body, which takes only tensors."""
_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Let `function` take NumPy and CuPy arrays, and torch's other spellings of its keywords."""

    @wraps(function)
    def entered(*args: P.args, **kwargs: P.kwargs) -> R:
        if args and isinstance(args[0], Tensor):
            # The other aliases name the input, which has been given.
            aliased = "axis" in kwargs or "keepdims" in kwargs
            return function(*args, **(resolve_aliases(kwargs) if aliased else kwargs))
        if args and hasattr(type(args[0]), "__torch_function__"):
            return cast(R, _call_tensor_like(entered, args, kwargs))
        return call_on_arrays(function, args, resolve_aliases(kwargs))

    FUNCTIONS[entered] = function
    return entered


def resolve_aliases(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Accept the NumPy spellings of keywords, as torch's built-in functions do."""
    resolved = {_ALIASES.get(name, name): value for name, value in kwargs.items()}
    if len(resolved) < len(kwargs):
        raise TypeError(f"two of the keywords {', '.join(kwargs)} mean the same: pass only one")
    return resolved


def _call_tensor_like(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """torch.fx records any function. Other tensor-likes know only torch's own."""
    if hasattr(torch, function.__name__) and not isinstance(args[0], torch.fx.Proxy):
        return getattr(torch, function.__name__)(*args, **kwargs)
    return torch.overrides.handle_torch_function(function, args[:1], *args, **kwargs)
