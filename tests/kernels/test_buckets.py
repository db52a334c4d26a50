"""The route that partitions keys into sampled buckets and finishes them on chip."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from fastsort.backends.cuda.plan.table import override
from kernels.distributions import HARD, fooling, hard_keys, repeated, zipf
from kernels.gates import BUCKETS, COPY, LEVELS, PLAIN, gates_opened
from kernels.rig import emulated
from support import KINDS, assert_same, make_keys, name_of, reference_sort

WIDE = (torch.int32, torch.uint32, torch.float32, torch.int64, torch.uint64, torch.float64)
INTEGERS = (torch.int32, torch.int64)
LENGTH = 24_007


def levels_of(rig, *args):
    kernels = fastsort.explain(fastsort.sort, *map(rig.put, args)).route.kernels
    return sum(line.startswith("partition") for line in kernels)


def test_many_short_rows_take_buckets_sooner_than_few_long_ones(rig):
    keys = make_keys("normal", 1_200_000, torch.float32)
    assert rig.route(fastsort.sort, keys.view(3, -1)) == "sweep"
    assert rig.route(fastsort.sort, keys.view(60, -1)) == "buckets"
    rig.check_sort(keys.view(60, -1))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_every_dtype_and_kind(rig, dtype, descending):
    with override(**LEVELS[1]):
        for kind in KINDS:
            keys = make_keys(kind, 9001, dtype)
            assert levels_of(rig, keys) == 1
            with gates_opened() as opened:
                rig.check_sort(keys, descending=descending)
            if kind in ("uniform", "normal", "special"):
                assert opened == [BUCKETS]
            elif kind == "constant":
                assert opened == [COPY]


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
@pytest.mark.parametrize("name", HARD)
def test_hard_keys_stay_in_buckets(rig, name, dtype):
    keys, descending = hard_keys(name, LENGTH, dtype), HARD.index(name) % 2 == 0
    with override(**LEVELS[2]), gates_opened() as opened:
        assert levels_of(rig, keys) == 2
        rig.check_sort(keys, descending=descending)
        rig.check_values(keys, descending=descending)
        rig.check_by_key(keys, torch.arange(LENGTH, dtype=torch.int32), descending=descending)
    assert [gates - COPY for gates in opened] == [BUCKETS] * 3


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_every_output_at_each_depth(rig, dtype, levels):
    """Each lends the levels other buffers."""
    keys = repeated(13_001 if levels < 3 else 44_001, dtype, 3)
    with override(**LEVELS[levels]), gates_opened() as opened:
        assert levels_of(rig, keys) == levels
        rig.check_sort(keys[1:])
        rig.check_variants(keys, descending=True)
        for values in (torch.int8, torch.float32, torch.int64):
            rig.check_by_key(keys, make_keys("uniform", len(keys), values))
    assert opened == [BUCKETS] * 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("shape", [(LENGTH,), (3, 5001)], ids=str)
def test_zeros_and_nans_keep_their_bits_and_order(rig, dtype, shape):
    keys = make_keys("normal", shape, dtype)
    keys[..., ::3] = make_keys("special", keys[..., ::3].shape, dtype)
    with override(**LEVELS[2]), gates_opened() as opened:
        for descending in (False, True):
            rig.check_values(keys, descending=descending)
            rig.check_sort(keys, descending=descending)
        rig.check_values(keys[..., ::2])
        rig.check_by_key(keys.flatten(), torch.arange(keys.numel()))
    assert opened == [BUCKETS] * 6


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("length", [300, 7680, 7681, 9001])
def test_each_row_has_its_own_splitters(rig, dtype, length):
    keys = make_keys("normal", (3, length + 1), dtype)
    keys[1], keys[2] = keys[1, 0].clone(), keys[2].sort().values
    with override(**LEVELS[1 + (length > 9000)]), gates_opened() as opened:
        rig.check_sort(keys[:, 1:], descending=True)
        rig.check_sort(keys[:, 1:].T.contiguous(), dim=0)
    assert [gates - COPY for gates in opened] == [BUCKETS] * 2


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_ordered_keys_are_copied(rig, dtype):
    rising = (torch.arange(LENGTH) * 80_021).to(dtype)
    with override(**LEVELS[2]), gates_opened() as opened:
        for keys in (rising, rising.flip(0), (rising // 300_000 * 300_000)[::2]):
            rig.check_variants(keys)
            rig.check_by_key(keys, make_keys("uniform", len(keys), torch.int16))
    assert opened == [COPY] * 15


@pytest.mark.parametrize("place", [0, 2047, 2048, LENGTH - 2])
def test_one_key_out_of_order_ends_the_copy(rig, place):
    keys = torch.arange(LENGTH, dtype=torch.int32) * 80_021
    swapped, tied = keys.clone(), keys.flip(0)
    swapped[place], swapped[place + 1] = keys[place + 1], keys[place]
    tied[place] = tied[place + 1]
    with override(**LEVELS[2]), gates_opened() as opened:
        rig.check_sort(swapped)
        rig.check_sort(tied)
        rig.check_sort(swapped // 80_021)
    assert opened == [COPY | BUCKETS, COPY | BUCKETS, COPY | PLAIN]


def test_few_digits_and_long_runs_take_plain_passes(rig):
    uniform = make_keys("uniform", LENGTH, torch.int32)
    with override(**LEVELS[2] | {"most_buckets": 64}), gates_opened() as opened:
        rig.check_sort(uniform.long() % 200)
    with override(**LEVELS[2] | {"most_buckets": 24}), gates_opened() as more:
        rig.check_sort(uniform[:400].repeat_interleave(200))
    assert opened == more == [PLAIN]


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_a_sample_that_misleads(rig, dtype):
    with override(**LEVELS[1]):
        plan = rig.bucket_plan(LENGTH, dtype)
        stride, mean = plan.first.sample_stride, plan.first.bucket_keys
        # A pair of buckets that overflows goes one by one; a single one gives up.
        for extra, gates in ((1.2 * mean, BUCKETS), (LENGTH, BUCKETS | PLAIN)):
            keys = fooling(LENGTH, dtype, stride, extra / LENGTH)
            with gates_opened() as opened:
                rig.check_sort(keys)
            assert opened == [gates]
        rig.check_variants(keys)


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_the_second_level_mends_the_first(rig, dtype):
    with override(**LEVELS[2] | {"most_buckets": 18}), gates_opened() as opened:
        stride = rig.bucket_plan(LENGTH, dtype).first.sample_stride
        rig.check_sort(fooling(LENGTH, dtype, stride, 0.3))
    assert opened == [BUCKETS]


@pytest.mark.parametrize("length", [300_000, 500_000])
def test_many_buckets_share_bins_among_lanes(rig, length):
    keys = repeated(length, torch.int32, 2)
    with override(**LEVELS[1]), gates_opened() as opened:
        assert levels_of(rig, keys) == 1
        rig.check_sort(keys)
        rig.check_by_key(keys, torch.arange(length, dtype=torch.int32))
    assert opened == [BUCKETS] * 2


PACKED = {
    "two fields": lambda bits: (bits >> 8) % 40 << 32 | 0x3F80_0000 + bits % 2**24,
    "across a multiple of 2^32": lambda bits: 2**32 + (bits >> 36),
    "just 32 bits": lambda bits: bits % 2 << 32 | (bits >> 8) % 2**31,
    "just 33 bits": lambda bits: bits % 3 << 32 | (bits >> 8) % 2**31,
    "both ends": lambda bits: (bits >> 44) + torch.iinfo(torch.int64).min,
}


@pytest.mark.parametrize("length", [900, 9000])
@pytest.mark.parametrize("name", PACKED)
def test_keys_that_the_finish_may_narrow(rig, name, length):
    keys = PACKED[name](repeated(length, torch.int64, 2))
    with override(**LEVELS[1]), gates_opened() as opened:
        rig.check_sort(keys)
        rig.check_values(keys.view(torch.float64), descending=True)
        rig.check_by_key(keys, torch.arange(length))
    assert [gates - COPY for gates in opened] == [BUCKETS] * 3


def test_narrowed_keys_cost_less_on_chip(counted):
    bits, requests = make_keys("uniform", 9000, torch.int64), []
    for keys in (PACKED["two fields"](bits), PACKED["two fields"](bits) * 1021):
        with override(**LEVELS[1]):
            launches = counted.launches(counted.check_sort, keys)
        requests += [each["shared_requests"] for each in launches if each["name"] == "finish"]
    assert requests[0] < 0.8 * requests[1]


def test_a_column_of_more_tiles_than_threads(rig):
    """Nearly ordered keys with strays leave each bucket a few keys in most tiles."""
    keys = torch.arange(3584 * 520) * 1001
    keys[::997] = keys[::997].flip(0)
    with gates_opened() as opened:
        rig.check_by_key(keys, torch.arange(len(keys)))
    assert opened[0] & BUCKETS and not opened[0] & PLAIN


@pytest.mark.parametrize("seed", range(12))
def test_no_schedule_changes_the_result(seed):
    keys = hard_keys(("zipf", "20 copies", "bursts")[seed % 3], 16_001, INTEGERS[seed % 2])
    with (
        emulated(seed=seed, resident_blocks=seed % 4) as rig,
        override(**LEVELS[2]),
        gates_opened() as opened,
    ):
        rig.check_sort(keys)
    assert opened == [BUCKETS]


@settings(max_examples=25)
@given(st.data())
def test_any_mixture_of_keys(data):
    dtype = data.draw(st.sampled_from(WIDE))
    parts = st.tuples(st.sampled_from(KINDS), st.integers(1, 5000))
    drawn = data.draw(st.lists(parts, min_size=1, max_size=4))
    bits = {4: torch.int32, 8: torch.int64}[dtype.itemsize]
    keys = torch.cat([make_keys(kind, size, dtype, size).view(bits) for kind, size in drawn])
    keys, descending = keys.view(dtype), data.draw(st.booleans())
    with emulated(), override(**LEVELS[data.draw(st.integers(1, 3))]):
        expected = reference_sort(keys, descending=descending)
        assert_same(fastsort.sort(keys, descending=descending), expected)
        assert_same(fastsort.sort_values(keys, descending=descending), expected[0])
        positions = torch.arange(len(keys))
        assert_same(fastsort.sort_by_key(keys, positions, descending=descending), expected)


@pytest.mark.parametrize("length", [260_000, 500_000])
def test_nearly_ordered_keys_leave_the_second_sample_no_gaps(rig, length):
    """An even stride would fall in step with the lanes' shares of a tile."""
    keys = torch.arange(length, dtype=torch.int32) * 2003
    keys[::101] = keys[::101].flip(0)
    with override(**LEVELS[2] | {"most_buckets": 60}), gates_opened() as opened:
        rig.check_sort(keys)
        rig.check_values(keys)
    assert [gates - COPY for gates in opened] == [BUCKETS] * 2


