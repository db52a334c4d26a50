"""When the numpy backend beats torch, and how it divides its work. Timed on an AVX2 core."""

import operator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from fastsort.backends.base import Thresholds
from fastsort.backends.compose import plan as shared
from fastsort.backends.cpu.arrays import Array, as_array
from fastsort.backends.cpu.codes import Coder
from fastsort.keys import bits_of
from fastsort.torch_internals import is_plain

PIECE_KEYS = 1 << 15
"""Each step takes this many keys at a time, so that its temporaries stay in a core's L2 cache."""
RUN_PIECE_KEYS = 1 << 17
"""The same for finding runs, whose temporaries are mostly bytes, and for selection's many calls."""
SHORTEST_PARTITIONED_ROW = 1 << 9
MOST_PARTITIONS = 4
"""NumPy sorts a shorter row, or one that must be cut in more places, as soon as it cuts it."""
MOST_SORTED_KEYS = 1 << 12
"""So few are sorted sooner than they are checked for what would slow a partition."""
MOST_PACKED_KEYS = 1 << 13
"""So few are packed into words sooner than a bound on the top ones is found."""
GROUPS_PER_KEY = 4
"""With this many groups for each key wanted, few of the wanted share a group."""
LONGEST_NETWORK = 8
"""Many rows this short are sorted column against column: NumPy's cost per row would dominate."""
NETWORK_ROWS = 16
"""The rows that repay a network's many calls are this many, doubled for each key of a row."""
SHORTEST_RADIX_ROW = 1 << 10
"""From this length, rows of bytes are sorted sooner by NumPy's radix sort than widened."""
LEADING_COLUMNS = 16
"""Rows are first compared on this many columns, then on this many times more."""
LEADING_BYTES = 1 << 12
"""Few rows start with as many columns as make this many bytes, which cost less than a round."""
KEYS_PER_THREAD = 1 << 18
"""Sorting fewer would not repay a thread. It shares a core for its first milliseconds, as torch's
own threads spin for that long after each of its operators."""
PASS_KEYS_PER_THREAD = 1 << 20
"""The same for a pass of about a nanosecond a key."""
MOST_THREADS = 8
"""Threads queue for the GIL between NumPy calls, so more would add little. Reasoned, not timed."""

_FEWEST_KEYS = 1 << 11
"""Below this, the fixed costs of driving NumPy outweigh what it saves."""
_FEWEST_COMPARISONS = 1 << 15
"""The same, in the comparisons that torch's merge sort would make."""
_FEWEST_CHUNKED_KEYS = 3 << 16
"""Fewer do not repay the fixed costs of `top_by_chunks`."""
_SAMPLE = 256
_MIDDLING_ROW = 1 << 12
_INTERLEAVED_ROWS = 16
"""So few columns share cache lines, and torch's threads then slow each other up to tenfold."""
_MOST_BINS = 1 << 20
_MOST_ROWS_AS_STRINGS = 1 << 11
_MOST_PACKED_COLUMNS = 32
_LONGEST_STRING = 1 << 27
"""In keys. NumPy's limit is 2 GiB."""
_VECTOR_EXTENSIONS = frozenset(("AVX2", "X86_V3", "ASIMD"))


@cache
def has_vector_sort() -> bool:
    """Whether this NumPy sorts with SIMD instructions on this CPU. Without them it seldom wins."""
    return not _VECTOR_EXTENSIONS.isdisjoint(_extensions())


@cache
def sorted_width(itemsize: int) -> int:
    """The fewest bytes, from `itemsize` up, of the integers that NumPy sorts with SIMD."""
    return max(itemsize, 2 if "AVX512_ICL" in _extensions() else 4)


def _extensions() -> tuple[str, ...]:
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        return ()
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return (*extensions.get("baseline", ()), *extensions.get("found", ()))


