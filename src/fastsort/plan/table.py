"""Which tuning applies to a card."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fastsort.plan.tuning import Card, Tuning

_overrides: dict[str, int] = {}
revision = 0
"""Changes whenever `tuning_for` may answer differently, so that cached plans are dropped."""


def tuning_for(card: Card) -> tuple[Tuning, str]:
    """The tuning, and a phrase that says where it came from."""
    return Tuning()._replace(**_overrides), "overridden" if _overrides else "default"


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
