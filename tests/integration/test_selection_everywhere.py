"""Selection under autograd, vmap, compilers, subclasses, arrays, explain and the patch."""

import io
import math

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import fastsort
from support import assert_same, make_keys, reference_kthvalue, reference_topk

CALLS = {
    "topk": lambda library, x: library.topk(x, x.shape[-1] // 2, largest=False),
    "kthvalue": lambda library, x: library.kthvalue(x, 2, 0),
    "median": lambda library, x: library.median(x),
    "median dim": lambda library, x: library.median(x, -1, True),
    "nanmedian": lambda library, x: library.nanmedian(x),
    "nanmedian dim": lambda library, x: library.nanmedian(x, 0),
    "quantile": lambda library, x: library.quantile(x, 0.5, -1),
    "nanquantile": lambda library, x: library.nanquantile(x, 0.3, interpolation="higher"),
}
EACH_CALL = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def keys_of(*shape, device="cpu"):
    return make_keys("normal", shape, torch.float64).to(device)


@EACH_CALL
def test_derivatives(device, call):
    def values(x):
        return tree_leaves(call(fastsort, x))[0]

    x = keys_of(3, 5, device=device).requires_grad_()
    assert torch.autograd.gradcheck(values, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(values, x, check_fwd_over_rev=True)


@EACH_CALL
def test_transforms_nest(call):
    def hessian(library):
        return torch.func.hessian(lambda x: (tree_leaves(call(library, x))[0] ** 3).sum())

    torch.testing.assert_close(hessian(fastsort)(keys_of(3, 4)), hessian(torch)(keys_of(3, 4)))


@pytest.mark.parametrize("name", ["median", "nanmedian"])
@pytest.mark.parametrize("keys", [[1, 2, 2, 2, math.inf], [1, math.nan, math.nan, 2]])
def test_a_flat_median_shares_its_gradient_among_ties(name, keys):
    ours, theirs = (torch.func.grad(getattr(each, name)) for each in (fastsort, torch))
    assert_same(ours(torch.tensor(keys)), theirs(torch.tensor(keys)))


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_q_has_a_gradient(name):
    def gradients(library):
        x, q = keys_of(3, 6), torch.tensor([0, 0.3, 0.31, 1], dtype=torch.float64)
        x[1, 2] = math.nan
        function = getattr(library, name)
        return torch.func.grad(lambda x, q: function(x, q, 1).nansum(), (0, 1))(x, q)

    torch.testing.assert_close(gradients(fastsort), gradients(torch), equal_nan=True)


@EACH_CALL
def test_vmap(device, call):
    x = keys_of(3, 4, 5, device=device)
    x[0, 1, :2] = math.nan
    samples = [tree_leaves(call(fastsort, each)) for each in x.unbind(1)]
    actual = tree_leaves(torch.vmap(lambda x: call(fastsort, x), 1)(x))
    assert_same(actual, [torch.stack(each) for each in zip(*samples, strict=True)])


def test_vmap_of_scalars_q_and_ids():
    x, q = keys_of(7), torch.tensor([0.2, 0.9], dtype=torch.float64)
    assert_same(torch.vmap(lambda x: fastsort.topk(x, 1).values)(x), x)
    assert_same(torch.vmap(lambda q: fastsort.quantile(x, q))(q), torch.quantile(x, q))
    grouped = torch.vmap(lambda ids: fastsort.group_by(ids, 3, index_dtype=torch.int32))
    order, offsets = grouped(torch.tensor([[2, 0, 2], [1, 1, 0]]))
    assert_same(order, torch.tensor([[1, 0, 2], [2, 0, 1]]).int())
    assert_same(offsets, torch.tensor([[0, 1, 1, 3], [0, 1, 3, 3]]).int())
    with pytest.raises(ValueError, match="ids must be"):
        grouped(torch.tensor([[3, 0, 2], [1, 1, 0]]))


class Everything(torch.nn.Module):
    def forward(self, x):
        return tree_leaves(
            (
                [call(fastsort, x) for call in CALLS.values()],
                fastsort.quantile(x, x.new_tensor([0.1, 0.8]), 1, True),
                fastsort.group_by((x[0] > 0).long(), x.shape[1]),
            )
        )


def test_one_compiled_graph_trains_at_every_length(device):
    torch.compiler.reset()
    compiled = torch.compile(Everything(), backend="aot_eager", fullgraph=True, dynamic=True)
    for length, stance in ((9, "default"), (14, "fail_on_recompile")):
        x = keys_of(3, length, device=device).requires_grad_()
        with torch.compiler.set_stance(stance):
            results = compiled(x), Everything()(x)
        assert_same(*results)
        losses = [sum(each.sum() for each in result) for result in results]
        torch.testing.assert_close(*(torch.autograd.grad(loss, x) for loss in losses))


def test_an_exported_program_takes_any_length():
    shapes = {"x": {1: torch.export.Dim("length", min=4)}}
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(Everything(), (keys_of(3, 9),), dynamic_shapes=shapes), file
    )
    assert_same(torch.export.load(file).module()(keys_of(3, 20)), Everything()(keys_of(3, 20)))


def test_meta_tensors_get_the_real_layout():
    real, meta = (Everything()(keys_of(9, 3, device=each).t()) for each in ("cpu", "meta"))
    assert [(t.shape, t.dtype, t.stride()) for t in meta] == [
        (t.shape, t.dtype, t.stride()) for t in real
    ]


class Passing(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return super().__torch_function__(function, types, args, kwargs)


@EACH_CALL
def test_our_kernels_serve_beneath_a_subclass(served, call):
    x = make_keys("narrow", (3, 90), torch.float32) // 50
    with fastsort.use_backend("numpy"):
        actual = tree_leaves(call(fastsort, x.as_subclass(Passing)))
    assert set(served) == {"numpy"}
    assert {type(each) for each in actual} == {Passing}
    assert_same(actual, tree_leaves(call(fastsort, x)))


@EACH_CALL
def test_arrays(call):
    x = keys_of(3, 5)
    actual = tree_leaves(call(fastsort, x.numpy()))
    assert {type(each) for each in actual} == {np.ndarray}
    assert_same(map(torch.from_numpy, actual), tree_leaves(call(fastsort, x)))


def test_arrays_as_ids_q_and_out():
    order, offsets = fastsort.group_by(ids=np.array([1, 0, 1]), size=2, index_dtype=np.int32)
    assert (order.tolist(), offsets.tolist(), order.dtype) == ([1, 0, 2], [0, 1, 3], np.int32)
    x, out = np.arange(5.0), np.empty(2)
    assert fastsort.quantile(x, np.array([0.5, 1]), out=out[::-1]).tolist() == [2, 4]
    assert fastsort.topk(x, 2, out=(out, np.empty(2, np.int64))).values is out
    assert out.tolist() == [4, 3]
    with pytest.raises(ValueError, match=r"shape \(1,\), not \(2,\)"):
        fastsort.topk(x, 1, out=(out, np.empty(1, np.int64)))


def test_explain(backend, served):
    x = keys_of(3, 500, device=backend.device)
    calls = [
        (fastsort.topk, x, 5),
        (fastsort.kthvalue, x, 5),
        (fastsort.median, x),
        (fastsort.nanmedian, x, 1),
        (fastsort.quantile, x, 0.5),
        (fastsort.group_by, (x[0] > 0).long(), 2),
    ]
    for call in calls:
        plan = fastsort.explain(*call)
        assert (plan.backend, plan.route.name == "trivial") == (backend.name, False)
    assert not served
    fastsort.topk(x[0, :9], 1)


@EACH_CALL
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_the_patch_reaches_selection(device, served, call, mode):
    with mode(), fastsort.use_backend("cuda" if device.type == "cuda" else "numpy"):
        x = (make_keys("narrow", (3, 90), torch.float32) // 50).to(device)
        expected = call(fastsort, x)
        ours = served.copy()
        served.clear()
        with fastsort.patch(device.type):
            assert_same(call(torch, x), expected)
        call(torch, x)
    assert served == ours


@EACH_CALL
def test_the_patch_keeps_torchs_derivatives(call):
    def gradient():
        x = keys_of(3, 9).requires_grad_()
        return torch.autograd.grad(tree_leaves(call(torch, x))[0].sum(), x)

    expected = gradient()
    with fastsort.patch("cpu"):
        assert_same(gradient(), expected)


def test_a_patched_quantile_takes_more_dtypes_and_still_traces():
    class Module(torch.nn.Module):
        def forward(self, x):
            return x.quantile(0.3, 1), *x.topk(2)

    x = keys_of(3, 9)
    expected = Module()(x)
    with fastsort.patch("cpu"):
        assert torch.arange(5).half().quantile(0.5) == 2
        program = torch.export.export(Module(), (x,)).run_decompositions()
        compiled = torch.compile(Module(), backend="aot_eager", fullgraph=True)
        assert_same((program.module()(x), compiled(x)), (expected, expected))
        assert_same(torch.vmap(lambda row: row.quantile(0.3))(x), expected[0])
    assert "fastsort" not in program.graph_module.code


def test_patched_ties_are_stable_under_auto(device):
    for length in (200, 33_000):
        x = make_keys("special", length, torch.float32).to(device)
        with fastsort.patch(device.type):
            actual = x.topk(20), x.kthvalue(99)
        assert_same(actual, (reference_topk(x, 20), reference_kthvalue(x, 99)))
