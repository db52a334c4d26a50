"""topk, kthvalue, the medians, quantiles and group_by give the stable sort's entries."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsort
from support import (
    DTYPES,
    FLOATS,
    KINDS,
    SIGNED,
    UNSIGNED,
    assert_same,
    make_keys,
    name_of,
    reference_group_by,
    reference_kthvalue,
    reference_median,
    reference_topk,
)

INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def check_ranks(backend, keys, ks, dim=-1):
    __tracebackhide__ = True
    given, before = keys.to(backend.device), keys.clone()
    for k in ks:
        for largest in (True, False):
            found = fastsort.topk(given, k, dim, largest)
            assert_same(found, reference_topk(keys, k, dim, largest))
            assert all(each.is_contiguous() for each in found)
        if k:
            found = fastsort.kthvalue(given, k, dim)
            assert_same(found, reference_kthvalue(keys, k, dim))
            assert all(each.is_contiguous() for each in found)
    assert_same(given, before)


def check_medians(backend, keys, dim=-1):
    __tracebackhide__ = True
    given = keys.to(backend.device)
    for function, skip in ((fastsort.median, False), (fastsort.nanmedian, True)):
        assert_same(function(given, dim), reference_median(keys, dim, skip))
        assert_same(function(given), reference_median(keys.flatten(), 0, skip)[0])


def assert_same_but_for_nans(actual, expected):
    """Arithmetic leaves a NaN's bits open."""
    __tracebackhide__ = True
    assert_same(*(each.where(each == each, math.nan) for each in (actual.cpu(), expected)))


def test_ties_keep_input_order(backend):
    keys = torch.tensor([3, 9, 9, 1, 9], device=backend.device)
    assert fastsort.topk(keys, 2).indices.tolist() == [1, 2]
    assert fastsort.topk(keys, 4, sorted=False).indices.tolist() == [1, 2, 4, 0]
    assert fastsort.kthvalue(keys, 4).indices.item() == 2


