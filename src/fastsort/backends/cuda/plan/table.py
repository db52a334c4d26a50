"""Which tuning applies to a card: the defaults, or what `python -m fastsort.bench tune` saved."""

import functools
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fastsort import files
from fastsort.backends.cuda.plan.tuning import KNOBS, Card, Tuning

_FORMAT = files.Format("a fastsort tuning table", version=1)

_overrides: dict[str, int] = {}
revision = 0
"""Changes whenever `tuning_for` may answer differently, so that cached plans are dropped."""


def tuning_for(card: Card) -> tuple[Tuning, str]:
    """The tuning, and a phrase that says where it came from."""
    measured = _load(card)
    if _overrides:
        source = "overridden"
    elif measured:
        rest = "" if len(measured) == len(KNOBS) else f" for {', '.join(measured)}, else default"
        source = f"measured ({path_for(card)}){rest}"
    else:
        source = "default"
    return Tuning()._replace(**measured | _overrides), source


@contextmanager
def override(**fields: int) -> Iterator[None]:
    """Replace fields of the tuning, in every thread, to time or test a route."""
    global _overrides, revision
    previous = _overrides
    _overrides = {**previous, **fields}
    revision += 1
    try:
        yield
    finally:
        _overrides = previous
        revision += 1


def path_for(card: Card) -> Path:
    name = re.sub(r"[^a-z0-9]+", "-", card.name.lower()).strip("-")
    return files.cache_folder() / "tuning" / f"{name}-{card.multiprocessors}sm.json"


def saved(card: Card) -> dict[str, int]:
    """The knobs that have been measured on this card."""
    return dict(_load(card))


def save(card: Card, measured: Mapping[str, int]) -> None:
    _FORMAT.write(path_for(card), {"card": _identity(card), "tuning": dict(measured)})
    reload()


def reload() -> None:
    global revision
    _load.cache_clear()
    revision += 1


@functools.cache
def _load(card: Card) -> dict[str, int]:
    """A bad table only costs speed, so it warns, once, and the sort goes on."""
    path = path_for(card)
    if not os.path.exists(path):
        return {}
    try:
        fields = _FORMAT.read(path)
    except ValueError as error:
        _warn(str(error))
        return {}
    theirs, tuning = fields.get("card"), fields.get("tuning")
    if not isinstance(theirs, dict) or not isinstance(tuning, dict):
        _warn(f"{path} lacks its card or its tuning")
        return {}
    theirs.setdefault("name", "")
    for name, ours in _identity(card).items():
        if theirs.get(name, ours) != ours:
            _warn(f"{path} is for another card: its {name} is {theirs[name]!r}, not {ours!r}")
            return {}
    measured = {}
    for name, knob in KNOBS.items():
        if name not in tuning:
            continue
        value, allowed = tuning[name], sorted({Tuning._field_defaults[name], *knob.values})
        if type(value) is int and value in allowed:
            measured[name] = value
        else:
            _warn(f"{path} sets {name} to {value!r:.40}, which is not one of {allowed}")
    return measured


def _identity(card: Card) -> dict[str, str]:
    return {name: str(value) for name, value in card._asdict().items()}


def _warn(problem: str) -> None:
    mend = "delete the file or rerun `python -m fastsort.bench tune`"
    warnings.warn(f"{problem}. fastsort uses its defaults instead: {mend}", RuntimeWarning, 2)
