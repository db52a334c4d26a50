"""Cases that other GPU sorts have got wrong, on every backend."""

from math import inf, nan

import torch

import fastsort
from support import assert_same


def test_negative_nans_come_last_in_input_order(backend):
    keys = torch.arange(300.0)
    keys[:3] = -nan
    assert keys[:3].signbit().all()
    assert fastsort.argsort(keys.to(backend.device)).tolist() == [*range(3, 300), 0, 1, 2]


def test_nan_leads_a_descending_sort(backend):
    keys = torch.tensor([2.5, nan, inf, -4.0], device=backend.device)
    assert fastsort.sort(keys, descending=True).indices.tolist() == [1, 2, 0, 3]


def test_zeros_tie_and_keep_their_signs(backend):
    keys = torch.tensor([0.0, -0.0, 0.0], device=backend.device)
    for descending in (False, True):
        assert_same(fastsort.sort(keys, descending=descending), (keys, torch.arange(3)))
        assert_same(fastsort.sort_values(keys, descending=descending), keys)


def test_padding_never_leaks(backend):
    keys = torch.tensor([7, 5, 6] * 7, device=backend.device)
    assert fastsort.argsort(keys).tolist() == [*range(1, 21, 3), *range(2, 21, 3), *range(0, 21, 3)]


def test_keys_equal_to_the_padding_stay(backend):
    for extreme, descending in ((2**63 - 1, False), (-(2**63), True)):
        keys = torch.tensor([extreme, 0, extreme], device=backend.device)
        assert fastsort.argsort(keys, descending=descending).tolist() == [1, 0, 2]


def test_a_strided_input_is_read_by_its_strides(backend):
    keys = torch.tensor([4, 9, 1, 8], device=backend.device)[::2]
    assert fastsort.argsort(keys).tolist() == [1, 0]


def test_a_narrow_range_across_zero(backend):
    keys = torch.tensor([0, 3, -1, 2], device=backend.device)
    assert fastsort.argsort(keys).tolist() == [2, 0, 3, 1]


def test_a_strided_output_leaves_its_gaps_untouched(backend):
    keys = torch.tensor([3, 1, 2], device=backend.device)
    buffer = torch.full((6,), -7, device=backend.device)
    fastsort.sort(keys, out=(buffer[::2], torch.empty_like(keys)))
    assert buffer.tolist() == [1, -7, 2, -7, 3, -7]


def test_a_lone_nan_is_counted_once(backend):
    keys = torch.tensor([nan], device=backend.device)
    assert_same(fastsort.unique(keys, return_counts=True), (keys, torch.tensor([1])))


def test_the_index_is_of_the_first_copy(backend):
    keys = torch.tensor([50, 8, 50, 2, 8], device=backend.device)
    values, index = fastsort.unique(keys, return_index=True)
    assert (values.tolist(), index.tolist()) == ([2, 8, 50], [3, 1, 0])


def test_a_fixed_size_pads_and_reports_the_true_count(backend):
    keys = torch.tensor([6, 4, 6], device=backend.device)
    expected = (torch.tensor([4, 6, -1, -1]), torch.tensor(2))
    assert_same(fastsort.unique(keys, size=4, fill_value=-1), expected)
