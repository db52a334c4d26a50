"""Lengths where counters and indices widen, and peak memory. Each test needs the whole card."""

import pytest
import torch

import fastsort
from support import name_of

SPARE_BYTES = 3 << 30  # For the checks, which take a chunk at a time.


@pytest.fixture(autouse=True)
def empty_cache():
    yield
    torch.cuda.empty_cache()


def chunks(length):
    """Slices that cover `length`, each overlapping the next by one."""
    step = min(1 << 25, length // 3)
    return [slice(start, start + step + 1) for start in range(0, length, step)]


def allocate_keys(target, length, dtype, output_bytes_per_key):
    """Room for the keys, or a skip if the card could not sort them."""
    if target.is_gpu and torch.cuda.mem_get_info()[0] < length * dtype.itemsize + SPARE_BYTES:
        pytest.skip("the keys do not fit this card")
    keys = torch.empty(length, dtype=dtype, device=target.device)
    workspace = fastsort.explain(fastsort.sort, keys).route.workspace_bytes
    needed = length * output_bytes_per_key + workspace + SPARE_BYTES
    if target.is_gpu and torch.cuda.mem_get_info()[0] < needed:
        pytest.skip(f"needs {needed >> 30} GiB beside the keys")
    return keys


def fill_randomly(keys):
    generator = torch.Generator(keys.device).manual_seed(0)
    for chunk in chunks(len(keys)):
        if keys.is_floating_point():
            keys[chunk].normal_(generator=generator)
        else:
            keys[chunk].view(torch.uint8).random_(generator=generator)
    return keys


def make_crowded(keys, shared_bytes):
    """Random keys, of which 255 in each 256 have the same `shared_bytes`."""
    groups = fill_randomly(keys)[: len(keys) // 256 * 256].view(torch.uint8)
    groups = groups.view(-1, 256, keys.element_size())
    for chunk in chunks(len(groups)):
        groups[chunk, 1:, shared_bytes] = 0x21
    return keys


def assert_stably_sorted(keys, values, indices):
    """Pairs that rise strictly are distinct, so with indices in range they are the permutation."""
    assert values.shape == indices.shape == keys.shape
    for chunk in chunks(len(keys)):
        value, index = values[chunk], indices[chunk]
        assert index.min() >= 0 and index.max() < len(keys)
        assert torch.equal(keys[index], value)
        ties_in_order = (value[:-1] == value[1:]) & (index[:-1] < index[1:])
        assert ((value[:-1] < value[1:]) | ties_in_order).all()


def length_over(target, power):
    """So long that 255 in 256 keys are still more than 2^power."""
    limit = 1 << (power if target.is_gpu else power - 16)
    return limit + limit // 128 + 3


@pytest.mark.parametrize(
    ("power", "dtype", "shared_bytes"),
    [
        pytest.param(30, torch.int32, slice(None), id="2^30-int32-most-equal"),
        pytest.param(30, torch.int64, slice(1), id="2^30-int64-low-digit"),
        pytest.param(31, torch.int32, slice(3, 4), id="2^31-int32-top-digit"),
        pytest.param(31, torch.int16, slice(1), id="2^31-int16-low-digit"),
        pytest.param(32, torch.uint8, slice(None), id="2^32-uint8-most-equal"),
        pytest.param(32, torch.int16, slice(1), id="2^32-int16-low-digit"),
    ],
)
def test_keys_that_mostly_share_a_digit(cuda_target, power, dtype, shared_bytes):
    keys = allocate_keys(cuda_target, length_over(cuda_target, power), dtype, dtype.itemsize + 8)
    assert_stably_sorted(keys, *fastsort.sort(make_crowded(keys, shared_bytes)))


@pytest.mark.parametrize("power", [24, 26, 28], ids=["narrow", "wide", "beyond shared memory"])
def test_an_inverse_with_each_kind_of_window(cuda_target, power):
    keys = fill_randomly(
        allocate_keys(cuda_target, length_over(cuda_target, power), torch.int32, 24)
    )
    values, inverse = fastsort.unique(keys, return_inverse=True)
    assert (values[:-1] < values[1:]).all()
    for chunk in chunks(len(keys)):
        assert torch.equal(values[inverse[chunk]], keys[chunk])


def test_a_count_over_32_bits(cuda_target):
    keys = allocate_keys(cuda_target, length_over(cuda_target, 32), torch.uint8, 1)
    for chunk in chunks(len(keys)):
        keys[chunk] = 5
    keys[-1] = 2
    values, counts, index = fastsort.unique(keys, return_counts=True, return_index=True, size=2)[:3]
    assert values.tolist() == [2, 5]
    assert counts.tolist() == [1, len(keys) - 1]
    assert index.tolist() == [len(keys) - 1, 0]


@pytest.mark.parametrize("length", [10**7, 10**8, 10**9])
@pytest.mark.parametrize(
    "dtype", [torch.int32, torch.float32, torch.int64, torch.float64], ids=name_of
)
def test_peak_memory_beyond_input_and_outputs(cuda_target, dtype, length):
    limit = length * {4: 9, 8: 13}[dtype.itemsize]
    if not cuda_target.is_gpu:
        # Only the plan is rehearsed, so the keys need no memory.
        keys = torch.empty(1, dtype=dtype).expand(length)
        assert fastsort.explain(fastsort.sort, keys).route.workspace_bytes <= limit
        return
    keys = fill_randomly(allocate_keys(cuda_target, length, dtype, dtype.itemsize + 8))
    torch.cuda.reset_peak_memory_stats()
    outputs = fastsort.sort(keys)
    # The peak of the sizes asked for, which the allocator rounds up.
    requested = torch.cuda.memory_stats()
    assert requested["requested_bytes.all.peak"] - requested["requested_bytes.all.current"] <= limit
    assert_stably_sorted(keys, *outputs)
