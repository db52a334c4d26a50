"""Every non-zero byte of a bool is True, as in Pillow's 1-bit images."""

import itertools

import pytest
import torch

import fastsort
from support import (
    assert_same,
    reference_lexsort,
    reference_segmented_sort,
    reference_sort,
    reference_unique,
)

ALL = {"return_inverse": True, "return_counts": True, "return_index": True}


def bools(backend, *shape):
    """Bools of odd bytes on the backend's device, and the same as 0 and 1."""
    pool = torch.tensor([0, 0, 0, 1, 2, 128, 255], dtype=torch.uint8)
    raw = pool[torch.randint(len(pool), shape, generator=torch.Generator().manual_seed(0))]
    return raw.to(backend.device).view(torch.bool), raw != 0


def test_trues_tie(backend):
    keys = torch.tensor([2, 0, 1, 255], dtype=torch.uint8, device=backend.device).view(torch.bool)
    assert fastsort.argsort(keys).tolist() == [1, 0, 2, 3]
    assert_same(fastsort.unique(keys), torch.tensor([False, True]))
    with fastsort.patch(backend.device.type):
        assert torch.argsort(keys).tolist() == [1, 0, 2, 3]
        assert_same(torch.unique(keys), torch.tensor([False, True]))


def test_every_route_sorts_as_torch(backend):
    shapes = [(5, 1), (3, 21), (700,), (17_000,), (17_000, 2)]
    for shape, descending in itertools.product(shapes, (False, True)):
        keys, plain = bools(backend, *shape)
        dim = 0 if shape[0] > 5 else -1
        expected = reference_sort(plain, dim, descending)
        assert_same(fastsort.sort(keys, dim, descending), expected)
        assert_same(fastsort.sort_values(keys, dim, descending), expected[0])


def test_bytes_that_only_seem_ordered(backend):
    raw = torch.arange(255, -1, -1, dtype=torch.uint8).repeat_interleave(70)
    keys = raw.to(backend.device).view(torch.bool)
    assert_same(fastsort.sort(keys), reference_sort(raw != 0))


def test_segments_and_keyed_values(backend):
    keys, plain = bools(backend, 18_000)
    offsets = torch.tensor([0, 1, 9, 600, 18_000])
    expected = reference_segmented_sort(plain, offsets, True)
    assert_same(fastsort.segmented_sort(keys, offsets.to(backend.device), True), expected)
    positions = torch.arange(len(keys), device=backend.device)
    assert_same(fastsort.sort_by_key(keys, positions), reference_sort(plain))


@pytest.mark.parametrize("name", ["unique", "unique_consecutive"])
def test_distinct_values_and_slices(backend, name):
    shapes = [(9,), (5000,), (30, 3), (3000, 3), (150, 40)]
    for shape, size in backend.sample(itertools.product(shapes, (None, 5))):
        keys, plain = bools(backend, *shape)
        options = {"dim": 0 if len(shape) > 1 else None, "size": size}
        expected = reference_unique(plain, consecutive=name != "unique", **options)
        assert_same(getattr(fastsort, name)(keys, **ALL, **options), expected)


def test_lexsort(backend):
    for shape in backend.sample([(3, 50), (3, 9000), (20, 200)]):
        keys, plain = bools(backend, *shape)
        mixed = [bool(row % 2) for row in range(len(keys))]
        for given, flags in ((keys, False), (keys, mixed), (keys.unbind(), True)):
            assert_same(fastsort.lexsort(given, flags), reference_lexsort(plain, flags))
