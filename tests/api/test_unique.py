"""unique and unique_consecutive of flat input."""

import itertools
from math import nan

import numpy as np
import pytest
import torch

import fastsort
from support import (
    DTYPES,
    FLOATS,
    KINDS,
    assert_same,
    bits,
    check_unique,
    flag_combinations,
    make_keys,
    name_of,
)

FUNCTIONS = pytest.mark.parametrize("function", ["unique", "unique_consecutive"])


@FUNCTIONS
@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_flag_and_kind_of_keys(backend, function, dtype):
    flags = flag_combinations(3)
    cases = enumerate(itertools.product(KINDS, (None, 3, 250)))
    for seed, (kind, size) in backend.sample(cases, (function, dtype), extra=2):
        seed += DTYPES.index(dtype)
        keys = make_keys(kind, (1, 2, 60, 300, 1100)[seed % 5], dtype, seed).to(backend.device)
        check_unique(function, keys, flags[seed % 8], size=size, fill_value=1)


@FUNCTIONS
def test_agrees_with_torch_for_every_flag_dtype_and_dim(backend, function):
    cases = itertools.product(DTYPES, flag_combinations(2), (None, 0, 1, -1))
    for dtype, (inverse, counts), dim in backend.sample(cases, function, extra=2):
        keys = torch.randint(3, (9, 2, 2), generator=torch.Generator().manual_seed(1)).to(dtype)
        keys = keys.repeat_interleave(2, dim or 0)
        options = {"return_inverse": inverse, "return_counts": counts, "dim": dim}
        expected = getattr(torch, function)(keys, **options)
        actual = getattr(fastsort, function)(keys.to(backend.device), **options)
        assert type(actual) is type(expected)
        assert_same(actual, expected)


@FUNCTIONS
@pytest.mark.parametrize(
    ("shape", "dim"),
    [((), None), ((0,), None), ((0,), 0), ((2, 0), None), ((0, 3), 0), ((3, 0), 1), ((1, 1), 1)],
    ids=str,
)
def test_empty_and_0d_input_agrees_with_torch(device, function, shape, dim):
    keys = torch.ones(shape)
    for inverse, counts in flag_combinations(2):
        options = {"return_inverse": inverse, "return_counts": counts, "dim": dim}
        expected = getattr(torch, function)(keys, **options)
        assert_same(getattr(fastsort, function)(keys.to(device), **options), expected)
    for size in (None, 0, 2):
        check_unique(function, keys.to(device), dim=dim, size=size, fill_value=-0.0)


def test_first_indices_agree_with_numpy(backend):
    dtypes = [dtype for dtype in DTYPES if dtype != torch.bfloat16]
    for dtype in backend.sample(dtypes):
        keys = make_keys("special", 200, dtype)
        # NumPy's sort treats NaNs as fastsort does, but may rewrite their bits.
        _, *expected = np.unique(keys.numpy(), True, True, True, equal_nan=False)
        _, inverse, counts, index = fastsort.unique(
            keys.to(backend.device), True, True, True, return_index=True
        )
        assert_same((index, inverse, counts), [torch.from_numpy(each) for each in expected])


def test_nans_are_distinct_and_last_and_zeros_merge_into_the_first(backend):
    for dtype, flags in backend.sample(itertools.product(FLOATS, flag_combinations(2))):
        keys = torch.tensor([nan, -0.0, 0.0, nan, 1.0, 0.0], dtype=dtype)
        bits(keys)[0] = -1  # A NaN with its sign bit set, and a payload.
        results = fastsort.unique(keys.to(backend.device), False, *flags)
        expected = (
            keys[[1, 4, 0, 3]],
            torch.tensor([2, 0, 0, 3, 1, 0]),
            torch.tensor([3, 1, 1, 1]),
        )
        expected = list(itertools.compress(expected, (True, *flags)))
        assert_same(results, expected if any(flags) else expected[0])


@FUNCTIONS
def test_the_inverse_has_the_shape_of_a_strided_input(backend, function):
    keys = make_keys("few", (4, 6, 5), torch.int32).to(backend.device)
    for view in backend.sample((keys.permute(2, 0, 1), keys[1:, 2, 3], keys[0, 0, :1].expand(9))):
        check_unique(function, view)


@FUNCTIONS
def test_sizes_around_the_true_count(backend, function):
    keys = torch.tensor([6, 6, 4, 9, 9, 9], device=backend.device)
    for size in backend.sample((0, 1, 2, 3, 4, 6, 7, 3000), extra=0.25):
        check_unique(function, keys, size=size, fill_value=-(2**63))


def test_fill_values_keep_their_bits(backend):
    fills = [
        (torch.float16, -0.0),
        (torch.bfloat16, float("-inf")),
        (torch.float64, nan),
        (torch.float32, 7),
        (torch.uint64, 2**64 - 1),
        (torch.uint8, -1),
        (torch.int8, -128),
        (torch.bool, True),
    ]
    for dtype, fill in backend.sample(fills, extra=0.25):
        keys = torch.zeros(3, dtype=dtype).to(backend.device)
        check_unique("unique", keys, (False,) * 3, size=3, fill_value=fill)


@FUNCTIONS
def test_outputs_own_only_the_memory_they_need(backend, function):
    cases = itertools.product((torch.int64, torch.float32), (None, 0), (None, 4), (False, True))
    for dtype, dim, size, index in backend.sample(cases):
        keys = torch.arange(600, device=backend.device).view(300, 2).div(200).floor().to(dtype)
        options = {"return_counts": True, "return_index": index, "dim": dim, "size": size}
        for output in getattr(fastsort, function)(keys, **options):
            assert output.untyped_storage().nbytes() == output.nbytes
