"""The extension takes Python's structs by the names of their fields."""

from collections import namedtuple
from enum import Enum

import pytest
import torch

from emulator.harness import load
from fastsort.backends.cuda.plan.layout import dense
from fastsort.backends.cuda.plan.structs import Grid, SortPlan, SortRoute, key_type

PLAN = SortPlan(
    SortRoute.BLOCK, key_type(torch.int32), True, 0, 4, 8, 3, 500, 0, dense(500), dense(500)
)._replace(block=Grid(3, 64))


@pytest.fixture(params=["_cuda", "_emulator"])
def rehearse(request):
    """The name, blocks and threads of a plan's first launch."""
    kernels = load(request.param)

    def first_launch(plan):
        queue = kernels.Queue.rehearsal()
        queue.sort(kernels.Sorter(plan), plan.rows, plan.length, *[0] * 6, None, 0)
        return queue.rehearsed()[0][:3]

    return first_launch


@pytest.mark.parametrize(
    "grid",
    [
        namedtuple("Grid", "threads blocks")(64, 3),
        namedtuple("Grid", "blocks warps")(3, 2),
        namedtuple("Grid", "blocks")(3),
        namedtuple("Grid", "blocks threads items")(3, 64, 8),
        (3, 64),
    ],
    ids=["reordered", "renamed", "missing", "added", "unnamed"],
)
def test_other_fields_are_refused(rehearse, grid):
    for _ in range(2):  # Neither an accepted class nor a refused one vouches for the next.
        assert rehearse(PLAN) == ("block_rows", 3, 64)
        with pytest.raises(TypeError, match=r"Grid takes the fields \(blocks, threads\), not"):
            rehearse(PLAN._replace(block=grid))


def test_a_route_is_known_by_its_name(rehearse):
    renumbered = Enum("SortRoute", {"BLOCK": 77, "ON_CHIP": SortRoute.BLOCK.value})
    assert rehearse(PLAN._replace(route=renumbered.BLOCK)) == ("block_rows", 3, 64)
    with pytest.raises(RuntimeError, match="Unable to cast"):
        rehearse(PLAN._replace(route=renumbered.ON_CHIP))
