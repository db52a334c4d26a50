"""Backward, double backward, forward mode and vmap work as for torch."""

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, vmap

import fastsort
from support import assert_same, make_keys


def torch_sorted(x, dim=-1, descending=False):
    return torch.sort(x, stable=True, dim=dim, descending=descending).values


def joined(tensors):
    return torch.cat([tensor.view(6, -1) for tensor in tensors], 1)


def offsets_for(x):
    return torch.tensor([0, 2, 2, len(x)], device=x.device)


# Each takes a vector of 6, and is paired with the same function written with torch.
PAIRS = {
    "sort": (
        lambda x: fastsort.sort(x.view(3, 2), 0, True).values,
        lambda x: torch_sorted(x.view(3, 2), 0, True),
    ),
    "int32 indices": (lambda x: fastsort.sort(x, index_dtype=torch.int32)[0], torch_sorted),
    "0-d": (lambda x: fastsort.sort(x[0])[0], lambda x: x[0]),
    "msort": (fastsort.msort, torch_sorted),
    "sort_values": (fastsort.sort_values, torch_sorted),
    "argsort": (lambda x: x[fastsort.argsort(x)], torch_sorted),
    "lexsort": (lambda x: x[fastsort.lexsort([-x, x])], torch_sorted),
    "sort_by_key": (
        lambda x: joined(fastsort.sort_by_key(x, x.outer(x), x.long())),
        lambda x: joined((x, x.outer(x), x.long()))[x.argsort(stable=True)],
    ),
    "sort_by_key, integer keys": (
        lambda x: fastsort.sort_by_key(torch.arange(6, device=x.device), x, descending=True)[1],
        lambda x: x.flip(0),
    ),
    "segmented_sort": (
        lambda x: fastsort.segmented_sort(x, offsets_for(x))[0],
        lambda x: torch.cat((torch_sorted(x[:2]), torch_sorted(x[2:]))),
    ),
}


@pytest.fixture(autouse=True, params=["auto", "own"])
def either_path(request, device):
    """On a CPU, `auto` leaves sorts this small to torch, with its derivatives."""
    own = "numpy" if device.type == "cpu" else "cuda"
    with fastsort.use_backend(own if request.param == "own" else "auto"):
        yield


@pytest.fixture(params=PAIRS)
def pair(request):
    return PAIRS[request.param]


@pytest.fixture
def x(device):
    """Small whole numbers, so that derivatives are exact, with a tie."""
    return torch.tensor([3, 1, 2, -4, 1, 5], dtype=torch.float64, device=device)


def test_derivatives_match_finite_differences(pair, x):
    x = (x + torch.linspace(0.1, 0.6, 6).to(x)).requires_grad_()

    def function(x):
        return pair[0](x).sin()

    assert gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, x, check_fwd_over_rev=True)


TRANSFORMS = {
    "reverse": jacrev,
    "forward": jacfwd,
    "hessian": lambda f: hessian(lambda x: (f(x) ** 3).sum()),
    "reverse twice": lambda f: jacrev(jacrev(lambda x: f(x * x))),
    "forward twice": lambda f: jacfwd(jacfwd(lambda x: f(x * x))),
    "reverse of forward": lambda f: jacrev(jacfwd(lambda x: f(x * x))),
    "vmap": lambda f: lambda x: vmap(f, 1)(torch.stack((x, -x, x * x), 1)),
    "vmap twice": lambda f: lambda x: vmap(vmap(f))(torch.stack((x, -x, x * x, x)).view(2, 2, 6)),
    "vmap of grad": lambda f: lambda x: vmap(grad(lambda x: f(x).max()))(torch.stack((x, -x))),
    "functionalize": torch.func.functionalize,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_agree_with_torch(pair, x, transform):
    assert torch.equal(*(TRANSFORMS[transform](function)(x) for function in pair))


def test_gradients_flow_on_every_backend(backend):
    keys = make_keys("narrow", (3, 50), torch.float32).to(backend.device).requires_grad_()
    weights = make_keys("normal", (3, 50), torch.float32).to(backend.device)
    values, indices = fastsort.sort(keys)
    assert not indices.requires_grad
    expected = torch.autograd.grad(torch_sorted(keys), keys, weights)
    assert_same(torch.autograd.grad(values, keys, weights), expected)


def test_sorted_values_may_be_changed_in_place(x):
    x.requires_grad_()
    fastsort.sort(x).values.mul_(2).sum().backward()
    assert x.grad.tolist() == [2] * 6


def test_no_grad_records_nothing(x):
    with torch.no_grad():
        assert not fastsort.sort(x.requires_grad_()).values.requires_grad


def test_only_values_that_need_a_gradient_get_one(x):
    unsigned = torch.arange(6).to(torch.uint16).to(x.device)
    keys, moved, plain = fastsort.sort_by_key(x, x.clone().requires_grad_(), unsigned)
    assert (keys.requires_grad, moved.requires_grad) == (False, True)
    assert plain.tolist() == [3, 1, 4, 2, 0, 5]


@pytest.mark.parametrize("size", [None, 4])
def test_unique_runs_forward_but_has_no_derivative(x, size):
    values, counts, *_ = fastsort.unique(x.clone().requires_grad_(), return_counts=True, size=size)
    assert values.tolist()[:4] == [-4, 1, 2, 3]
    assert not counts.requires_grad
    with pytest.raises(NotImplementedError, match="derivative"):
        values.sum().backward()
    with forward_ad.dual_level():
        with pytest.raises(NotImplementedError, match="derivative"):
            fastsort.unique(forward_ad.make_dual(x, x), size=size)
        assert fastsort.unique(x).tolist() == [-4, 1, 2, 3, 5]


def test_out_refuses_forward_mode(x):
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="out="):
        fastsort.msort(forward_ad.make_dual(x, x), out=torch.empty_like(x))


