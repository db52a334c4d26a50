"""Keys that are easy or hard for sampled buckets."""

import numpy as np
import torch

from support import make_keys

GOLDEN = 0x9E3779B97F4A7C15


def zipf(length, dtype):
    ranks = np.random.default_rng(0).zipf(1.1, length).astype(np.uint64)
    return torch.from_numpy((ranks * np.uint64(GOLDEN)).view(np.int64)).to(dtype)


def sampled_positions(length, stride):
    """One position of each stratum, as csrc/core/strata.cuh draws them."""
    numbers = np.arange(-(-length // stride), dtype=np.uint32)
    mixed = numbers * np.uint32(GOLDEN >> 32)
    places = ((mixed ^ mixed >> 16) * np.uint32(GOLDEN >> 32)).astype(np.int64) * stride >> 32
    return torch.from_numpy(np.minimum(numbers * stride + places, length - 1))


def fooling(length, dtype, stride, share=1.0):
    """Uniform where the first level samples. Elsewhere, `share` of the keys crowd together."""
    crowded = torch.rand(length, generator=torch.Generator().manual_seed(1)) < share
    crowded[sampled_positions(length, stride)] = False
    keys = make_keys("uniform", length, dtype)
    return torch.where(crowded, keys >> 14, keys)


def misleading(length, dtype, samples, sampled_are_least):
    """Every sampled key lies to one side of all the others."""
    keys = make_keys("uniform", length, torch.int32) >> 8
    keys[sampled_positions(length, -(-length // samples))] += (-1) ** sampled_are_least * 2**25
    return keys.to(dtype)


def repeated(length, dtype, copies):
    distinct = make_keys("uniform", -(-length // copies), dtype)
    chosen = torch.randint(len(distinct), (length,), generator=torch.Generator().manual_seed(2))
    return distinct[chosen]


def bursts(length, dtype):
    """Each key's 300 copies lie within 2,100 places, and never side by side or 32 apart."""
    places = torch.arange(length)
    return make_keys("uniform", length, dtype)[places // 2100 * 7 + places % 7]


def hard_keys(name, length, dtype):
    limits = torch.iinfo(dtype)
    uniform = make_keys("uniform", length, dtype)
    if name == "outlier":
        keys = uniform >> 8
        keys[length // 3] = limits.max
        return keys
    if name == "clusters":
        centres = torch.where(uniform % 2 == 0, limits.min // 2, limits.max // 3).to(dtype)
        return (uniform >> 9) + centres
    if name == "zipf":
        return zipf(length, dtype)
    if name == "half equal":
        return torch.where(uniform % 2 == 0, 12345, uniform)
    if name == "extremes":
        return torch.where(
            uniform % 3 > 0, uniform.sign() * limits.max - (uniform < 0).int(), uniform
        )
    if name == "sawtooth":
        return (torch.arange(length) % 3072 * (limits.max // 3072)).to(dtype)
    if name == "nearly ordered":
        return (torch.arange(length) * (limits.max // length // 2) + uniform.abs() // 500).to(dtype)
    if name == "every magnitude":
        return uniform >> torch.arange(length).to(dtype) % limits.bits
    if name == "bursts":
        return bursts(length, dtype)
    return repeated(length, dtype, int(name.removesuffix(" copies")))


HARD = (
    *("outlier", "clusters", "zipf", "half equal", "extremes", "sawtooth", "nearly ordered"),
    *("every magnitude", "bursts", "2 copies", "20 copies", "200 copies", "5000 copies"),
)
