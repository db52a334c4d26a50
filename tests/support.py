"""Key generators, the bit-exact reference, and assertions, for every test folder.

The reference shares no code with fastsort. Generators and references give CPU tensors.
"""

import itertools
import math
import os
import subprocess
import sys

import numpy as np
import torch

import fastsort

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)
UNSIGNED = (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
DTYPES = (torch.bool, *SIGNED, *UNSIGNED, *FLOATS)
KINDS = ("uniform", "normal", "constant", "sorted", "reversed", "few", "narrow", "special")


def name_of(value):
    """A short test id: pass as `ids=`."""
    return str(value).removeprefix("torch.")


def bits(tensor):
    """The tensor's bits as signed integers, on the CPU."""
    tensor = tensor.detach().resolve_neg().resolve_conj()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    return tensor.view(SIGNED[tensor.element_size().bit_length() - 1]).cpu()


def special_values(dtype):
    """The extremes of `dtype`. For floats: zeros, denormals, infinities and NaNs of both signs."""
    if dtype == torch.bool:
        return torch.tensor([False, True])
    signed = bits(torch.empty(0, dtype=dtype)).dtype
    low, high = torch.iinfo(signed).min, torch.iinfo(signed).max
    patterns = [0, 1, high - 1, high]
    if dtype.is_floating_point:
        one, infinity, nan = bits(torch.tensor([1, math.inf, math.nan], dtype=dtype)).tolist()
        patterns += [one, infinity - 1, infinity, infinity + 1, nan & high]
    return torch.tensor(patterns + [low + each for each in patterns], dtype=signed).view(dtype)


def make_keys(kind, shape, dtype, seed=0):
    """Seeded keys of one of `KINDS`.

    uniform: random bits, so floats include NaNs. normal: Gaussian floats, uniform integers.
    few: five values. narrow: a range of 200, across zero if signed. special: `special_values`.
    """
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    count = math.prod(shape)
    generator = torch.Generator().manual_seed(seed)

    def below(high, count=count):
        return torch.randint(high, (count,), generator=generator)

    def uniform(count=count):
        if dtype == torch.bool:
            return below(2, count).bool()
        return below(256, (count + 1) * dtype.itemsize).byte().view(dtype)[:count]

    def drawn_from(pool):
        return take(pool, below(len(pool)))

    if kind == "normal" and dtype.is_floating_point:
        keys = torch.randn(count, generator=generator, dtype=torch.float64).to(dtype)
    elif kind in ("uniform", "normal"):
        keys = uniform()
    elif kind in ("sorted", "reversed"):
        keys = reference_sort(uniform(), descending=kind == "reversed")[0]
    elif kind in ("constant", "few"):
        keys = drawn_from(uniform(1 if kind == "constant" else 5))
    elif kind == "narrow":
        keys = (below(200) - (100 if dtype.is_signed else 0)).to(dtype)
    elif kind == "special":
        keys = drawn_from(special_values(dtype))
    else:
        raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
    return keys.clone().view(shape)


def take(tensor, indices):
    """`tensor[indices]`, bit for bit, for any real dtype."""
    return bits(tensor)[indices.cpu()].view(tensor.dtype)


def reference_sort(keys, dim=-1, descending=False):
    """The contract's `(values, indices)`: stable torch on the CPU, or NumPy for wide unsigned."""
    keys = keys.detach().cpu().resolve_neg()
    if keys.dtype in UNSIGNED[1:] and keys.ndim:
        array = ~keys.numpy() if descending else keys.numpy()
        indices = torch.from_numpy(np.argsort(array, axis=dim, kind="stable"))
    else:
        indices = torch.sort(keys, stable=True, dim=dim, descending=descending).indices
    return bits(keys).gather(dim, indices).view(keys.dtype), indices


def reference_topk(keys, k, dim=-1, largest=True):
    return tuple(each.narrow(dim, 0, k) for each in reference_sort(keys, dim, largest))


def reference_kthvalue(keys, k, dim=-1):
    return tuple(each.select(dim, k - 1) for each in reference_sort(keys, dim))


def reference_median(keys, dim=-1, skip_nans=False):
    values, indices = reference_sort(keys, dim)
    numbers = (values == values).sum(dim, keepdim=True)
    ranks = (numbers - 1).clamp(min=0) // 2
    if not skip_nans:
        ranks = torch.where(numbers < keys.shape[dim], numbers, ranks)
    values = bits(values).gather(dim, ranks).view(keys.dtype)
    return values.squeeze(dim), indices.gather(dim, ranks).squeeze(dim)


def reference_group_by(ids, size):
    ids = ids.cpu().long()
    return reference_sort(ids)[1], torch.bincount(ids + 1, minlength=size + 1).cumsum(0)


def reference_segmented_sort(keys, offsets, descending=False):
    order = reference_sort(keys, descending=descending)[1]
    segments = torch.repeat_interleave(offsets.cpu().long().diff())
    order = order[reference_sort(segments[order])[1]]
    return take(keys, order), order


def reference_lexsort(keys, descending=False):
    flags = [descending] * len(keys) if isinstance(descending, bool) else descending
    order = torch.arange(len(keys[0]))
    for key, flag in zip(keys, flags, strict=True):
        order = order[reference_sort(take(key, order), descending=flag)[1]]
    return order


def reference_unique(keys, dim=None, consecutive=False, size=None, fill_value=0):
    """`(values, inverse, counts, index)`, and with `size` the true number of values too."""
    keys = keys.detach().cpu()
    slices = keys.reshape(-1) if dim is None else keys.movedim(dim, 0)
    count = len(slices)
    rows = slices.reshape(count, math.prod(slices.shape[1:]))
    rows = (rows.double() if rows.is_floating_point() else rows).numpy()
    order = np.arange(count) if consecutive else np.lexsort(rows.T[::-1])
    heads = np.ones(count, dtype=bool)
    heads[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    order, heads = torch.from_numpy(order), torch.from_numpy(heads)
    inverse = torch.empty_like(order)
    inverse[order] = heads.cumsum(0) - 1
    index, counts = order[heads], torch.bincount(inverse)
    values, total = take(slices, index), ()
    if size is not None:
        total = (torch.tensor(len(index)),)
        fill = torch.full((size, *values.shape[1:]), fill_value, dtype=keys.dtype)
        values = torch.cat((bits(values), bits(fill)))[:size].view(keys.dtype)
        counts = torch.cat((counts, torch.full((size,), 0)))[:size]
        index = torch.cat((index, torch.full((size,), -1)))[:size]
    if dim is None:
        return (values, inverse.view(keys.shape), counts, index, *total)
    return (values.movedim(0, dim), inverse, counts, index, *total)


def assert_same(actual, expected):
    """Tensors, or sequences of them, agree in dtype, shape and every bit."""
    __tracebackhide__ = True
    if not isinstance(expected, torch.Tensor):
        for got, wanted in zip(actual, expected, strict=True):
            assert_same(got, wanted)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"got {actual.dtype} {tuple(actual.shape)}, not {expected.dtype} {tuple(expected.shape)}"
    )
    got, wanted = bits(actual).reshape(-1), bits(expected).reshape(-1)
    wrong = (got != wanted).nonzero().view(-1)
    assert not len(wrong), (
        f"{len(wrong)} of {len(got)} {actual.dtype} elements differ, first at flat positions "
        f"{wrong[:8].tolist()}: bits {got[wrong[:8]].tolist()}, not {wanted[wrong[:8]].tolist()}"
    )


def flag_combinations(count):
    return list(itertools.product((False, True), repeat=count))


def check_unique(name, keys, flags=(True, True, True), **options):
    """Compare unique or unique_consecutive with the reference. Flags: inverse, counts, index."""
    __tracebackhide__ = True
    reference = reference_unique(keys, consecutive=name == "unique_consecutive", **options)
    expected = list(itertools.compress(reference, (True, *flags, True)))
    wanted = dict(zip(("return_inverse", "return_counts", "return_index"), flags, strict=True))
    before = keys.clone()
    actual = getattr(fastsort, name)(keys, **wanted, **options)
    assert_same(actual, expected if len(expected) > 1 else expected[0])
    assert_same(keys, before)


def run_python(*arguments, **environment):
    """What a fresh interpreter prints. It must succeed, and write nothing to stderr."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout
