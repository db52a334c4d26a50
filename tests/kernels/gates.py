"""Steers small inputs through the bucket route, and tells which way they went."""

import contextlib
from unittest import mock

import torch

# Tunings that give some tens of thousands of keys so many levels of buckets.
LEVELS = {
    levels: {"bucket_keys": 0, "block_length": 0, "slice_length": 0, "most_buckets": most_buckets}
    for levels, most_buckets in ((1, 1024), (2, 10), (3, 8))
}
THINNING = {"grouped_inverse_keys": 0, "thinning_keys": 0}
COPY, BUCKETS, PLAIN = {"copy"}, {"buckets"}, {"plain"}


@contextlib.contextmanager
def gates_opened():
    """Which of the bucket route's kernels did the work, for each sort that it queued.

    Closed kernels are launched too, so this reads the gates that begin the workspace.
    """
    from fastsort.backends.cuda.launcher import Launcher  # Some tests must start without it.

    opened, workspaces, allocate = [], [], Launcher.scratch

    def scratch(launcher, shape, dtype):
        tensor = allocate(launcher, shape, dtype)
        if dtype == torch.uint8:
            workspaces.append(tensor)
        return tensor

    with mock.patch.object(Launcher, "scratch", scratch):
        yield opened
    for workspace in workspaces:
        gates = workspace[:12].view(torch.int32).tolist()
        opened.append(
            {name for name, gate in zip(("copy", "buckets", "plain"), gates, strict=True) if gate}
        )
