"""The numpy backend's own routes. tests/api holds it to the contract, like every backend."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from fastsort.backends.cpu import counting, plan, rows, slices, words
from support import (
    DTYPES,
    FLOATS,
    KINDS,
    assert_same,
    bits,
    make_keys,
    name_of,
    reference_lexsort,
    reference_segmented_sort,
    reference_sort,
    reference_unique,
    take,
)

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=name_of)


@pytest.fixture(autouse=True)
def on_numpy(served):
    with fastsort.use_backend("numpy"):
        yield
    assert set(served) == {"numpy"}


def calls_of(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or original(*args))
    return calls


def check_sorts(keys, dim=-1):
    for descending in (False, True):
        values, indices = reference_sort(keys, dim, descending)
        assert_same(fastsort.sort(keys, dim, descending), (values, indices))
        assert_same(fastsort.sort_values(keys, dim, descending), values)


def check_unique(keys, **options):
    expected = reference_unique(keys, **options)
    assert_same(fastsort.unique(keys, True, True, True, return_index=True, **options), expected)
    counted = fastsort.unique(keys, return_counts=True, **options)
    assert_same(counted, (expected[0], expected[2], *expected[4:]))


@every_dtype
def test_rows_of_every_kind_across_pieces_and_threads(small_pieces, dtype):
    shapes = [(601,), (2, 301), (9, 40), (70, 2), (50, 3), (40, 4), (30, 5)]
    for kind, shape in itertools.product(KINDS, shapes):
        check_sorts(make_keys(kind, shape, dtype))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=name_of)
def test_long_rows_with_the_shipped_thresholds(monkeypatch, dtype):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    keys = make_keys("uniform", 2 * plan.KEYS_PER_THREAD + 77, dtype)
    split = calls_of(monkeypatch, words, "_sort_in_parts")
    check_sorts(keys)
    check_unique(keys)
    assert split


@pytest.mark.parametrize("shape", [(3, 5, 70), (7, 1, 6, 5), (1, 90, 1), (2, 2, 2, 33)], ids=str)
def test_blocks_cover_any_dim_and_strides(small_pieces, shape):
    keys = make_keys("special", (*shape, 2), torch.float32)[..., 1]
    for dim in range(len(shape)):
        check_sorts(keys, dim)
        check_sorts(keys.transpose(0, -1), dim)
        values = torch.zeros(*shape, 2)
        indices = torch.zeros(*shape, 3, dtype=torch.int32)
        fastsort.sort(keys, dim, out=(values[..., 0], indices[..., 1]), index_dtype=torch.int32)
        assert_same((values[..., 0], indices[..., 1].long()), reference_sort(keys, dim))
        assert not bits(values)[..., 1].any()
        assert not indices[..., ::2].any()


@pytest.mark.parametrize("shape", [(300,), (6, 9), (40, 2)], ids=str)
def test_rows_already_in_either_order_skip_the_sort(small_pieces, monkeypatch, shape):
    for module in (rows, words):
        monkeypatch.delattr(module, "sort_rows")
    keys = make_keys("normal", shape, torch.float32)
    keys.view(-1)[:7] = torch.tensor([0.0, -0.0, 0.0, 0.0, torch.nan, -torch.nan, torch.nan])
    check_sorts(reference_sort(keys)[0])
    for kind in ("few", "special"):
        keys = reference_sort(make_keys(kind, shape, torch.float32))[0]
        assert_same(fastsort.sort(keys), reference_sort(keys))


@pytest.mark.parametrize("shape", [(700,), (5, 12), (300, 2)], ids=str)
def test_keys_that_differ_only_in_bits_that_a_word_drops(small_pieces, monkeypatch, shape):
    keys = make_keys("narrow", shape, torch.int64)
    keys.view(-1)[::7] = 2**63 - 1
    keys.view(-1)[3::11] = -(2**63)
    keys.view(-1)[1::5] += 2**62
    settled = calls_of(monkeypatch, words, "_settle_ties")
    check_sorts(keys)
    assert settled


@pytest.mark.parametrize("sentinels", [(2**63 - 1,), (-(2**63),), (2**62, -(2**62))], ids=str)
def test_a_narrow_range_beside_sentinels_drops_no_bits(small_pieces, monkeypatch, sentinels):
    keys = make_keys("narrow", (3, 200), torch.int64) + 1000
    for start, sentinel in enumerate(sentinels):
        keys.view(-1)[start::7] = sentinel
    monkeypatch.delattr(words, "_settle_ties")
    check_sorts(keys)


def test_sentinels_that_are_all_of_the_sample_or_all_of_the_keys(monkeypatch):
    keys = make_keys("narrow", 700, torch.int64)
    keys[:: 700 // 16 | 1] = 2**63 - 1
    check_sorts(torch.where(keys % 2 == 0, -(2**63), 2**63 - 1))
    monkeypatch.delattr(words, "_settle_ties")
    check_sorts(keys)


def test_a_wide_range_that_the_sample_of_sentinels_misses():
    keys = make_keys("narrow", 700, torch.int64)
    keys[1:5] = torch.tensor([2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63])
    check_sorts(keys)


@pytest.mark.parametrize("word_bits", [9, 16, 24])
@pytest.mark.parametrize("dtype", [torch.int16, torch.float32, torch.uint64], ids=name_of)
def test_positions_that_crowd_out_the_keys(monkeypatch, word_bits, dtype):
    """Narrower words stand for rows of billions of keys."""
    monkeypatch.setattr(words, "WIDE_BITS", word_bits)
    merged = calls_of(monkeypatch, words, "_order_by_merging")
    for kind in ("uniform", "special"):
        check_sorts(make_keys(kind, (2, 250), dtype))
    assert bool(merged) or word_bits > 9


@settings(max_examples=150)
@given(low=st.integers(-(2**63), 2**63 - 1), width=st.integers(0, 64), slack=st.integers(-1, 1))
def test_ranges_at_the_edge_of_each_word_size(low, width, slack):
    high = min(low + max(0, 2**width + slack), 2**63 - 1)
    middle = (low + high) // 2
    keys = torch.tensor([high, max(low, high - 1), middle, min(high, low + 1), low, high, low, low])
    check_sorts(keys)
    check_unique(keys)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("shape", [(4, 3), (400, 3), (2100, 2), (2100, 3)], ids=str)
def test_rows_of_denormals_survive_flush_to_zero(dtype, shape):
    rows = bits(torch.zeros(shape, dtype=dtype))
    rows[:, 0] = torch.arange(shape[0], 0, -1) % 100
    rows = rows.view(dtype)
    rows[:, 1] = torch.arange(shape[0]) % 7  # It would decide, if the denormals tied.
    expected = reference_unique(rows, 0)[:3]
    torch.set_flush_denormal(True)
    try:
        found = fastsort.unique(rows, True, True, True, 0)
    finally:
        torch.set_flush_denormal(False)
    assert_same(found, expected)


@every_dtype
def test_segments_in_batches_and_alone(small_pieces, dtype):
    lengths = torch.tensor([0, 3, 1, 0, 0, 60, 1, 64, 65, 2, 400, 0, 30, 30, 30, 1, 0])
    offsets = torch.cat((lengths.new_zeros(1), lengths.cumsum(0)))
    for kind, descending in itertools.product(("uniform", "sorted", "special"), (False, True)):
        keys = make_keys(kind, int(offsets[-1]), dtype)
        assert_same(
            fastsort.segmented_sort(keys, offsets.int() if descending else offsets, descending),
            reference_segmented_sort(keys, offsets, descending),
        )


@every_dtype
def test_runs_across_pieces(small_pieces, dtype):
    for kind, size in itertools.product(("uniform", "few", "narrow", "special"), (None, 0, 3, 900)):
        keys = make_keys(kind, 800, dtype)
        check_unique(keys, size=size, fill_value=1)
        keys = bits(keys[:20]).repeat_interleave(torch.arange(20) ** 2 // 3).view(dtype)
        assert_same(
            fastsort.unique_consecutive(keys, True, True, return_index=True, size=size),
            reference_unique(keys, consecutive=True, size=size),
        )


@pytest.mark.parametrize("flags", [[0], [1], [0, 1, 0], [1, 1, 0]], ids=str)
def test_bools_are_counted(monkeypatch, flags):
    counted = calls_of(monkeypatch, counting, "count_flags")
    keys = torch.tensor(flags, dtype=torch.bool).repeat_interleave(6)[::2]
    for size in (None, 0, 1, 2, 3):
        check_unique(keys, size=size, fill_value=1)
    assert len(counted) == 10


@every_dtype
@pytest.mark.parametrize("width", [5, 16, 17, 40, 300])
def test_rows_that_part_at_any_column(small_pieces, monkeypatch, dtype, width):
    ordered = calls_of(monkeypatch, slices, "unique_rows")
    for kind, size in itertools.product(("few", "special"), (None, 4)):
        rows = bits(make_keys(kind, (1, width), dtype)).repeat(110, 1)
        changes = bits(make_keys("special", 55, dtype, seed=1))
        rows[::2].scatter_(1, (torch.arange(55) ** 2 % width)[:, None], changes[:, None])
        rows = rows.repeat_interleave(2, 0).view(dtype)
        check_unique(rows, dim=0, size=size)
        assert_same(
            fastsort.unique_consecutive(rows, True, True, 0, return_index=True, size=size),
            reference_unique(rows, 0, True, size),
        )
    assert ordered


@every_dtype
@pytest.mark.parametrize("shape", [(1, 5), (9, 1), (9, 3), (30, 40), (5, 30_000)], ids=str)
def test_few_rows_and_their_copies(dtype, shape):
    picks = torch.arange(shape[0] + 4) ** 2 % shape[0]
    for kind in ("normal", "few", "constant"):
        rows = make_keys(kind, shape, dtype)
        for keys in (rows, take(rows, picks)):
            assert_same(
                fastsort.unique(keys.t(), True, True, True, 1, return_index=True),
                reference_unique(keys.t(), 1),
            )
    for seed in range(4):
        rows = take(make_keys("special", shape, dtype, seed), picks)
        check_unique(rows, dim=0)
        bits(rows)[:, : shape[1] - 1] = 0
        check_unique(rows, dim=0)


def test_distinct_rows_are_read_only_as_far_as_tells_them_apart(monkeypatch):
    rows = make_keys("uniform", (70, 1000), torch.float32)
    texts = calls_of(monkeypatch, slices, "_as_texts")
    monkeypatch.delattr(slices, "_compare")
    check_unique(rows, dim=0)
    assert {leading.shape for leading, _ in texts} == {(70, plan.LEADING_COLUMNS)}


def test_a_few_small_rows_take_one_round_unless_they_hold_nans(monkeypatch):
    rows = torch.zeros(5, 150)
    rows[1, 149], rows[3, 70] = -0.0, -1
    texts, settled = (calls_of(monkeypatch, slices, name) for name in ("_as_texts", "_settle_ties"))
    check_unique(rows, dim=0)
    assert {leading.shape for leading, _ in texts} == {rows.shape}
    assert not settled
    rows[::2, 99] = torch.nan
    check_unique(rows, dim=0)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.int64], ids=name_of)
def test_many_narrow_rows_are_packed(monkeypatch, dtype):
    monkeypatch.delattr(slices, "unique_rows")
    for kind in ("few", "special"):
        check_unique(make_keys(kind, (2100, 3), dtype), dim=0)


@pytest.mark.parametrize("dtype", [d for d in DTYPES[1:] if d not in FLOATS], ids=name_of)
def test_counting_at_both_ends_and_the_middle_of_a_dtype(small_pieces, monkeypatch, dtype):
    counted = calls_of(monkeypatch, counting, "count_keys")
    limits = torch.iinfo(dtype)
    steps = torch.randint(12, (600,), generator=torch.Generator().manual_seed(0)).tolist()
    for low in (limits.min, (limits.min + limits.max) // 2 - 5, limits.max - 11):
        check_unique(torch.tensor([low + step for step in steps], dtype=dtype))
    assert len(counted) == 6


@pytest.mark.parametrize(
    "dtypes",
    [
        (torch.uint64,),
        (torch.float32, torch.uint32),
        (torch.float16, torch.int8, torch.bool, torch.int32),
        (torch.bool, torch.int32, torch.int32),
    ],
    ids=lambda dtypes: "-".join(map(name_of, dtypes)),
)
def test_keys_that_fill_a_word_or_just_overflow_it(small_pieces, dtypes):
    keys = [make_keys("special", 400, dtype, seed) for seed, dtype in enumerate(dtypes)]
    keys.append(make_keys("constant", 400, torch.int64))
    for flags in itertools.product((False, True), repeat=len(keys)):
        assert_same(fastsort.lexsort(keys, flags), reference_lexsort(keys, flags))


def test_misaligned_keys():
    keys = make_keys("uniform", 300, torch.float64)
    shifted = torch.frombuffer(bytearray(1) + keys.numpy().tobytes(), dtype=keys.dtype, offset=1)
    assert shifted.data_ptr() % 8
    assert_same(fastsort.sort(shifted), reference_sort(keys))
    assert_same(fastsort.unique(shifted), reference_unique(keys)[0])


def test_inputs_and_outputs_can_still_be_resized():
    keys = make_keys("normal", 300, torch.float32)
    for tensor in (*fastsort.sort(keys), *fastsort.unique(keys, True, True, True), keys):
        assert tensor.resize_(5000).numel() == 5000
