"""Keys that are easy or hard for sampled buckets."""

import numpy as np
import torch

from support import make_keys

GOLDEN = 0x9E3779B97F4A7C15


def zipf(length, dtype):
    ranks = np.random.default_rng(0).zipf(1.1, length).astype(np.uint64)
    return torch.from_numpy((ranks * np.uint64(GOLDEN)).view(np.int64)).to(dtype)


def sampled_positions(length, samples):
    """Where csrc/sample.cuh looks."""

    def scramble(value):
        value = value * GOLDEN % 2**64
        return (value ^ value >> 32) * GOLDEN % 2**64

    stratum = length // samples
    return torch.tensor([i * stratum + (scramble(i) * stratum >> 64) for i in range(samples)])


def fooling(length, dtype, samples, share=1.0):
    """Uniform where it is sampled. Elsewhere, `share` of the keys crowd into one bucket."""
    keys = make_keys("uniform", length, dtype)
    crowded = torch.rand(length, generator=torch.Generator().manual_seed(1)) < share
    crowded[sampled_positions(length, samples)] = False
    return torch.where(crowded, keys >> 14, keys)


def hard_keys(name, length, dtype, samples):
    limits = torch.iinfo(dtype)
    uniform = make_keys("uniform", length, dtype)
    if name == "outlier":
        keys = uniform >> (limits.bits // 2 - 8)
        keys[length // 3] = limits.max
        return keys
    if name == "clusters":
        return (uniform >> 14) + torch.where(uniform % 2 == 0, limits.min // 2, limits.max // 3).to(
            dtype
        )
    if name == "zipf":
        return zipf(length, dtype)
    if name == "half equal":
        return torch.where(uniform % 2 == 0, 12345, uniform)
    if name == "sawtooth":
        return (torch.arange(length) % 3001 * (limits.max // 3001)).to(dtype)
    return fooling(length, dtype, samples, {"fooling": 1.0, "half fooling": 0.24}[name])


HARD = ("outlier", "clusters", "zipf", "half equal", "sawtooth", "fooling", "half fooling")