def test_a_sample_too_large_for_its_block_is_thinned_evenly():
    """Cut short, it would leave the last copies of each frequent key to one bucket."""
    length = 1_800_000
    with emulated(multiprocessors=132) as rig, override(**LEVELS[1]), gates_opened() as opened:
        stride = rig.bucket_plan(length, torch.int32).first.sample_stride
        keys = fooling(length, torch.int32, stride, 0.08)
        rig.check_sort(torch.where(keys.abs() < 1 << 17, keys % 4, keys))
    assert opened == [BUCKETS]


def check_ragged(rig, keys, lengths, descending=False):
    """Returns the gates that were opened."""
    with override(bucket_keys=0, piece_threads=128), gates_opened() as opened:
        rig.check_segments(keys, lengths, descending)
    return opened[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
def test_long_segments_take_buckets_among_short_ones(rig, dtype):
    longest_on_chip = rig.backend.kernels.block_footprint(dtype.itemsize, 0, 128)[0]
    lengths = [5, 20_011, 0, *[longest_on_chip + 1] * 5, longest_on_chip, 7680, 300, 15_361]
    keys = make_keys("uniform", 2 * sum(lengths), dtype)
    assert check_ragged(rig, keys[::2], lengths) == BUCKETS
    keys = zipf(sum(lengths), torch.int64).to(dtype)
    keys[::5] = make_keys("special", len(keys[::5]), dtype)
    assert check_ragged(rig, keys, lengths, descending=True) == BUCKETS


def test_segments_that_buckets_decline(rig):
    lengths = [9000, 40, 12_000]
    keys = make_keys("uniform", sum(lengths), torch.int32)
    assert check_ragged(rig, keys, [*[200] * 105, 40]) == set()
    assert check_ragged(rig, keys & 0xFF, lengths) == PLAIN
    assert check_ragged(rig, keys.sort().values, lengths) == PLAIN
    with override(most_buckets=8):  # Too few for the longest segment.
        assert check_ragged(rig, keys, lengths) == PLAIN


def test_a_segment_that_overflows_the_finish_sends_all_to_plain_passes(rig):
    with override(**LEVELS[1]):
        stride = rig.bucket_plan(9000, torch.int32).first.sample_stride
    keys = torch.cat((make_keys("uniform", 5000, torch.int32), fooling(9000, torch.int32, stride)))
    assert check_ragged(rig, keys, [4990, 10, 9000]) == BUCKETS | PLAIN
