"""The host's side of each primitive: allocate, then launch. Importing this needs Triton."""

from fastsort.backends.triton.routes.launcher import Launcher
from fastsort.backends.triton.routes.rows import sort
from fastsort.backends.triton.routes.runs import find_runs
from fastsort.backends.triton.routes.segments import sort_segments

__all__ = ["Launcher", "find_runs", "sort", "sort_segments"]
