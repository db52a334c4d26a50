"""Denormals keep their order after `torch.set_flush_denormal(True)`."""

import pytest
import torch

import fastsort
from support import (
    FLOATS,
    assert_same,
    make_keys,
    name_of,
    reference_lexsort,
    reference_sort,
    reference_unique,
)

pytestmark = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)


def check(library, keys):
    """Without NaNs, so that torch's kernels are eligible."""
    keys = keys[~keys.isnan()].abs()
    rows = keys[: len(keys) // 2 * 2].view(-1, 2)
    cases = [(keys, None), (rows, 0)]
    expected = [reference_sort(keys), reference_lexsort(rows.t())]
    expected += [reference_unique(*case, flag)[:3] for case in cases for flag in (False, True)]
    torch.set_flush_denormal(True)
    try:
        actual = [library.sort(keys), fastsort.lexsort(rows.t())]
        for each, dim in cases:
            for function in (library.unique, library.unique_consecutive):
                actual.append(function(each, return_inverse=True, return_counts=True, dim=dim))
    finally:
        torch.set_flush_denormal(False)
    assert_same(actual, expected)


def test_on_every_backend(backend, dtype):
    check(fastsort, make_keys("special", 90, dtype).to(backend.device))


@pytest.mark.parametrize("length", [40, 20_000])
def test_at_every_size_and_through_the_patch(dtype, length):
    keys = make_keys("special", length, dtype)
    check(fastsort, keys)
    with fastsort.patch("cpu"):
        check(torch, keys)
