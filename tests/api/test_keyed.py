"""sort_by_key and lexsort."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from support import (
    DTYPES,
    KINDS,
    assert_same,
    make_keys,
    name_of,
    reference_lexsort,
    reference_sort,
    take,
)


def check_sort_by_key(keys, payloads, descending):
    values, order = reference_sort(keys, descending=descending)
    results = fastsort.sort_by_key(keys, *payloads, descending=descending)
    assert type(results) is tuple
    assert_same(results, (values, *(take(payload, order) for payload in payloads)))
    assert all(result.is_contiguous() for result in results)


def test_one_value_of_every_width_rides_with_keys_of_every_dtype(backend):
    widths = (torch.bool, torch.bfloat16, torch.float32, torch.uint64)
    for seed, (dtype, payload) in backend.sample(enumerate(itertools.product(DTYPES, widths))):
        length = (5, 90, 700)[seed % 3]
        keys = make_keys("special", length, dtype, seed).to(backend.device)
        values = make_keys("uniform", length, payload, seed).to(backend.device)
        check_sort_by_key(keys, [values], seed % 5 < 2)


def test_values_of_any_shape_and_strides(backend):
    def uniform(shape, dtype):
        return make_keys("uniform", shape, dtype).to(backend.device)

    keys = make_keys("few", 120, torch.int32).to(backend.device)[::2]
    payloads = [
        uniform((60, 3), torch.uint8),
        uniform((4, 60), torch.float16).t(),
        uniform((60, 2, 5), torch.float64)[:, :, 1::2],
        uniform(181, torch.int16)[1::3],
        uniform((1, 4), torch.int32).expand(60, 4),
        uniform((60, 0), torch.int64),
        uniform((60, 1), torch.float32),
        keys,
    ]
    for chosen in (payloads, *backend.sample([[], *([each] for each in payloads)])):
        check_sort_by_key(keys, chosen, True)


def test_values_of_dtypes_that_cannot_be_keys(backend):
    keys = make_keys("few", 30, torch.float32).to(backend.device)
    raw = make_keys("uniform", (30, 16), torch.uint8).to(backend.device)
    for dtype in (torch.complex64, torch.complex128, torch.float8_e4m3fn):
        _, moved = fastsort.sort_by_key(keys, raw.view(dtype).squeeze(1))
        assert moved.dtype == dtype
        assert_same(moved.view(torch.uint8).view(30, 16), take(raw, reference_sort(keys)[1]))


@pytest.mark.parametrize("length", [0, 1])
def test_too_few_keys_to_order(device, length):
    keys, values = torch.ones(length, device=device), torch.ones(2, length, device=device).t()
    check_sort_by_key(keys, [values], False)
    assert_same(fastsort.lexsort([keys, keys]), torch.arange(length))
    assert_same(fastsort.lexsort(values.t()), torch.arange(length))


def test_lexsort_agrees_with_numpy(backend):
    keys = torch.randint(-3, 4, (3, 200), generator=torch.Generator().manual_seed(0))
    expected = torch.from_numpy(np.lexsort(keys.numpy()))
    keys = keys.to(backend.device)
    for form in backend.sample((keys, list(keys), tuple(keys), keys.t().contiguous().t())):
        assert_same(fastsort.lexsort(form), expected)


def test_lexsort_of_mixed_dtypes_ranges_and_directions(backend):
    columns = st.tuples(st.sampled_from(DTYPES), st.sampled_from(KINDS), st.booleans())

    @settings(max_examples=100 // backend.thinning)
    @given(st.lists(columns, min_size=1, max_size=5), st.sampled_from((2, 37, 400)))
    def check(columns, length):
        keys = [
            make_keys(kind, length, dtype, seed).to(backend.device)
            for seed, (dtype, kind, _) in enumerate(columns)
        ]
        flags = [flag for *_, flag in columns]
        assert_same(fastsort.lexsort(keys, flags), reference_lexsort(keys, flags))

    check()


def test_lexsort_with_ranges_that_end_on_and_across_word_bounds(backend):
    generator = torch.Generator().manual_seed(0)
    for widths in backend.sample([(32, 32), (63, 1, 1), (1, 64), (40, 40, 48), (64, 0, 64, 0)]):
        keys = []
        for width in widths:
            low = -(2**width // 2)
            pool = torch.tensor([low, low + 2**width - 1, low + 2**width // 3])
            keys.append(pool[torch.randint(3, (90,), generator=generator)].to(backend.device))
        assert_same(fastsort.lexsort(keys, True), reference_lexsort(keys, True))


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int16, torch.float32, torch.uint64], ids=name_of
)
def test_lexsort_of_many_keys(backend, dtype):
    for count, mixed in backend.sample(itertools.product((16, 17, 150), (False, True)), dtype):
        # Positions are near copies of a few, so that keys of every significance decide some ties.
        matrix = make_keys("special", (count, 4), dtype).repeat(1, 8)
        for position in range(0, 32, 2):
            matrix[position * count // 32, position] = matrix[0, 1]
        flags = [mixed and row % 3 == 0 for row in range(count)]
        matrix = matrix.to(backend.device)
        keys = [matrix[0].to(torch.float64), *matrix[1:]] if mixed and count == 17 else matrix
        assert_same(fastsort.lexsort(keys, flags), reference_lexsort(list(keys), flags))


def test_thousands_of_keys_take_few_backend_calls(backend, served):
    matrix = make_keys("uniform", (2000, 1), torch.int64).repeat(1, 6)
    matrix[0] = torch.tensor([5, 3, 4, 1, 2, 1])
    assert fastsort.lexsort(matrix.to(backend.device)).tolist() == [3, 5, 4, 1, 2, 0]
    assert served[backend.name] < 40
