"""`sort` and `unique` of a vector that is spread over the ranks of a torch.distributed group."""

from fastsort.distributed.distinct import unique
from fastsort.distributed.sorting import sort

__all__ = ["sort", "unique"]