def test_every_k(backend):
    check_ranks(backend, make_keys("special", (3, 37), torch.float32), backend.sample(range(38)))


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype(backend, dtype):
    cases = [(kind, shape) for kind in ("uniform", "special") for shape in ((5, 70), (2, 1100))]
    for kind, shape in backend.sample(cases, dtype)[: 4 // backend.thinning or 1]:
        keys = make_keys(kind, shape if backend.thinning == 1 else (2, 30), dtype)
        check_ranks(backend, keys, (2, 17)[: 2 // backend.thinning or 1])
        check_medians(backend, keys)


def hard_keys(kind, shape):
    if kind in KINDS:
        return make_keys(kind, shape, torch.float32)
    keys = make_keys("normal", shape, torch.float32)
    if kind == "masked":
        return keys.where(keys > 3, -math.inf)
    if kind == "zeros":
        return keys.where(keys.abs() > 2.5, keys * 0)
    if kind == "some nans":
        return keys.where(keys < 3, -math.nan)
    if kind == "late ties":
        return keys.where(torch.arange(shape[-1]) < shape[-1] * 0.9, 9)
    # The best keys all fall in one stride, which an evenly spaced sample sees alone or misses.
    return keys + 100 * (torch.arange(shape[-1]) % 64 == 0)


@pytest.mark.parametrize("kind", [*KINDS, "masked", "zeros", "some nans", "late ties", "periodic"])
def test_hard_keys(backend, kind):
    shapes = [(1, 20_011), (9, 256)] if backend.thinning == 1 else [(2, 40)]
    for shape in shapes:
        keys = hard_keys(kind, shape)
        check_ranks(backend, keys, backend.sample((1, 30, shape[1] // 5, shape[1]), kind))
        if backend.thinning == 1:
            check_medians(backend, keys)


def test_layouts(backend):
    keys = make_keys("narrow", (4, 3, 301), torch.float32)
    views = (keys, keys.permute(2, 0, 1), keys[1:, :, 1::2], keys[:, :1].expand(-1, 3, -1))
    cases = [(view, dim) for view in (*views, keys[:, :1, :9]) for dim in (0, 1, -1)]
    for view, dim in backend.sample(cases, extra=2):
        check_ranks(backend, view, {1, view.shape[dim] // 2 + 1}, dim)
        check_medians(backend, view, dim)


def test_int32_indices(backend):
    keys = make_keys("few", (2, 600), torch.int64)
    for k in (0, 1, 400):
        values, indices = reference_topk(keys, k)
        found = fastsort.topk(keys.to(backend.device), k, index_dtype=torch.int32)
        assert_same(found, (values, indices.int()))


def test_any_nonzero_byte_is_true(backend):
    keys = torch.tensor([0, 7, 255, 1, 0] * 9, dtype=torch.uint8, device=backend.device)
    values, indices = fastsort.topk(keys.view(torch.bool), 3)
    assert (values.view(torch.uint8).tolist(), indices.tolist()) == ([1, 1, 1], [1, 2, 3])
    assert fastsort.median(keys.view(torch.bool)).view(torch.uint8).item() == 1


def test_random_calls(backend):
    @settings(max_examples=40 // backend.thinning**2 + 2)
    @given(st.data(), st.sampled_from(DTYPES), st.sampled_from(KINDS), st.integers(0, 99))
    def check(data, dtype, kind, seed):
        shape = data.draw(st.lists(st.integers(1, 4), max_size=2))
        dim = data.draw(st.integers(0, len(shape)))
        shape.insert(dim, data.draw(st.integers(1, 700 // backend.thinning)))
        keys = make_keys(kind, shape, dtype, seed)
        check_ranks(backend, keys, [data.draw(st.integers(0, shape[dim]))], dim)
        check_medians(backend, keys, dim)

    check()


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_quantiles_have_torchs_bits(backend, name, interpolation):
    cases = [
        (dtype, q, dim)
        for dtype in FLOATS[2:]
        for q, dim in ((0.37, 1), (0.5, 0), ([0, 0.125, 1], 1), (torch.linspace(0, 1, 23), 1))
    ]
    for dtype, q, dim in backend.sample(cases, (name, interpolation)):
        keys = make_keys("normal", (5, 601 // backend.thinning), dtype)
        keys[1, ::7], keys[2], keys[3, ::2], keys[4, :9] = math.nan, math.nan, 0, math.inf
        keys = keys.to(backend.device)
        q = q if isinstance(q, float) else torch.as_tensor(q).to(keys)
        actual, expected = (
            getattr(library, name)(keys, q, dim, interpolation=interpolation)
            for library in (fastsort, torch)
        )
        assert_same_but_for_nans(actual, expected.cpu())


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=name_of)
def test_many_quantiles_round_as_torchs_vectorised_arithmetic(device, dtype):
    keys = make_keys("normal", (3001, 7), dtype).to(device)
    for q in (0.37, keys.new_tensor([0.1, 0.6, 0.93]), torch.linspace(0, 1, 41).to(keys)):
        assert_same(fastsort.quantile(keys, q, 1), torch.quantile(keys, q, 1))


def test_quantiles_keep_the_sign_of_a_zero(backend):
    keys, q = hard_keys("zeros", (700,)), torch.tensor([0.2, 0.4, 0.5, 0.7])
    found = fastsort.quantile(keys.to(backend.device), q.to(backend.device), interpolation="lower")
    assert_same(found, keys.sort(stable=True).values[(q * 699).long()])


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_quantiles_of_16_bit_floats_round_once(backend, dtype):
    keys = make_keys("normal", 3001 // backend.thinning, dtype).to(backend.device)
    for q in (0.999, keys.new_tensor([0.25, 0.7]), torch.tensor(0.999, device=backend.device)):
        expected = torch.quantile(keys.float(), q if isinstance(q, float) else q.float())
        assert_same(fastsort.quantile(keys, q), expected.to(dtype))


def test_a_quantile_of_more_keys_than_float32_counts(device):
    keys = torch.zeros(2**24 + 4, dtype=torch.bfloat16, device=device)
    keys[:3] = torch.tensor([3, 2, 1])
    assert fastsort.quantile(keys, 1).item() == 3
    assert fastsort.nanquantile(keys, 1 - 1.5 / (2**24 + 3)).item() == 1.5


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED, ids=name_of)
def test_group_by(backend, dtype):
    cases = [(1, 1), (1, 9), (300, 1), (300, 100), (5000, 256), (5000, 257), (900, 40_000)]
    for length, size in backend.sample(cases, dtype):
        generator = torch.Generator().manual_seed(length)
        high = min(size, torch.iinfo(dtype).max + 1)
        ids = torch.randint(high, (2 * length // backend.thinning + 2,), generator=generator)
        ids[0] = high - 1
        ids = (
            ids.to(backend.device, dtype)[:-2:2]
            if length > 1
            else ids[:1].to(backend.device, dtype)
        )
        expected = reference_group_by(ids, size)
        assert_same(fastsort.group_by(ids, size), expected)
        found = fastsort.group_by(ids, size, index_dtype=torch.int32)
        assert_same(found, [each.int() for each in expected])


@pytest.mark.parametrize("size", [0, 3])
def test_group_by_of_no_ids(device, size):
    ids = torch.zeros(0, dtype=torch.int32, device=device)
    assert_same(fastsort.group_by(ids, size), reference_group_by(ids, size))


@pytest.mark.parametrize(
    ("ids", "size", "error", "words"),
    [
        (torch.tensor([0, 4]), 4, ValueError, r"below size \(4\), but one is 4"),
        (torch.tensor([0, -1]), 4, ValueError, "one is -1"),
        (torch.tensor([2**63], dtype=torch.uint64), 4, ValueError, f"one is {2**63}"),
        (torch.tensor([0]), 0, ValueError, "size is 0"),
        (torch.tensor([0]), -1, ValueError, "size is -1"),
        (torch.tensor([0]), 2.0, TypeError, "size must be an int"),
        (torch.tensor([[0]]), 2, ValueError, "ids must be 1-D"),
        (torch.tensor([0.0]), 2, TypeError, "integer dtype"),
        (torch.tensor([True]), 2, TypeError, "integer dtype"),
    ],
)
def test_group_by_refuses(ids, size, error, words):
    with pytest.raises(error, match=words):
        fastsort.group_by(ids, size)


def call(name, *args, **kwargs):
    return pytest.param(name, args, kwargs, id=name)


def empty_pair():
    return torch.empty(0), torch.empty(0, dtype=torch.int64)


SCALAR, NOTHING, NO_ROWS = torch.tensor(2.0), torch.empty(0), torch.empty(0, 3)
CUBE = make_keys("normal", (2, 3, 5), torch.float32).permute(2, 0, 1)
QS = torch.tensor([0.5, 0.2])
FORMS = [
    *(call("topk", keys, k) for keys in (SCALAR, NOTHING, NO_ROWS, CUBE) for k in (-1, 0, 1, 4)),
    *(call("topk", CUBE, k) for k in (torch.tensor(2), True, 2.0)),
    *(call("topk", CUBE, 2, dim) for dim in (0, -2, 3, None)),
    call("topk", input=CUBE, k=2, axis=0, largest=False),
    call("topk", CUBE, 2, largest=1),
    call("topk", CUBE, 2, out=empty_pair),
    call("topk", SCALAR, 1, out=empty_pair),
    call("topk", CUBE, 2, out=lambda: empty_pair()[::-1]),
    call("topk", CUBE, 2, out=lambda: NOTHING),
    *(
        call(name, keys, *k, dim, keepdim)
        for name, *k in (("kthvalue", 1), ("median",), ("nanmedian",))
        for keys in (SCALAR, NO_ROWS, CUBE)
        for dim, keepdim in ((0, False), (-1, True), (1, False))
    ),
    *(call("kthvalue", CUBE, k) for k in (0, 3, 4)),
    call("kthvalue", CUBE, 2, axis=1, keepdims=True),
    call("kthvalue", CUBE, 2, out=empty_pair),
    *(call("median", keys) for keys in (SCALAR, NOTHING, NO_ROWS.long(), NOTHING.byte(), CUBE)),
    call("median", CUBE, keepdim=True),
    call("median", CUBE, out=lambda: NOTHING),
    call("median", CUBE, 1, out=empty_pair),
    call("nanmedian", CUBE, 1, True, out=empty_pair),
    *(
        call(name, keys, q, dim, keepdim)
        for name, keys in (("quantile", SCALAR), ("quantile", CUBE), ("nanquantile", CUBE))
        for q in (0.3, QS[0], QS, QS[:0])
        for dim, keepdim in ((None, False), (None, True), (0, False), (-1, True))
    ),
    *(call("quantile", CUBE, q) for q in (1, 1.5, math.nan, [0.5], QS + 1, QS.double(), QS[None])),
    *(call("quantile", keys, 0.5) for keys in (NO_ROWS, CUBE.long())),
    *(call("quantile", CUBE, QS, 1, interpolation=each) for each in ("lower", "cubic", 1)),
    call("quantile", CUBE, 0.5, 3),
    call("quantile", CUBE, q=QS, axis=1, keepdims=True, out=lambda: torch.empty(0)),
    call("quantile", CUBE, 0.5, out=lambda: NOTHING.long()),
]


def outcome(function, args, kwargs):
    """What a caller sees of a call: its error's type, or its result's type, layout and values."""
    try:
        result = function(*args, **{k: v() if k == "out" else v for k, v in kwargs.items()})
    except (TypeError, IndexError, RuntimeError) as error:
        return type(error)
    return type(result), [
        (
            each.dtype,
            each.shape,
            [step for step, size in zip(each.stride(), each.shape, strict=True) if size > 1]
            * bool(each.numel()),
            str(each.tolist()),
        )
        for each in (result if isinstance(result, tuple) else (result,))
    ]


@pytest.mark.parametrize(("name", "args", "kwargs"), FORMS)
def test_calls_behave_as_torchs(name, args, kwargs):
    expected = outcome(getattr(torch, name), args, kwargs)
    assert outcome(getattr(fastsort, name), args, kwargs) == expected
    with fastsort.patch("cpu"):
        assert outcome(getattr(torch, name), args, kwargs) == expected


def test_out_may_be_strided_or_the_input(backend):
    keys = make_keys("few", 40, torch.float32).to(backend.device)
    buffer, indices = keys.new_ones(10), keys.new_empty(5, dtype=torch.int64)
    assert_same(fastsort.topk(keys, 5, out=(buffer[::2], indices)), reference_topk(keys, 5))
    assert buffer[1::2].tolist() == [1] * 5
    expected = reference_topk(keys, 40)
    with pytest.warns(UserWarning, match="resized"):
        fastsort.topk(keys, 40, out=(keys, indices))
    assert_same((keys, indices), expected)


@pytest.mark.parametrize(
    ("name", "args"),
    [("topk", (1,)), ("kthvalue", (1, 1, True)), ("median", (1, True)), ("nanmedian", (1, True))],
)
@pytest.mark.parametrize("caller", ["torch", "fastsort", "patch"])
def test_out_may_not_be_a_part_of_the_input(name, args, caller):
    memory, indices = torch.arange(6.0), torch.empty(3, 1, dtype=torch.int64)
    function, keys = getattr(fastsort if caller == "fastsort" else torch, name), memory.view(3, 2)
    with fastsort.patch(["cpu"] * (caller == "patch")):
        for start in (0, 1):
            with pytest.raises(RuntimeError, match="single memory location"):
                function(keys, *args, out=(memory[start : start + 3, None], indices))
        assert memory.tolist() == list(range(6))
        # torch cannot tell of strided tensors, and allows them.
        assert function(keys, *args, out=(keys[:, :1], indices))[0].data_ptr() == keys.data_ptr()


@pytest.mark.parametrize("library", [torch, fastsort], ids=["torch", "fastsort"])
def test_a_quantiles_out_may_be_a_part_of_the_input(library):
    memory = torch.arange(6.0)
    library.quantile(memory.view(3, 2), 0.5, 1, out=memory[1:4])
    assert memory.tolist() == [0, 0.5, 2.5, 4.5, 4, 5]


def test_out_refuses_gradients():
    with pytest.raises(RuntimeError, match="automatic differentiation"):
        fastsort.kthvalue(CUBE.clone().requires_grad_(), 1, out=empty_pair())
    with pytest.raises(RuntimeError, match="automatic differentiation"):
        fastsort.quantile(CUBE, QS.clone().requires_grad_(), out=torch.empty(2))
