"""NumPy and CuPy arrays go in, and the same kind comes out."""

import array as stdlib_array
import contextlib
import tracemalloc

import numpy as np
import pytest
import torch

import fastsort
from fastsort import memory
from fastsort.arrays import NumPy
from support import DTYPES, assert_same, make_keys, name_of, reference_sort

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["numpy", "cupy"], ids=["numpy", "cupy-cuda"])
def xp(request):
    if request.param == "cupy" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return pytest.importorskip(request.param)


@contextlib.contextmanager
def array_bytes(xp):
    """Gives a function that says how much of the library's own memory is in use."""
    if xp is not np:
        yield xp.get_default_memory_pool().used_bytes
        return
    of_numpy = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
    tracemalloc.start()
    try:
        yield lambda: sum(
            t.size for t in tracemalloc.take_snapshot().filter_traces(of_numpy).traces
        )
    finally:
        tracemalloc.stop()


def lists(xp, arrays):
    assert all(type(array) is xp.ndarray for array in arrays)
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != torch.bfloat16], ids=name_of)
def test_every_dtype(xp, dtype):
    keys = make_keys("special", (3, 900), dtype)
    result = fastsort.sort(xp.asarray(keys.numpy()))
    for actual, expected in zip((result.values, result.indices), reference_sort(keys), strict=True):
        assert (type(actual), actual.dtype) == (xp.ndarray, expected.numpy().dtype)
        assert actual.tobytes() == expected.numpy().tobytes()


def test_every_function(xp):
    keys, offsets = xp.array([5, 3, 5, 1]), xp.array([0, 2, 4])
    assert lists(xp, [fastsort.msort(keys), fastsort.sort_values(input=keys)]) == [[1, 3, 5, 5]] * 2
    assert lists(xp, fastsort.sort_by_key(keys, -keys)) == [[1, 3, 5, 5], [-1, -3, -5, -5]]
    assert lists(xp, fastsort.segmented_sort(keys, offsets)) == [[3, 5, 1, 5], [1, 0, 3, 2]]
    assert lists(xp, [fastsort.lexsort([xp.arange(4), keys], [True, False])]) == [[3, 1, 2, 0]]
    assert lists(xp, fastsort.unique(keys, size=4, fill_value=np.int8(-1))) == [[1, 3, 5, -1], 3]
    assert lists(xp, [fastsort.unique_consecutive(keys.reshape(2, 2), axis=0)]) == [
        [[5, 3], [5, 1]]
    ]
    assert lists(xp, fastsort.sort(keys[:0])) == [[], []]
    for index_dtype in (torch.int32, np.int32, np.dtype("int32")):
        assert fastsort.argsort(keys, index_dtype=index_dtype).dtype == np.int32
    assert "int64" in str(fastsort.explain(fastsort.sort, keys))


def test_reversed_and_broadcast_arrays(xp):
    keys = xp.array([[4, 9, 1], [8, 2, 6]])
    assert lists(xp, fastsort.sort(keys[::-1, ::-2])) == [[[6, 8], [1, 4]], [[0, 1], [0, 1]]]
    assert fastsort.argsort(xp.broadcast_to(keys[0], (2, 3))).tolist() == [[2, 0, 1]] * 2


def test_out_is_written_in_place_whatever_its_layout(xp):
    keys, indices = xp.array([4.0, 9.0, 1.0]), xp.zeros(3, dtype=np.int64)
    reversed_indices = indices[::-1]
    result = fastsort.sort(keys, out=(keys, reversed_indices))
    assert result.values is keys and result.indices is reversed_indices
    assert lists(xp, (keys, indices)) == [[1, 4, 9], [1, 0, 2]]
    with pytest.raises(ValueError, match="out must have shape"):
        fastsort.msort(keys, out=keys[:0])


