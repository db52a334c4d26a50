"""segmented_sort."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from support import DTYPES, KINDS, assert_same, make_keys, reference_segmented_sort


def check(keys, lengths, descending, offset_dtype=torch.int64):
    offsets = torch.tensor([0, *itertools.accumulate(lengths)], dtype=offset_dtype)
    result = fastsort.segmented_sort(keys, offsets.to(keys.device), descending)
    assert_same(result, reference_segmented_sort(keys, offsets, descending))


def test_any_mix_of_lengths(backend):
    @settings(max_examples=80 // backend.thinning)
    @given(
        st.lists(st.sampled_from((0, 0, 1, 2, 3, 17, 33, 300)), min_size=1, max_size=10),
        st.sampled_from(DTYPES),
        st.sampled_from(KINDS),
        st.booleans(),
        st.sampled_from((torch.int32, torch.int64)),
    )
    def check_mix(lengths, dtype, kind, descending, offset_dtype):
        keys = make_keys(kind, sum(lengths), dtype).to(backend.device)
        check(keys, lengths, descending, offset_dtype)

    check_mix()


def test_special_values_of_every_dtype(backend):
    for dtype, descending in backend.sample(itertools.product(DTYPES, (False, True))):
        check(make_keys("special", 350, dtype).to(backend.device), [9, 0, 300, 41], descending)


def test_one_segment_holds_nearly_everything_among_many_empty_ones(backend):
    lengths = [0] * 300 + [1, 20_000 // backend.thinning, 2] + [0] * 300
    check(make_keys("normal", sum(lengths), torch.float32).to(backend.device), lengths, True)


def test_strided_input_and_offsets(backend):
    keys = make_keys("few", 61, torch.int16).to(backend.device)[1::2]
    offsets = torch.tensor([0, -1, 11, -1, 30], device=backend.device)[::2]
    assert_same(fastsort.segmented_sort(keys, offsets), reference_segmented_sort(keys, offsets))


@pytest.mark.parametrize("lengths", [[], [0], [0, 0, 0], [0, 1, 0]], ids=str)
def test_no_keys_or_one(device, lengths):
    check(torch.ones(sum(lengths), device=device), lengths, False)


@pytest.mark.parametrize(
    "offsets", [[], [0], [4], [1, 4], [-1, 4], [0, 3], [0, 5], [0, 3, 2, 4], [0, 9, 4]], ids=str
)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_bad_offsets_on_the_cpu_raise(offsets, dtype):
    with pytest.raises(ValueError, match="offsets must start at 0"):
        fastsort.segmented_sort(torch.ones(4), torch.tensor(offsets, dtype=dtype))


def test_bad_offsets_raise_for_empty_input_too():
    with pytest.raises(ValueError, match="they run from 0 to 2"):
        fastsort.segmented_sort(torch.ones(0), torch.tensor([0, 2]))
