"""The way into every public function, and how type checkers see it."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import numpy as np
import torch
from torch import Tensor
from torch.return_types import kthvalue, sort, topk
from typing_extensions import NamedTuple  # Generic, which typing's is only from Python 3.11.

from fastsort.arrays import call_on_arrays

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
A = TypeVar("A", Tensor, Array)
P = ParamSpec("P")
R = TypeVar("R", covariant=True)
ForArrays = TypeVar("ForArrays", covariant=True)
TorchPair = TypeVar("TorchPair", sort, topk, kthvalue)

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""From each public function to its body, which takes only tensors."""
_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}
_ONLY_IN_NUMPY = {
    "kind": "every sort is stable, so leave it out",
    "order": "pass the fields to lexsort, the most significant last",
    "equal_nan": "each NaN is distinct, as with equal_nan=False, so leave it out",
    "method": "pass interpolation=",
    "overwrite_input": "the input is never written, so leave it out",
    "weights": "quantiles are unweighted, so repeat the keys instead",
}
_FOREIGN = frozenset((*_ALIASES, *_ONLY_IN_NUMPY))


class Selected(NamedTuple, Generic[A]):
    """torch's named pairs, as a type whose fields may be arrays."""

    values: A
    indices: A


class Public(Protocol[P, R, ForArrays]):
    """A function as it is declared, with NumPy's keywords, or on arrays."""

    __name__: str

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, input: Tensor, *args: Any, axis: int | None, **kwargs: Any) -> R: ...
    @overload
    def __call__(self, input: Tensor, *args: Any, keepdims: bool, **kwargs: Any) -> R: ...
    @overload
    def __call__(self, input: Array | Sequence[Array], *args: Any, **kwargs: Any) -> ForArrays: ...


@overload
def public(function: Callable[P, Tensor]) -> Public[P, Tensor, Array]: ...  # type: ignore[overload-overlap]
@overload
def public(function: Callable[P, TorchPair]) -> Public[P, TorchPair, Selected[Array]]: ...
@overload
def public(function: Callable[P, R]) -> Public[P, R, tuple[Array, ...]]: ...
def public(function: Callable[..., Any]) -> Any:
    """Let `function` take NumPy and CuPy arrays, and torch's other spellings of its keywords."""

    @wraps(function)
    def entered(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Tensor):
            if not kwargs or _FOREIGN.isdisjoint(kwargs):
                return function(*args, **kwargs)
        elif args and hasattr(type(args[0]), "__torch_function__"):
            return _call_tensor_like(entered, args, kwargs)
        return call_translated(function, args, kwargs)

    FUNCTIONS[entered] = function
    return entered


def call_translated(function: Callable[..., R], args: tuple[Any, ...], kwargs: dict[str, Any]) -> R:
    """Accept arrays, and the NumPy spellings of keywords that torch's built-in functions do."""
    for name in kwargs:
        if name in _ONLY_IN_NUMPY:
            raise TypeError(
                f"{name}= is NumPy's, not {function.__name__}'s: {_ONLY_IN_NUMPY[name]}"
            )
    resolved = {_ALIASES.get(name, name): value for name, value in kwargs.items()}
    if len(resolved) < len(kwargs):
        raise TypeError(f"two of the keywords {', '.join(kwargs)} mean the same: pass only one")
    try:
        return call_on_arrays(function, args, resolved)
    except (TypeError, IndexError, RuntimeError) as error:
        for typed in kwargs.keys() & {"axis", "keepdims"}:
            error.args = (re.sub(rf"\b{_ALIASES[typed]}\b", typed, str(error)),)
        raise


def _call_tensor_like(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """torch.fx records any function. Other tensor-likes know only torch's own."""
    if hasattr(torch, function.__name__) and not isinstance(args[0], torch.fx.Proxy):
        return getattr(torch, function.__name__)(*args, **kwargs)
    return torch.overrides.handle_torch_function(function, args[:1], *args, **kwargs)
