"""The array API standard's forms of `unique`, whose outputs have names."""

from typing import Generic

from typing_extensions import NamedTuple

from fastsort.ops.entry import FUNCTIONS, A
from fastsort.ops.unique import unique


class UniqueCounts(NamedTuple, Generic[A]):
    values: A
    counts: A


class UniqueInverse(NamedTuple, Generic[A]):
    values: A
    inverse_indices: A


class UniqueAll(NamedTuple, Generic[A]):
    values: A
    indices: A
    inverse_indices: A
    counts: A


def unique_values(x: A, /) -> A:
    """The distinct values of the flattened `x`, ascending. Each NaN is distinct and comes last."""
    return unique(x)


def unique_counts(x: A, /) -> UniqueCounts[A]:
    """`unique_values`, and the copies of each."""
    values, counts = unique(x, return_counts=True)
    return UniqueCounts(values, counts)


def unique_inverse(x: A, /) -> UniqueInverse[A]:
    """`unique_values`, and each element's place among them, in the shape of `x`."""
    values, inverse = unique(x, return_inverse=True)
    return UniqueInverse(values, inverse)


def unique_all(x: A, /) -> UniqueAll[A]:
    """`unique_values`, their first positions in the flattened `x`, the inverse and the counts."""
    values, inverse, counts, index = unique(x, True, True, True, return_index=True)
    return UniqueAll(values, index, inverse, counts)


FUNCTIONS.update({f: f for f in (unique_values, unique_counts, unique_inverse, unique_all)})
