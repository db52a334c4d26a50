"""The onesweep passes over long rows."""

import pytest
import torch

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.rig import emulated
from support import DTYPES, KINDS, SIGNED, assert_same, make_keys, name_of, reference_sort

WIDTHS = (torch.uint8, torch.bfloat16, torch.float32, torch.int64)


@pytest.fixture
def sweeps():
    """Sends every row that is too long for registers to the onesweep kernels."""
    with override(block_length=0, slice_length=0):
        yield


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype_and_kind_around_tile_boundaries(rig, sweeps, dtype, descending):
    tile = rig.tile(dtype)
    lengths = (tile + 1, tile - 1, 2 * tile, 2 * tile + 1, tile, 2 * tile - 1, 3 * tile + 33, 257)
    shift = DTYPES.index(dtype) + 3 * descending
    for number, kind in enumerate(KINDS):
        keys = make_keys(kind, lengths[(number + shift) % len(lengths)], dtype, seed=number)
        if dtype is torch.bool:  # Alone, they have a route of their own.
            positions = torch.arange(len(keys), dtype=torch.int32)
            assert rig.route(fastsort.sort_by_key, keys, positions) == "carried value + sweep"
            rig.check_by_key(keys, positions, descending=descending)
        else:
            assert rig.route(fastsort.sort, keys) == "sweep"
            rig.check_sort(keys, descending=descending)


@pytest.mark.parametrize("dtype", WIDTHS, ids=name_of)
def test_the_boundary_between_one_block_and_passes(rig, dtype):
    for extra, route in ((0, "block"), (1, "sweep")):
        keys = make_keys("uniform", rig.capacity(dtype) + extra, dtype)
        with override(slice_length=0):
            assert rig.route(fastsort.sort, keys) == route
            rig.check_sort(keys)


@pytest.mark.parametrize("passes", range(1, 9))
def test_buffers_alternate_for_any_number_of_passes(rig, sweeps, passes):
    for dtype in (each for each in SIGNED if each.itemsize >= passes):
        keys = make_keys("uniform", 4200, dtype, seed=passes)
        if passes < dtype.itemsize:
            keys &= (1 << 8 * passes) - 1
        rig.check_sort(keys)
        rig.check_variants(keys, descending=passes % 2 == 0)


@pytest.mark.parametrize("seed", range(4))
def test_look_back_under_many_schedules(seed):
    keys = make_keys("normal", 13 * 4096 + 5, torch.float32, seed)
    resident_blocks = (0, 1, 3, 16)[seed]
    with emulated(seed=seed, resident_blocks=resident_blocks, multiprocessors=8) as rig:
        rig.check_sort(keys)


@pytest.mark.parametrize("threads", [256, 384, 512])
@pytest.mark.parametrize("kind", ["uniform", "few"])
def test_every_tile_shape_and_ranking(threads, kind):
    keys = make_keys(kind, 2 * 16 * threads + 1, torch.int16)
    with (
        emulated(multiprocessors=1) as rig,
        override(sweep_threads=threads, block_length=0, slice_length=0),
    ):
        launches = rig.launches(rig.check_sort, keys)
    assert [(each["name"], each["threads"]) for each in launches][-1] == ("onesweep", threads)


@pytest.mark.parametrize("dtype", WIDTHS, ids=name_of)
@pytest.mark.parametrize("wide_indices", [False, True])
def test_wide_counters_and_indices(rig, sweeps, dtype, wide_indices):
    keys = make_keys("normal", 9001, dtype)
    narrow = fastsort.explain(fastsort.sort, rig.put(keys)).route.workspace_bytes
    with override(wide_counter_keys=0, **({"wide_index_keys": 0} if wide_indices else {})):
        assert fastsort.explain(fastsort.sort, rig.put(keys)).route.workspace_bytes > narrow
        rig.check_sort(keys)
        rig.check_variants(keys)


@pytest.mark.parametrize("dtype", WIDTHS, ids=name_of)
def test_strided_and_offset_input(rig, sweeps, dtype):
    keys = make_keys("normal", 15_003, dtype)
    for view in (keys[1:5000], keys[2::3], keys[7].expand(5000)):
        rig.check_sort(view)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
@pytest.mark.parametrize("descending", [False, True])
def test_clusters_that_skip_digits_keep_their_order(rig, sweeps, dtype, descending):
    limits = torch.iinfo(dtype)
    others = ([], [-1], [-200], [limits.max], [limits.min], [limits.max - 77, -1])
    others += ([limits.min + 5, limits.max], [1 << (limits.bits - 2)], [1 << (limits.bits - 5)])
    for low, high in ((0, 100), (0, 200), (-100, 100), (-40_000, -3), (256, 30_000)):
        for extra in others:
            keys = torch.randint(low, high, (600,), generator=torch.Generator().manual_seed(high))
            for place, key in enumerate(extra):
                keys[place * 7 + 3 :: 50] = key
            rig.check_sort(keys.to(dtype), descending=descending)


@pytest.mark.parametrize("at", [1, 31, 32, 511, 512, 513, 4095, 4096, 4097, 8199])
def test_one_step_out_of_order_is_noticed(rig, sweeps, at):
    rising = torch.arange(8200, dtype=torch.int32)
    rig.check_sort(rising.roll(at))
    tied = -rising
    tied[at] = tied[at - 1]
    rig.check_sort(tied)


def test_nearby_lengths_share_a_plan(rig):
    routes = {
        fastsort.explain(fastsort.sort, rig.put(make_keys("uniform", length, torch.int32))).route
        for length in (32_769, 32_900, 33_024)
    }
    assert len(routes) == 1


def test_rows_in_different_states_share_one_schedule(rig, sweeps):
    rising = torch.arange(5000)
    rig.check_sort(torch.stack((rising + 9000, rising)))
    rig.check_sort(torch.stack((-rising, -rising + 9000)))
    rig.check_sort(torch.stack((rising, -rising, rising << 40)))


@pytest.mark.parametrize("dtype", WIDTHS, ids=name_of)
def test_an_output_may_be_the_input_or_strided(rig, sweeps, dtype):
    keys = make_keys("narrow", 5000, dtype)
    expected = reference_sort(keys)
    placed = rig.put(keys.clone())
    indices = torch.zeros(10_000, dtype=torch.int64, device=rig.device)
    assert_same(fastsort.sort(placed, out=(placed, indices[::2])), expected)
    assert not indices[1::2].any()
