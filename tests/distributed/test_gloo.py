"""distributed.sort and distributed.unique on one to four Gloo processes.

Functions named `rank_*` run in every rank. Each rank makes the whole input from a seed, passes its
shard, and compares what it gets with its slice of the single-process answer.
"""

import itertools
import math
import os
import signal
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist

import fastsort
from fastsort import distributed
from support import (
    DTYPES,
    assert_same,
    flag_combinations,
    make_keys,
    name_of,
    reference_sort,
    reference_unique,
    take,
)

from .gloo_world import World

UNEVEN = (130, 7, 300, 64)
COLLECTIVES = [name for name in dir(dist) if name.startswith(("all_", "broadcast", "barrier"))] + [
    *("send", "recv", "isend", "irecv", "gather", "scatter", "reduce", "batch_isend_irecv")
]


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    with ExitStack() as stack:
        yield {
            size: stack.enter_context(World(size, tmp_path_factory.mktemp("gloo")))
            for size in (1, 2, 3, 4)
        }


def whole_input(kind, length, dtype):
    if kind == "zipf":
        ids = torch.from_numpy(np.random.default_rng(0).zipf(1.3, length) % 500)
        return take(make_keys("uniform", 500, dtype), ids)
    if kind == "nan":
        keys = make_keys("special", length, dtype)
        keys[::2] = -math.nan
        return keys
    return make_keys(kind, length, dtype)


def my_slice(lengths, group=None):
    rank = dist.get_rank(group)
    return slice(sum(lengths[:rank]), sum(lengths[: rank + 1]))


def check_sort(keys, lengths, group=None):
    mine = my_slice(lengths, group)
    for descending in (False, True):
        values, indices = reference_sort(keys, descending=descending)
        result = distributed.sort(keys[mine], descending, group)
        assert_same((result.values, result.indices), (values[mine], indices[mine]))


def check_unique(keys, lengths, group=None, flags=((True, True),)):
    mine = my_slice(lengths, group)
    values, inverse, counts, _ = reference_unique(keys)
    first_copies = counts.cumsum(0) - counts
    held = ((first_copies >= mine.start) & (first_copies < mine.stop)).nonzero().view(-1)
    for wanted in flags:
        extras = list(itertools.compress((inverse[mine], counts[held]), wanted))
        expected = (take(values, held), *extras) if extras else take(values, held)
        assert_same(distributed.unique(keys[mine], *wanted, group), expected)


def rank_check(kinds, dtype, lengths):
    for kind in kinds:
        keys = whole_input(kind, sum(lengths), dtype)
        check_sort(keys, lengths)
        check_unique(keys, lengths)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", ["uniform", "constant", "sorted", "reversed", "zipf", "nan"])
def test_joined_output_is_the_single_process_result(worlds, size, kind):
    for dtype in (torch.float32, torch.float64 if kind == "nan" else torch.int64):
        worlds[size].run(rank_check, [kind], dtype, UNEVEN[:size])


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype(worlds, dtype):
    worlds[3].run(rank_check, ["uniform", "special"], dtype, UNEVEN[:3])


@pytest.mark.parametrize(
    "lengths",
    [(0,), (0, 0, 0), (1, 1, 1, 1), (0, 40, 0, 9), (25, 0, 0, 0), (0, 0, 0, 25), (9, 0, 0, 1)],
    ids=str,
)
def test_empty_and_tiny_shards(worlds, lengths):
    worlds[len(lengths)].run(rank_check, ["constant", "nan"], torch.float16, lengths)
    worlds[len(lengths)].run(rank_check, ["special"], torch.int8, lengths)


def rank_check_long_shards():
    lengths = (50_000, 70_001)
    keys = whole_input("zipf", sum(lengths), torch.float32)
    assert fastsort.explain(fastsort.sort, keys[my_slice(lengths)]).backend == "numpy"
    check_sort(keys, lengths)
    check_unique(keys, lengths)


def test_shards_long_enough_for_the_numpy_backend(worlds):
    worlds[2].run(rank_check_long_shards)


def rank_check_strided_input_and_flags():
    keys = whole_input("zipf", 2 * sum(UNEVEN), torch.int32)[::2]
    before = keys.clone()
    check_sort(keys, UNEVEN)
    check_unique(keys, UNEVEN, flags=flag_combinations(2))
    assert_same(keys, before)


def test_strided_input_and_every_flag(worlds):
    worlds[4].run(rank_check_strided_input_and_flags)


def rank_check_with_another_default_device():
    keys, mine = whole_input("nan", sum(UNEVEN[:2]), torch.float32), my_slice(UNEVEN[:2])

    def results():
        return distributed.sort(keys[mine]), distributed.unique(keys[mine], True, True)

    with torch.device("meta"):
        elsewhere = results()
    assert_same(elsewhere, results())


def test_every_tensor_is_made_on_the_inputs_device(worlds):
    """One made on the default device would fail beside CUDA inputs, and fails here too."""
    worlds[2].run(rank_check_with_another_default_device)


def rank_check_subgroups():
    groups = [dist.new_group(ranks) for ranks in ([0, 2], [1, 3])]
    parity = dist.get_rank() % 2
    keys = make_keys("narrow", 90, torch.int32, seed=parity)
    check_sort(keys, (60, 30), groups[parity])
    check_unique(keys, (60, 30), groups[parity])
    with pytest.raises(ValueError, match="not a member"):
        distributed.sort(keys, group=groups[1 - parity])


def test_subgroups_sort_side_by_side(worlds):
    worlds[4].run(rank_check_subgroups)


