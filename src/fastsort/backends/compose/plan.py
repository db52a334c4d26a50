"""The thresholds of the compositions that every backend shares."""

from torch import Tensor

FEW_KEYS = 16
"""Up to this many keys or columns go to a backend one by one. More are first condensed."""

TORCH_GRAIN = 1 << 15
"""torch gives each CPU thread this many keys, and from here on it radix-sorts integer vectors."""

FEWEST_SELECTED_KEYS = 1 << 9
"""On a CPU, torch sorts fewer sooner than any selection can settle their ties."""

ALL_PAIRS_ROWS = 128
ALL_PAIRS_BYTES = 1 << 26
_LEAST_PACKED_KEYS = 1 << 18


def packing_stretch(keys: int, length: int, key_bytes: int) -> int:
    """How many positions torch's operators pack at a time.

    They hold 16 bytes for each key, which should not outweigh the keys themselves.
    """
    return max(-(-length * key_bytes // 16), _LEAST_PACKED_KEYS // keys, 1)


def torch_wastes_memory(keys: int, indexed: bool) -> bool:
    """Whether torch's sort would make 8 MB of indices that nobody wants. No speed excuses that."""
    return not indexed and keys >= 1 << 20


def compares_all_pairs(rows: int, width: int) -> bool:
    """Whether a GPU should compare each row with every other, spending work to save launches.

    Reasoned, not timed.
    """
    return rows <= ALL_PAIRS_ROWS and rows * rows * width <= ALL_PAIRS_BYTES


def torch_finds_runs_of_rows_faster(rows: int, row_bytes: int) -> bool:
    """Whether torch's own CPU kernel wins. It costs a call for each row, but stops at a row's
    first difference."""
    return rows * (256 - row_bytes) < 1 << 15


def torch_sorts_sooner(keys: Tensor, dim: int) -> bool:
    """Whether torch's sort beats a selection that takes a dozen of its operators.

    Timed on a CPU. Reasoned for a GPU, which sorts a row of up to 4,096 keys in one block.
    """
    return keys.numel() <= 2048 if keys.is_cpu else keys.shape[dim] <= 4096


def chunk_width(keys: Tensor, dim: int, k: int) -> int | None:
    """The keys to a chunk for `top_by_chunks`; None if it would keep too much of a row."""
    length = keys.shape[dim]
    # This balances the two selections. On a CPU, torch vectorises only wide enough reductions.
    width = 1 << (length // k).bit_length() // 2
    if keys.is_cpu:
        width = max(width, 64, 256 // keys.itemsize)
    return width if width > 4 and 4 * k * width <= length else None
