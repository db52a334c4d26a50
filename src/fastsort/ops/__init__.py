"""The registered operators."""

from fastsort.eager import (
    argsort,
    lexsort,
    segmented_sort,
    sort,
    sort_by_key,
    sort_values,
    unique,
)

__all__ = ["argsort", "lexsort", "segmented_sort", "sort", "sort_by_key", "sort_values", "unique"]