def check_vmap(function, in_dims, *args):
    batch = next(a.shape[d] for a, d in zip(args, in_dims, strict=True) if d is not None)
    samples = [
        function(*(a if d is None else a.select(d, i) for a, d in zip(args, in_dims, strict=True)))
        for i in range(batch)
    ]
    expected = [torch.stack(outputs) for outputs in zip(*samples, strict=True)]
    assert_same(vmap(function, in_dims)(*args), expected)


def test_vmap_over_any_argument(device):
    keys = make_keys("special", (7, 3), torch.float32).to(device)
    offsets = torch.tensor([[0, 0, 7], [0, 3, 7], [0, 7, 7]], dtype=torch.int32, device=device)
    check_vmap(fastsort.segmented_sort, (1, 0), keys, offsets)
    check_vmap(fastsort.segmented_sort, (None, 0), keys[:, 0], offsets)
    check_vmap(fastsort.sort_by_key, (1, None), keys, keys.view(torch.uint32))
    check_vmap(fastsort.sort_by_key, (None, 1), keys[:, 0], keys)
    check_vmap(lambda *k: [fastsort.lexsort(k, [True, False])], (1, None), keys, keys[:, 0] > 0)
    check_vmap(lambda k: [fastsort.lexsort(k)], (1,), keys[:6].view(2, 3, 3))
    check_vmap(lambda k: fastsort.unique(k, return_inverse=True, size=5), (1,), keys)


@pytest.mark.parametrize("bad", [[1, 3], [0, 2], [0, 4], [-1, 3]], ids=str)
def test_vmap_checks_each_samples_offsets(bad):
    with pytest.raises(ValueError, match="offsets"):
        vmap(fastsort.segmented_sort)(torch.ones(3, 3), torch.tensor([[0, 3], bad, [0, 3]]))


def test_vmap_of_unique_needs_a_size():
    with pytest.raises(RuntimeError, match="size="):
        vmap(fastsort.unique)(torch.ones(2, 3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("lower", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_changes_nothing(device, dtype, lower):
    def calls(x):
        offsets = torch.tensor([0, 1, 3], device=device)
        return (
            fastsort.sort(x),
            fastsort.sort_by_key(x[:, 0], x),
            fastsort.segmented_sort(x[:, 0], offsets),
            fastsort.lexsort([x[0], x[1].int()]),
            fastsort.lexsort(x.t()),
            fastsort.unique(x, size=4),
            fastsort.unique(x, dim=0, size=4),
            fastsort.unique_consecutive(x, dim=1, size=4),
        )

    keys = make_keys("narrow", (2, 3, 20), dtype).to(device)
    expected = calls(keys[0]), vmap(calls)(keys)
    with torch.autocast(device.type, lower):
        assert_same((calls(keys[0]), vmap(calls)(keys)), expected)
