"""The thresholds of the compositions that every backend shares."""

FEW_KEYS = 16
"""Up to this many keys or columns go to a backend one by one. More are first condensed."""

ALL_PAIRS_ROWS = 32
ALL_PAIRS_BYTES = 1 << 26
"""On a GPU, this few rows are compared pair by pair, if the comparisons fit in this memory."""
