"""Rows on each route and in each layout, and ragged segments."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import hard_keys
from kernels.rig import emulated
from support import DTYPES, KINDS, bits, make_keys, name_of

WIDTHS = (torch.int8, torch.float16, torch.float32, torch.float64)


@pytest.fixture(autouse=True)
def whole_rows():
    """Keeps a few long rows from the slices route."""
    with override(slice_length=0):
        yield


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_short_rows_around_each_width(rig, dtype):
    lengths = [2, 3, *(width + extra for width in (4, 8, 16, 32, 64, 128) for extra in (0, 1)), 256]
    for number, length in enumerate(lengths, DTYPES.index(dtype)):
        keys = make_keys(KINDS[number % len(KINDS)], (2100 // length + 1, length), dtype, number)
        assert rig.route(fastsort.sort, keys) == "network"
        rig.check_sort(keys, descending=number % 3 == 0)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_rows_in_one_block(rig, dtype, descending):
    lengths = (257, 384, 385, 512, 513, 1000, 1537, 4097)
    for number, kind in enumerate(KINDS):
        length = lengths[(number + DTYPES.index(dtype) + descending) % len(lengths)]
        keys = make_keys(kind, (5 if length < 1024 else 1, length), dtype, number)
        assert rig.route(fastsort.sort, keys) == "block"
        rig.check_sort(keys, descending=descending)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("copies", [2, 9, 25, 41, 81, 129, 3000])
def test_crowded_bins_on_chip(rig, dtype, copies):
    """Spread copies of one key, and as many of two close keys, side by side."""
    keys = make_keys("normal", 9000, dtype)
    keys[:: len(keys) // copies] = keys[1].clone()
    rig.check_sort(keys)
    keys[100 : 100 + copies] = (bits(keys[2]) ^ torch.arange(copies) % 2).to(bits(keys)).view(dtype)
    rig.check_sort(keys, descending=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=name_of)
def test_floats_that_reach_any_exponent_on_either_side(rig, dtype):
    """Bins are spread by how far the keys reach from zero, so each row has other ends."""
    limits = torch.finfo(dtype)
    reaches = (0, limits.tiny / 2, limits.tiny * 64, limits.tiny * 128, 1, limits.max, torch.inf)
    uniform = make_keys("uniform", 700, dtype).nan_to_num()
    keys = torch.stack([uniform.clamp(-low, high) for low in reaches for high in reaches])
    assert rig.route(fastsort.sort, keys) == "block"
    for descending in (False, True):
        rig.check_sort(keys, descending=descending)


def test_the_cost_on_chip_is_bounded(counted):
    """Interpolation, a second split for repeats, and the merge sort for what still crowds."""
    costs = []
    for name in ("2 copies", "200 copies", "every magnitude"):
        (launch,) = counted.launches(counted.check_sort, hard_keys(name, 5000, torch.int64))
        costs.append(launch["shared_requests"])
    assert costs[0] < costs[1] < 2 * costs[0] < costs[2] < 6 * costs[0]


LAYOUTS = {
    "columns": lambda x: (x.flatten(1), 0),
    "middle": lambda x: (x.permute(1, 0, 2).contiguous(), 1),
    "last": lambda x: (x.permute(1, 2, 0).contiguous(), 2),
    "permuted": lambda x: (x.permute(2, 0, 1), 1),
    "sliced": lambda x: (x.permute(1, 2, 0).contiguous()[:, 1:, 1:], 2),
    "stepped": lambda x: (x[1:, :, ::2], 0),
    "expanded": lambda x: (x[:, :1, 0].T.expand(3, -1), 1),
    "three levels": lambda x: (x.unflatten(2, (2, 3)).expand(2, -1, -1, -1, -1)[..., ::2], 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "length, tuning",
    [
        (5, {}),
        (100, {}),
        (300, {}),
        (300, {"transpose_keys": 0}),
        (300, {"block_length": 0}),
    ],
    ids=["5", "100", "block", "transposed block", "sweep"],
)
def test_layouts_on_each_route(rig, layout, length, tuning):
    dtype = WIDTHS[(list(LAYOUTS).index(layout) + length + len(tuning)) % len(WIDTHS)]
    keys, dim = LAYOUTS[layout](make_keys("normal", (length, 2, 6), dtype))
    with override(**tuning):
        rig.check_sort(keys, dim)
        if layout == "middle":
            rig.check_variants(keys, dim)


@settings(max_examples=40)
@given(st.data())
def test_any_shape_strides_and_route(data):
    shape = data.draw(st.lists(st.integers(1, 3), max_size=3))
    dim = data.draw(st.integers(0, len(shape)))
    shape.insert(dim, data.draw(st.sampled_from([2, 7, 33, 70, 200])))
    order = data.draw(st.permutations(range(len(shape))))
    steps = [data.draw(st.integers(1, 2)) for _ in shape]
    stored = [shape[axis] * steps[axis] for axis in order]
    keys = make_keys(data.draw(st.sampled_from(KINDS)), stored, data.draw(st.sampled_from(DTYPES)))
    keys = keys.permute([order.index(axis) for axis in range(len(shape))])
    keys = keys[tuple(slice(step - 1, None, step) for step in steps)]
    transposes = data.draw(st.sampled_from([0, 1 << 20]))
    with (
        emulated() as rig,
        override(network_length=32, block_length=100, transpose_keys=transposes),
    ):
        rig.check_sort(keys, dim, data.draw(st.booleans()))


def test_more_rows_than_a_second_grid_dimension_holds(rig):
    rig.check_sort(make_keys("few", (70_000, 2), torch.int64))


@pytest.mark.parametrize("dtype", [*WIDTHS, torch.int32], ids=name_of)
def test_segments_on_each_side_of_every_bin(rig, dtype):
    footprint = rig.backend.kernels.block_footprint
    edges = [2**power for power in range(9)] + [footprint(dtype.itemsize, 0, 128)[0]]
    edges.append(footprint(dtype.itemsize, 0, 256)[0])
    lengths = [0, *(edge + extra for edge in edges for extra in (0, 1)), 0, 0, 9000, 0]
    with override(piece_threads=256):
        for kind, descending in (("normal", False), ("special", True)):
            keys = make_keys(kind, sum(lengths), dtype)
            rig.check_segments(
                keys, lengths, descending, torch.int32 if descending else torch.int64
            )


@pytest.mark.parametrize(
    "lengths",
    [
        [0] * 20_000 + [3] + [0] * 20_000,
        [1] * 3000,
        [0, 1, 20_000, 2],
        [20_000],
        [2100] * 9,
        [3] * 2000,
    ],
    ids=["empty", "single", "one giant", "one", "long", "short"],
)
def test_segment_mixes(rig, lengths):
    with override(piece_threads=128):
        rig.check_segments(make_keys("normal", 2 * sum(lengths), torch.float32)[::2], lengths)
        with override(wide_counter_keys=0, wide_index_keys=0, network_length=64):
            rig.check_segments(make_keys("narrow", sum(lengths), torch.int64), lengths)


@pytest.mark.parametrize(
    "offsets", [[1, 50], [0, 49], [0, 51], [0, -1, 50], [0, 30, 20, 50], [0, *[50, 0] * 300, 50]]
)
def test_the_device_checks_offsets(counted, offsets):
    with pytest.raises(RuntimeError, match="offsets must rise from 0"):
        counted.backend.sort_segments(torch.arange(50), torch.tensor(offsets), False)
