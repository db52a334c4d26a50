"""Ragged segments: both sides of a window's edge, and offsets that break the rules."""

from itertools import accumulate

import pytest
import torch

from fastsort.backends.triton.plan import SHORT_SEGMENT as SHORT
from fastsort.backends.triton.plan import TILE
from fastsort.explaining import rehearse
from fastsort.ops.segmented import SegmentedSort
from support import assert_same, make_keys, name_of, reference_segmented_sort
from triton_backend.watch import names

LENGTHS = {
    "a full tile of short ones": [SHORT - 1, SHORT, 1],
    "on the edges": [SHORT, 0, 0, SHORT + 1, SHORT - 1, 0],
    "barely long, off the edges": [1, SHORT + 1, SHORT + 1, 5],
    "several tiles": [0, 3, 2 * TILE + 1, 7, TILE],
    "tiny": [1, 0, 2, 3] * 200,
}


@pytest.fixture
def check(triton, device, launches):
    def check(lengths, kind, dtype, descending=False, offset_dtype=torch.int64):
        offsets = torch.tensor([0, *accumulate(lengths)], dtype=offset_dtype)
        keys = make_keys(kind, sum(lengths), dtype)
        got = triton().sort_segments(keys.to(device), offsets.to(device), descending)
        assert_same(got, reference_segmented_sort(keys, offsets, descending))
        route = rehearse(triton(), SegmentedSort(keys, offsets, descending))
        assert names(launches) == [line.split(":")[0] for line in route.kernels]

    return check


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_binning(check, lengths):
    check(lengths, "uniform", torch.int8, offset_dtype=torch.int32)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16], ids=name_of)
def test_long_segments_leave_short_ones_alone(check, dtype):
    check([300, TILE + 1, 200], "special", dtype, descending=True)


@pytest.mark.parametrize("dtype", [torch.int16, torch.float32, torch.uint64], ids=name_of)
@pytest.mark.parametrize("kind", ["uniform", "constant"])
def test_segment_numbers_above_keys_of_any_width(check, kind, dtype):
    check([2, 1, 3] * 170, kind, dtype)


@pytest.mark.parametrize(
    "offsets",
    [[1, 3000], [0, 2999], [0, 3001], [0, 2500, 5, 3000], [0, -9, 3000], [0, 2**40, 3000], [0]],
    ids=str,
)
def test_bad_offsets_trip_the_check_and_move_nothing(
    triton, device, launches, monkeypatch, offsets
):
    verdicts = []
    # The real assertion would take the GPU's context with it. tests/gpu lets it.
    monkeypatch.setattr(
        "fastsort.backends.triton.routes.segments.assert_on_device",
        lambda valid, _: verdicts.append(bool(valid)),
    )
    keys = make_keys("uniform", 3000, torch.int8).to(device)
    triton().sort_segments(keys, torch.tensor(offsets, device=device), False)
    assert verdicts == [False]
    assert not launches[1].arguments[2].any(), "a span survived"
    assert not any(each.stores for each in launches[2:])
