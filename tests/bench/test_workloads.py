import math
from unittest import mock

import numpy as np
import pytest
import torch

from fastsort.bench import custom, inputs, reference
from fastsort.bench.contenders.arrays import NumPy
from fastsort.bench.contenders.torch import Torch
from fastsort.bench.workloads import QUICK, SUITE, Job, select
from support import (
    DTYPES,
    assert_same,
    make_keys,
    reference_lexsort,
    reference_segmented_sort,
    reference_sort,
    reference_unique,
)


def made(name, keys):
    (workload,) = select([name])
    return workload.at_most(keys).make(torch.Generator().manual_seed(1))


def test_the_suite_has_every_family_with_its_target():
    targets = {workload.name.partition("-")[0]: workload.target for workload in SUITE}
    assert targets == {
        "int32": 2.3,
        "float32": 2,
        "int64": 3,
        "float64": 2.5,
        "bfloat16": 2,
        "presorted": 2,
        "values": 3,
        "mask": 2.5,
        "experts": 4,
        "edges": 3,
        "splats": 2.5,
        "tiny": 1,
        "medium": 2,
        "logits": 2.5,
        "pairs": 5,
        "rows": 2,
        "columns": 2.5,
        "ragged": 4,
        "multikey": 5,
        "distinct": 1.5,
        "ids": 2.5,
        "labels": 10,
        "voxels": 5,
        "wide": 50,
        **dict.fromkeys(("top", "middle", "percentile", "groups")),
    }
    assert len({workload.name for workload in SUITE}) == 38
    assert len(select(QUICK)) == len(QUICK)
    assert [workload.shape[0] for workload in select(["logits"])] == [8, 64, 256]


@pytest.mark.parametrize("limit", [1, 7, 500_000])
def test_shrinking_keeps_to_the_limit_and_says_so(limit):
    for workload in SUITE:
        shrunk = workload.at_most(limit)
        assert 1 <= shrunk.keys <= limit
        assert shrunk.shrunk_from == (workload.keys if workload.keys > limit else None)


def test_an_h100_shrinks_nothing_and_a_small_card_halves():
    assert all(workload.within(70 << 30) == workload for workload in SUITE)
    (int32,) = select(["int32"])
    assert int32.within(7 << 30).keys == int32.within(6 << 30).keys == 25_000_000


def test_inputs_are_as_described():
    (mask,) = made("mask", 100_000)
    assert mask.float().mean() == pytest.approx(0.03, abs=0.003)
    (full,) = made("int64", 1000)
    assert full.min() < -(2**62)
    assert full.max() > 2**62
    splats, value = made("splats", 100_000)
    assert (int((splats >> 32).max()), value.dtype) == (2**13 - 1, torch.int32)
    assert splats.int().view(torch.float32).min() > 0
    keys, offsets = made("ragged", 1_000_000)
    assert (offsets[0], offsets[-1]) == (0, len(keys))
    assert offsets.diff().min() == 0
    assert 10_000 < offsets.diff().max() <= 100_000


def test_zipf_frequencies():
    ranks = inputs.zipf(1.1, 200_000, torch.Generator().manual_seed(0))
    # zeta(1.1), less the tail beyond int64.
    total = 10.58445 - 10 * math.pow(2, -6.3)
    for rank in (1, 2, 5):
        assert (ranks == rank).float().mean() == pytest.approx(rank**-1.1 / total, rel=0.05)
    (ids,) = made("ids", 200_000)
    assert ids.unique(return_counts=True)[1].max() / len(ids) == pytest.approx(1 / total, rel=0.05)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_distributions_serve_every_dtype(dtype):
    keys = {
        name: make((3, 200), dtype, torch.Generator().manual_seed(0))
        for name, make in custom.DISTRIBUTIONS.items()
    }
    assert {(each.dtype, each.shape) for each in keys.values()} == {(dtype, (3, 200))}
    assert_same(keys["ascending"], reference_sort(keys["ascending"])[0])
    assert len(inputs.bits(keys["equal"]).unique()) == 1
    assert len(inputs.bits(keys["uniform"]).unique()) > 1


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_the_benchmarks_reference_keeps_the_contract(dtype, descending):
    keys = make_keys("special", (3, 60), dtype)
    flat, offsets = keys.flatten(), torch.tensor([0, 0, 50, 51, 180])
    for job, arguments, right in (
        (Job("sort", 0, descending), (keys,), reference_sort(keys, 0, descending)),
        (Job("lexsort", None, descending), (keys,), [reference_lexsort(list(keys), descending)]),
        (
            Job("segmented_sort", None, descending),
            (flat, offsets),
            reference_segmented_sort(flat, offsets, descending),
        ),
        (Job("unique"), (keys,), reference_unique(keys)[:1]),
    ):
        assert_same(reference.expected(job, *arguments), tuple(right))


def test_a_difference_of_one_bit_is_found():
    zeros = torch.zeros(5)
    signed = torch.tensor([0, 0, 0, -0.0, 0])
    assert reference.difference([zeros], [zeros.clone()]) is None
    assert (
        reference.difference([signed], [zeros]) == "output 0 differs in 1 of 5 places, first at 3"
    )
    assert "float64" in reference.difference([zeros.double()], [zeros])
    assert reference.difference([zeros], [zeros, zeros]) == "1 outputs, not 2"


def test_an_unstable_peer_may_swap_only_ties():
    job, keys = Job("sort"), torch.tensor([5, 5, 1])
    want = reference.expected(job, keys)
    assert not reference.unstable_difference(job, keys, (want[0], torch.tensor([2, 1, 0])), want)
    assert reference.unstable_difference(job, keys, (want[0], torch.tensor([1, 2, 0])), want)


@pytest.mark.parametrize(
    ("peer", "library"), [(Torch(), torch), (NumPy(), np)], ids=["torch", "np"]
)
def test_peers_sort_32_bit_segment_numbers(peer, library):
    given = made("ragged", 2000)
    with mock.patch.object(library, "argsort", wraps=library.argsort) as argsort:
        (recipe,) = peer.recipes(Job("segmented_sort"), [given])
        recipe.call(*map(peer.adopt, given))
    assert [call.args[0].dtype for call in argsort.mock_calls] == [library.float32, library.int32]
