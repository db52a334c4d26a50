"""Two Gloo ranks that share one card."""

import torch
import torch.distributed as dist

import fastsort
from distributed.gloo_world import World
from support import assert_same, make_keys, reference_sort, reference_unique, take


def rank_sorts_and_finds(backend, device, lengths):
    keys = make_keys("narrow", sum(lengths), torch.float32)
    rank = dist.get_rank()
    mine = slice(sum(lengths[:rank]), sum(lengths[: rank + 1]))
    values, indices = reference_sort(keys)
    distinct, inverse, counts, _ = reference_unique(keys)
    starts = counts.cumsum(0) - counts
    owned = ((starts >= mine.start) & (starts < mine.stop)).nonzero().view(-1)
    shard = keys[mine].to(device)
    with fastsort.use_backend(backend):
        ordered = fastsort.distributed.sort(shard)
        found = fastsort.distributed.unique(shard, return_inverse=True, return_counts=True)
    assert_same(ordered, (values[mine], indices[mine]))
    assert_same(found, (take(distinct, owned), inverse[mine], counts[owned]))
    return {output.device for output in (*ordered, *found)}


def test_two_ranks_share_a_card(cuda_target, tmp_path):
    lengths = (300_001, 100_003) if cuda_target.is_gpu else (3_001, 1_003)
    with World(2, tmp_path) as world:
        devices = world.run(rank_sorts_and_finds, *cuda_target, lengths)
    assert devices == [{cuda_target.device}] * 2