def rank_check_gradient(lengths):
    mine = my_slice(lengths)
    whole = make_keys("narrow", sum(lengths), torch.float32).requires_grad_()
    weights = torch.arange(len(whole), dtype=whole.dtype)
    torch.sort(whole, descending=True, stable=True).values.backward(weights)
    shard = whole.detach()[mine].requires_grad_()
    distributed.sort(shard, True).values.backward(weights[mine])
    assert_same(shard.grad, whole.grad[mine])


@pytest.mark.parametrize("lengths", [(20,), (50, 0, 21)], ids=str)
def test_gradients_return_to_their_ranks(worlds, lengths):
    worlds[len(lengths)].run(rank_check_gradient, lengths)


FLOATS = torch.zeros(5)
ODD_CALLS = {
    "a list": (lambda: distributed.sort([1.0]), "must be a Tensor"),
    "a matrix": (lambda: distributed.sort(torch.zeros(2, 2)), "must be 1-D"),
    "complex": (lambda: distributed.unique(FLOATS.cfloat()), "cannot be sorted"),
    "a device": (lambda: distributed.sort(FLOATS.to("meta")), "group carries only"),
    "a flag": (lambda: distributed.sort(FLOATS, "yes"), "descending must be a bool"),
    "dtype": (lambda: distributed.sort(FLOATS.int()), "rank 1 has torch.int32"),
    "direction": (lambda: distributed.sort(FLOATS, True), "disagree on descending"),
    "function": (lambda: distributed.unique(FLOATS), "disagree on the function"),
    "gradient": (lambda: distributed.sort(FLOATS.clone().requires_grad_()), "gradient"),
    "a failing local sort": (
        mock.patch("fastsort.sort", side_effect=MemoryError("no room"))(
            lambda _: distributed.sort(FLOATS)
        ),
        "no room",
    ),
}


def rank_call_oddly(name):
    ODD_CALLS[name][0]() if dist.get_rank() == 1 else distributed.sort(FLOATS)


@pytest.mark.parametrize("name", ODD_CALLS)
def test_one_odd_call_raises_on_every_rank_and_leaves_the_group_usable(worlds, name):
    for outcome in worlds[3].outcomes(rank_call_oddly, name):
        assert isinstance(outcome, Exception)
        assert ODD_CALLS[name][1] in str(outcome)
    worlds[3].run(rank_check, ["few"], torch.int8, UNEVEN[:3])


def rank_disagree_on_inverse():
    distributed.unique(FLOATS, return_inverse=dist.get_rank() == 0)


def test_ranks_must_want_the_same_outputs(worlds):
    for outcome in worlds[2].outcomes(rank_disagree_on_inverse):
        assert isinstance(outcome, ValueError)
        assert "disagree on return_inverse" in str(outcome)


def test_without_a_process_group():
    with pytest.raises(ValueError, match="init_process_group"):
        distributed.sort(FLOATS)


@contextmanager
def spying():
    """Yields a mock that records every call to torch.distributed's communicating functions."""
    spy = mock.Mock()
    with ExitStack() as stack:
        for name in COLLECTIVES:
            getattr(spy, name).side_effect = getattr(dist, name)
            stack.enter_context(mock.patch.object(dist, name, getattr(spy, name)))
        yield spy


def rank_traffic(function, kind, length):
    """The collectives called, the bytes of each exchange that left this rank, and other bytes."""
    rank = dist.get_rank()
    keys = whole_input(kind, 4 * length, torch.float32)[rank * length :][:length]
    with spying() as spy:
        getattr(distributed, function)(keys)
    exchanged, other = [], 0
    for name, arguments, _ in spy.mock_calls:
        if name == "all_to_all_single":
            arrived, leaving, _, sent = arguments
            assert len(arrived) <= length + 4
            exchanged.append((sum(sent) - sent[rank]) * leaving.shape[1])
        else:
            other += arguments[-1].nbytes
    return [name for name, _, _ in spy.mock_calls], exchanged, other


@pytest.mark.parametrize("kind", ["uniform", "constant", "sorted", "zipf", "nan"])
def test_each_element_travels_at_most_once_in_a_fixed_number_of_collectives(worlds, kind):
    overheads = set()
    for length in (10, 5000):
        traffic = worlds[4].run(rank_traffic, "sort", kind, length)
        origins = reference_sort(whole_input(kind, 4 * length, torch.float32))[1] // length
        moving = origins[origins != torch.arange(4 * length) // length].bincount(minlength=4)
        for (names, exchanged, other), count in zip(traffic, moving.tolist(), strict=True):
            assert exchanged == [4 * count, 4 * count], "a float32 and an int32 each"
            overheads.add((len(names), other))
    assert overheads == {(8, 8 * (8 + 4 * 3 * 256 + 7))}


def test_unique_sends_one_copy_of_a_value_from_each_rank(worlds):
    traffic = worlds[4].run(rank_traffic, "unique", "constant", 5000)
    assert [exchanged for _, exchanged, _ in traffic] == [[0], [4], [4], [4]]


def rank_sort_while_one_dies(collective):
    def die(*arguments, **options):
        os.kill(os.getpid(), signal.SIGKILL)

    dist.barrier()
    with mock.patch.object(dist, collective, die) if dist.get_rank() == 1 else ExitStack():
        start = time.monotonic()
        with pytest.raises(RuntimeError):
            distributed.sort(make_keys("uniform", 3000, torch.int32, seed=dist.get_rank()))
        return time.monotonic() - start


@pytest.mark.parametrize("collective", ["all_reduce", "all_to_all_single"])
def test_the_others_raise_when_a_rank_is_killed(tmp_path, collective):
    timeout = 8
    with World(3, tmp_path, timeout) as world:
        first, victim, last = world.outcomes(rank_sort_while_one_dies, collective)
    assert isinstance(victim, EOFError)
    assert max(first, last) < timeout + 5