@pytest.mark.parametrize("name", ["argsort", "sort_values", "unique"])
def test_the_kernels_take_memory_from_the_arrays_library_and_give_it_back(xp, name):
    keys, function = xp.arange(50_000, 0, -1, dtype=np.float32), getattr(fastsort, name)
    with fastsort.use_backend("emulator" if xp is np else "cuda"):
        expected = function(keys).tolist()
        with array_bytes(xp) as in_use:
            before = in_use()
            result = function(keys)
            assert result.nbytes <= in_use() - before < result.nbytes + 10_000
            assert result.tolist() == expected
            del result
            assert in_use() - before < 10_000
    assert memory.caller.allocator is None


def test_kinds_cannot_mix(xp):
    with pytest.raises(TypeError, match="cannot mix"):
        fastsort.sort_by_key(xp.ones(2), torch.ones(2))
    with pytest.raises(TypeError, match="one kind"):
        fastsort.sort_by_key(torch.ones(2), xp.ones(2))


def test_read_only_arrays_are_read_in_place_and_never_written():
    keys = np.frombuffer(bytes([4, 0, 9, 0, 1]), dtype=np.uint8)[::2]
    assert NumPy(np).to_tensor(keys).data_ptr() == keys.ctypes.data
    assert fastsort.sort_values(keys).tolist() == [1, 4, 9]
    with pytest.raises(ValueError, match="read-only"):
        fastsort.msort(keys, out=keys)
    assert keys.tolist() == [4, 9, 1]


def test_layouts_that_torch_cannot_view_are_copied():
    records = np.array([(0, 4), (0, 9), (0, 1)], dtype=[("flag", "u1"), ("key", "<i4")])
    misaligned = np.frombuffer(b"\0" + records["key"].tobytes(), dtype="<i4", offset=1)
    for keys in (records["key"], misaligned, records["key"].astype(">i4")):
        assert lists(np, fastsort.sort(keys)) == [[1, 4, 9], [2, 0, 1]]


@pytest.mark.parametrize("keys", [np.ma.masked_equal([2, 1], 1), np.array(["b", "a"])], ids=str)
def test_arrays_that_are_not_plain_numbers_are_refused(keys):
    with pytest.raises(TypeError):
        fastsort.sort(keys)


@pytest.mark.parametrize("xp", ["cupy"], indirect=True, ids=["cupy-cuda"])
def test_cupy_work_runs_on_cupys_current_stream(xp):
    stream = xp.cuda.Stream(non_blocking=True)
    with stream:
        keys, ramp = xp.zeros(100_000, dtype=np.int32), xp.arange(100_000, dtype=np.int32)
        keys -= keys
        fastsort.sort(keys)  # Loading a kernel may synchronise, which would hide a wrong stream.
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(200_000_000)
        keys -= ramp
        values = fastsort.sort(keys).values
        assert bool((values == keys[::-1]).all())
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


@pytest.mark.parametrize("code", "bBhHiIlLqQfd")
def test_arrays_of_every_c_type(code):
    keys = np.asarray(stdlib_array.array(code, [3, 1, 2]))
    assert fastsort.sort_values(keys).tolist() == [1, 2, 3]
    assert fastsort.msort(keys, out=keys).tolist() == [1, 2, 3]


def test_numpys_bools_are_flags(backend):
    keys = torch.tensor([1, 3, 3, 2], device=backend.device)
    offsets = torch.tensor([0, 4], device=backend.device)

    def results(yes, pair):
        assert fastsort.explain(fastsort.unique, keys, return_counts=yes).backend == backend.name
        return (
            fastsort.sort(keys, descending=yes, stable=yes),
            fastsort.argsort(keys, descending=yes),
            fastsort.sort_values(keys, descending=yes),
            fastsort.sort_by_key(keys, keys, descending=yes),
            fastsort.segmented_sort(keys, offsets, yes),
            [fastsort.lexsort([keys, keys % 2], flags) for flags in (yes, pair, list(pair))],
            fastsort.unique(keys, yes, yes, yes, return_index=yes),
        )

    assert_same(results(np.True_, np.array([True, False])), results(True, [True, False]))
