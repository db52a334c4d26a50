"""sort, argsort, msort and sort_values agree with the reference, bit for bit."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from support import DTYPES, KINDS, assert_same, make_keys, name_of, reference_sort

LENGTHS = (2, 3, 31, 33, 129, 300, 1025, 5000)


def check_every_form(keys, dim, descending):
    values, indices = reference_sort(keys, dim, descending)
    before = keys.clone()
    results = (
        *fastsort.sort(keys, dim, descending),
        fastsort.argsort(keys, dim, descending, index_dtype=torch.int32),
        fastsort.sort_values(keys, dim, descending),
    )
    assert_same(results, (values, indices, indices.int(), values))
    for result in results:
        assert (result.stride(), result.device) == (torch.empty_like(keys).stride(), keys.device)
    assert_same(keys, before)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_vectors_of_every_kind(backend, dtype):
    for seed, (kind, descending) in backend.sample(
        enumerate(itertools.product(KINDS, (False, True))), dtype
    ):
        length = LENGTHS[(seed * 3 + DTYPES.index(dtype)) % len(LENGTHS)]
        check_every_form(make_keys(kind, length, dtype, seed).to(backend.device), 0, descending)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_special_values_in_short_and_long_rows(backend, dtype):
    cases = itertools.product([(40, 2), (9, 20), (3, 200), (2, 1100)], (0, 1), (False, True))
    for shape, dim, descending in backend.sample(cases, dtype):
        keys = make_keys("special", shape if dim else shape[::-1], dtype).to(backend.device)
        assert_same(fastsort.sort(keys, dim, descending), reference_sort(keys, dim, descending))


def test_lengths_at_which_torch_changes_algorithm(backend):
    cases = itertools.product(
        (torch.uint16, torch.uint32, torch.uint64, torch.int32), (False, True)
    )
    for dtype, descending in backend.sample(cases):
        keys = make_keys("uniform", 33_000, dtype).to(backend.device)
        assert_same(fastsort.sort(keys, 0, descending), reference_sort(keys, 0, descending))


@st.composite
def layouts(draw):
    """A shape, and strides that permute it, step over elements, repeat them and start late."""
    shape = draw(st.lists(st.sampled_from((1, 2, 3, 5, 8)), min_size=1, max_size=4))
    long = draw(st.integers(0, len(shape) - 1))
    shape[long] = draw(st.sampled_from((2, 7, 33, 140) if len(shape) < 4 else (2, 7)))
    strides, span = [0] * len(shape), 1
    for dim in draw(st.permutations(range(len(shape)))):
        strides[dim] = span * draw(st.sampled_from((1, 1, 1, 2, 3, 0)))
        span = max(span, strides[dim] * shape[dim])
    return shape, strides, draw(st.integers(0, 3)), span, long


def test_any_shape_dim_strides_dtype_and_direction(backend):
    @settings(max_examples=120 // backend.thinning)
    @given(layouts(), st.sampled_from(DTYPES), st.sampled_from(KINDS), st.booleans(), st.data())
    def check(layout, dtype, kind, descending, data):
        shape, strides, offset, span, long = layout
        storage = make_keys(kind, offset + span, dtype).to(backend.device)
        dim = data.draw(st.just(long) | st.integers(-len(shape), len(shape) - 1))
        check_every_form(storage.as_strided(shape, strides, offset), dim, descending)

    check()


def test_channels_last_stays_channels_last(backend):
    keys = make_keys("few", (2, 3, 4, 5), torch.float32).to(backend.device)
    for dim in backend.sample(range(4)):
        check_every_form(keys.contiguous(memory_format=torch.channels_last), dim, False)


def test_msort_sorts_the_first_dimension(backend):
    keys = make_keys("special", (9, 4), torch.float16).to(backend.device)
    assert_same(fastsort.msort(keys), reference_sort(keys, 0)[0])


def test_ties_keep_input_order_whatever_stable_says(backend):
    keys = make_keys("few", 70, torch.int32).to(backend.device)
    for stable in (None, False, True):
        result = fastsort.sort(keys, descending=True, stable=stable)
        assert_same(result, reference_sort(keys, descending=True))


def test_lazy_negation_is_applied(backend):
    numbers = torch.tensor([1 + 3j, 2 - 1j, 0 + 2j], device=backend.device)
    keys = numbers.conj().imag
    assert keys.is_neg()
    assert_same(fastsort.sort(keys), (torch.tensor([-3.0, -2.0, 1.0]), torch.tensor([0, 2, 1])))
    assert fastsort.unique(keys).tolist() == [-3, -2, 1]
    offsets = torch.tensor([0, 3], device=backend.device)
    assert fastsort.lexsort([keys]).tolist() == [0, 2, 1]
    assert fastsort.segmented_sort(keys, offsets)[1].tolist() == [0, 2, 1]
    moved = fastsort.sort_by_key(numbers.real, keys, numbers.conj())
    assert [each.tolist() for each in moved[1:]] == [[-2, -3, 1], [-2j, 1 - 3j, 2 + 1j]]


def test_results_do_not_depend_on_ambient_modes(backend):
    keys = make_keys("special", (20, 3), torch.float16).to(backend.device)
    expected = reference_sort(keys, 0), fastsort.unique(keys, dim=0), fastsort.lexsort(keys.t())
    modes = (torch.inference_mode(), torch.autocast(backend.device.type), torch.device("meta"))
    for mode in backend.sample(modes):
        with mode:
            actual = (
                fastsort.sort(keys, 0),
                fastsort.unique(keys, dim=0),
                fastsort.lexsort(keys.t()),
            )
        assert_same(actual, expected)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (0, 3), (3, 0), (4, 1), (2, 0, 3)], ids=str)
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint32, torch.bfloat16], ids=name_of)
def test_shapes_with_nothing_to_order(device, shape, dtype):
    keys = make_keys("special", shape, dtype).to(device)
    for dim in (0, -1):
        check_every_form(keys, dim, True)
    assert not keys.numel() or fastsort.sort_values(keys).data_ptr() != keys.data_ptr()


def test_the_result_is_torchs_named_tuple():
    assert type(fastsort.sort(torch.ones(2))) is torch.return_types.sort


def test_keywords_are_spelled_as_in_torch():
    keys = make_keys("few", (4, 5), torch.int16)
    expected = reference_sort(keys, 0, True)
    assert_same(fastsort.sort(keys, axis=0, descending=True), expected)
    assert_same(fastsort.sort(input=keys, dim=torch.tensor(0), descending=True), expected)
    assert_same(fastsort.argsort(x=keys, axis=-2, descending=True), expected[1])