def threads_for(keys: int) -> int:
    return _threads(keys // KEYS_PER_THREAD)


def pass_threads(keys: int) -> int:
    return _threads(keys // PASS_KEYS_PER_THREAD)


def _threads(repaid: int) -> int:
    return 1 if repaid < 2 else min(repaid, torch.get_num_threads(), MOST_THREADS)


def merges_sooner(keys: int, length: int) -> bool:
    """Whether NumPy's stable sort of such rows beats the fixed costs of sorting words."""
    return keys * length.bit_length() <= 1 << 14


def counts_ranks(rows: int, length: int, itemsize: int, wanted: int) -> bool:
    """Whether to compare every pair of a row's keys, in all rows at once."""
    return length * itemsize <= 48 and length + wanted <= 28 and rows >= 100 * length


def merges_sooner_than_words(strays: float, length: int, itemsize: int, partly: bool) -> bool:
    """Whether NumPy's stable sort, which merges runs, wins if that share of neighbours stray."""
    if itemsize < 4 or 1 / 16 < strays < 15 / 16:
        return False
    # It inserts up to 64 keys one by one, which is slow once a stray breaks a backward run.
    return length <= (_MIDDLING_ROW if itemsize == 8 and not partly else 32 if strays > 0.5 else 64)


def takes_rounds(length: int, itemsize: int, k: int) -> bool:
    """Whether to take each row's best key `k` times. NumPy has a cost for each row and round."""
    most, keys_each = (8, 48) if itemsize < 4 else (4, 12) if itemsize == 4 else (8, 3)
    return k == 1 or k <= min(most, length // keys_each)


def bounds_top(keys: int, length: int, itemsize: int, k: int) -> bool:
    """Whether finding a bound on each row's top `k` keys beats ordering words of all of them."""
    if itemsize == 8:  # These leave no room in a word for a position.
        return 4 * k <= length
    return keys > MOST_PACKED_KEYS and max(16 * k, 64 if itemsize == 4 else 1 << 15) <= length


def sorts_for_ranks(keys: int, length: int, itemsize: int) -> bool:
    """Whether sorting words gives the index at a rank sooner than counting ties does."""
    return itemsize < 8 and (keys <= MOST_SORTED_KEYS or length <= 64)


def takes_chunks(keys: Tensor, dim: int, k: int) -> int | None:
    """The width for `top_by_chunks`, where it pays. torch reduces few columns unvectorised."""
    if not k or keys.numel() < _FEWEST_CHUNKED_KEYS or 1 < keys.stride(dim) < 32:
        return None
    # Short rows make chunks too narrow for it, as do columns of narrow keys.
    slow = keys.shape[dim] * keys.itemsize < 8192 or (keys.itemsize < 4 and keys.stride(dim) > 1)
    return None if slow else shared.chunk_width(keys, dim, k)


def _sample(keys: Tensor, dim: int, count: int = _SAMPLE) -> Array:
    """The first keys of the first rows."""
    return as_array(keys).swapaxes(dim, -1).flat[:count]


def _has_ordered_rows(keys: Tensor, dim: int, descending: bool) -> bool:
    """Whether the first keys are nearly in that order."""
    codes, length = Coder(keys.dtype, descending).encode(_sample(keys, dim)), keys.shape[dim]
    strays = codes[1:] < codes[:-1]
    strays[length - 1 :: length] = False
    return bool(np.count_nonzero(strays) < _SAMPLE // 16)


def _distinct_sample(keys: Tensor, dim: int) -> list[int]:
    """The bits of the first 32 keys; none if ties are likely."""
    sample = _sample(keys, dim, 32).tolist() if keys.itemsize >= 4 and is_plain((keys,)) else []
    return sample if len(set(sample)) == 32 else []


def torch_selects_sooner(keys: Tensor, dim: int, k: int | None) -> bool:
    """Whether torch's one pass over 64-bit keys, for their top `k` or else their median, wins.

    It does if it seldom mispredicts a branch, and the keys seem to have no ties to settle.
    """
    length = keys.shape[dim]
    if keys.itemsize < 8 or length <= 32 or k in (1, 2, length):
        return False
    if not (sample := _distinct_sample(keys, dim)):
        return False
    ordered = not 4 < sum(map(operator.gt, sample, sample[1:])) < 27
    # In much more, one tie that the sample missed would waste torch's whole pass.
    if k is None or (ordered and (length <= _MIDDLING_ROW or keys.numel() <= 1 << 16)):
        return ordered
    return keys.numel() <= MOST_PACKED_KEYS or 128 * k <= length


def counting_bins(keys: int) -> int:
    """The widest range of integers that is counted and not sorted."""
    return min(_MOST_BINS, keys // 2)


def orders_rows_as_strings(rows: int, width: int, dtype: torch.dtype) -> bool:
    """Otherwise `unique` packs the columns into words, which pays for many rows of few bits."""
    packs_badly = width > _MOST_PACKED_COLUMNS or (
        dtype.is_floating_point and width * dtype.itemsize > 8
    )
    return width < _LONGEST_STRING and (rows <= _MOST_ROWS_AS_STRINGS or packs_badly)


@cache
def torch_has_radix_sort() -> bool:
    return "USE_FBGEMM" in torch.__config__.show()


class CpuThresholds(Thresholds):
    """Set for random keys, but where a rule reads a sample."""

    def sort(self, keys: Tensor, dim: int, descending: bool, indexed: bool) -> bool:
        count = keys.numel()
        if count < _FEWEST_KEYS:
            return False
        if shared.torch_wastes_memory(count, indexed):
            return True
        length = keys.shape[dim]
        if not _sorts_faster(keys.dtype, count, length, keys.stride(dim), descending, indexed):
            return False
        # torch sorts such rows by insertion, and NumPy's cost for each row is at its highest.
        short = indexed and 6 <= length < 16 and is_plain((keys,))
        return not (short and _has_ordered_rows(keys, dim, descending))

    def sort_segments(self, keys: Tensor) -> bool:
        return keys.numel() >= _FEWEST_KEYS and has_vector_sort()

    def lexsort(self, length: int) -> bool:
        return length >= _FEWEST_KEYS and has_vector_sort()

    def unique(self, keys: Tensor, indexed: bool) -> bool:
        count = keys.numel()
        if count < _FEWEST_KEYS * (4 if indexed else 1):
            return False
        if keys.dtype is torch.bool or _sorts_faster(keys.dtype, count, count, 1, False, indexed):
            return True
        if keys.is_floating_point() or not is_plain((keys,)):
            return False
        low, high = bits_of(keys).aminmax()
        return int(high) - int(low) < counting_bins(count)

    def unique_rows(self, count: int) -> bool:
        return True

    def find_runs(self, keys: Tensor) -> bool:
        """torch is faster unless it mispredicts which neighbours tie: in short, uneven runs."""
        if keys.numel() < 1 << 16 or not is_plain((keys,)):
            return False
        sample = _sample(keys, -1)
        lengths = np.diff((sample[1:] != sample[:-1]).nonzero()[0]).tolist()
        return _SAMPLE // 5 < len(lengths) < 4 * _SAMPLE // 5 and len(set(lengths)) > 2

    def consecutive_rows(self, count: int, row_bytes: int) -> bool:
        return not shared.torch_finds_runs_of_rows_faster(count, row_bytes)

    def top(self, keys: Tensor, dim: int, k: int) -> bool:
        if _selects_faster(keys, dim, lead=3) or takes_chunks(keys, dim, k):
            return True
        # Ties would make torch sort, which no number of threads repays for a small k.
        large = keys.numel() >= shared.TORCH_GRAIN and 4 * k <= keys.shape[dim]
        return large and has_vector_sort() and not _distinct_sample(keys, dim)

    def select(self, keys: Tensor, dim: int, indexed: bool) -> bool:
        # Without an index, torch has no ties to settle.
        return (indexed or keys.numel() >= _FEWEST_KEYS) and _selects_faster(keys, dim, lead=5)

    def median(self, keys: Tensor, dim: int, indexed: bool) -> bool:
        # torch's own index is the stable one, so it has no ties to settle.
        return keys.numel() >= 4 * _FEWEST_KEYS and self.select(keys, dim, indexed)

    def group_by(self, ids: Tensor) -> bool:
        count = len(ids)
        # They are sorted as narrow integers.
        return count >= _FEWEST_KEYS and _sorts_faster(torch.int16, count, count, 1, False, True)


def _selects_faster(keys: Tensor, dim: int, lead: int) -> bool:
    """`lead` is NumPy's over one of torch's threads. Each further one of its own adds half."""
    count = keys.numel()
    if count < shared.FEWEST_SELECTED_KEYS:
        return False
    threads = min(torch.get_num_threads(), count // keys.shape[dim], count // shared.TORCH_GRAIN)
    return has_vector_sort() and threads <= lead * (1 + threads_for(count)) / 2


def _sorts_faster(
    dtype: torch.dtype, count: int, length: int, step: int, descending: bool, indexed: bool
) -> bool:
    # torch's cost for each row makes the shortest as slow as rows of a few hundred keys.
    levels = 8 if length <= 4 else length.bit_length()
    rows = count // length
    if not has_vector_sort() or count * levels < _FEWEST_COMPARISONS:
        return False
    threads = min(torch.get_num_threads(), -(-count // shared.TORCH_GRAIN))
    integers = not dtype.is_floating_point and dtype is not torch.bool
    long_vector = rows == 1 and count >= shared.TORCH_GRAIN
    if integers and long_vector and not descending and torch_has_radix_sort():
        if indexed:
            return threads == 1 and dtype.itemsize == 8
        widened = dtype.itemsize == 2 < sorted_width(2)
        return threads <= threads_for(count) and not widened
    if rows == 1 or (step == rows and rows <= _INTERLEAVED_ROWS):
        return True
    # NumPy's lead over one of torch's threads. Each further thread of its own adds about half.
    lead = levels / 3.5 * (1 if indexed else 2) * (1 + threads_for(count)) / 2
    return min(threads, rows) <= max(1, lead)
