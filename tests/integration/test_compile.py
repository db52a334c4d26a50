"""torch.compile, torch.export, tracing, and meta and fake tensors."""

import io

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

import fastsort
from fastsort import dispatch
from support import assert_same, make_keys

OPS = torch.ops.fastsort


class EveryFunction(torch.nn.Module):
    def forward(self, x, offsets):
        column = x[:, 0]
        result = fastsort.sort(x.t(), axis=1, descending=True)
        return (
            result.values,
            result.indices,
            fastsort.argsort(x, 0, index_dtype=torch.int32),
            fastsort.msort(x),
            fastsort.sort_values(x),
            *fastsort.sort_by_key(column, x, x > 0),
            *fastsort.segmented_sort(column, offsets),
            fastsort.lexsort([column, x[:, 1].long()], [True, False]),
            fastsort.lexsort(torch.stack((column, x[:, 1]))),
            *fastsort.unique(x.detach(), True, True, True, 0, size=x.shape[0], fill_value=-1.5),
            *fastsort.unique_consecutive(column.long(), return_index=True, size=4),
        )


def inputs(rows, device="cpu"):
    keys = make_keys("narrow", (rows, 3), torch.float32, seed=rows)
    return keys.to(device), torch.tensor([0, 2, rows], device=device)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def test_one_graph_serves_every_length(device, served):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(EveryFunction(), backend=counter, fullgraph=True, dynamic=True)
    for rows in (9, 14, 30):
        expected = EveryFunction()(*inputs(rows, device))
        served.clear()
        assert_same(compiled(*inputs(rows, device)), expected)
        assert served
    assert counter.frame_count == 1


def test_inductor_calls_the_operators(device):
    # Nothing here needs generated C++, which would take most of a minute to build.
    def function(x):
        values, indices = fastsort.sort(x.t(), 1)
        return indices, *fastsort.unique(values, dim=1, return_counts=True, size=5)

    x = inputs(9, device)[0]
    assert_same(torch.compile(function, fullgraph=True, dynamic=True)(x), function(x))


def test_a_compiled_function_trains(device):
    def loss(x):
        values, indices = fastsort.sort(x.t() * 2, 1)
        return (values * indices).sum() + fastsort.sort_by_key(x[:, 0], x)[1][0].sum()

    x = inputs(9, device)[0].requires_grad_()
    compiler = "aot_eager" if x.is_cpu else "inductor"
    actual, expected = (
        torch.compile(loss, backend=compiler, fullgraph=True, dynamic=True)(x),
        loss(x),
    )
    assert_same(actual, expected)
    assert torch.equal(*(torch.autograd.grad(each, x)[0] for each in (actual, expected)))


def test_a_compiled_call_still_refuses_int32_indices_that_cannot_fit():
    keys = torch.ones(1).expand(2**31 + 1)
    with pytest.raises(ValueError, match="index_dtype"):
        OPS.argsort(keys, 0, False, torch.int32)


def test_fx_records_the_call():
    traced = torch.fx.symbolic_trace(lambda x: fastsort.sort(x, descending=True).indices)
    assert traced(torch.tensor([1, 3, 2])).tolist() == [1, 2, 0]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("fullgraph", [False, True])
def test_unique_of_data_dependent_length_compiles(device, fullgraph):
    def function(x):
        values, inverse, counts = fastsort.unique(x, return_inverse=True, return_counts=True)
        return values * counts, inverse, fastsort.unique_consecutive(x, dim=1)

    x = inputs(9, device)[0]
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=fullgraph):
        compiled = torch.compile(function, backend="aot_eager", fullgraph=fullgraph)
        assert_same(compiled(x), function(x))


def test_out_compiles(device):
    def function(x, values, indices):
        return fastsort.sort(x, out=(values, indices)).values + 1

    x = inputs(5, device)[0]
    out = torch.empty_like(x), torch.empty_like(x, dtype=torch.int64)
    result = torch.compile(function, backend="aot_eager", fullgraph=True)(x, *out)
    assert_same((result - 1, *out), (out[0], *x.sort(stable=True)))


def test_out_of_another_dynamic_length_is_resized():
    def function(x, y):
        return fastsort.msort(x, out=y + 1)

    compiled = torch.compile(function, backend="aot_eager", dynamic=True)
    assert compiled(torch.tensor([3, 1, 2]), torch.zeros(5, dtype=torch.int64)).tolist() == [
        1,
        2,
        3,
    ]


def test_torch_func_compiles(device):
    function = torch.func.vmap(torch.func.grad(lambda x: fastsort.sort_values(x)[0]))
    x = inputs(5, device)[0]
    assert torch.equal(torch.compile(function, backend="aot_eager", fullgraph=True)(x), function(x))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_survives_saving(device, strict):
    shapes = ({0: torch.export.Dim("rows", min=3)}, None)
    program = torch.export.export(
        EveryFunction(), inputs(9, device), dynamic_shapes=shapes, strict=strict
    )
    assert OPS.sort.default in [node.target for node in program.graph.nodes]
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    loaded = torch.export.load(file).module()
    assert_same(loaded(*inputs(20, device)), EveryFunction()(*inputs(20, device)))


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
def test_a_traced_function_sorts_new_data():
    def function(x, offsets):
        return (
            *fastsort.sort(x, index_dtype=torch.int32),
            *fastsort.sort_by_key(x[:, 0], x),
            *fastsort.segmented_sort(x[:, 0], offsets),
            fastsort.lexsort([x[:, 0], x[:, 1]], [True, False]),
            fastsort.lexsort(x.t()),
            *fastsort.unique(x, dim=0, return_counts=True),
            *fastsort.unique(x, size=x.shape[1], fill_value=0.5),
        )

    assert_same(torch.jit.trace(function, inputs(9))(*inputs(14)), function(*inputs(14)))


def test_torchscript_calls_the_operators():
    source = "def f(x):\n    return torch.ops.fastsort.sort(x, 0, True, torch.int64)\n"
    keys = torch.tensor([1, 3, 2])
    assert_same(torch.jit.CompilationUnit(source).f(keys), fastsort.sort(keys, descending=True))


class OnSelectedRows(torch.nn.Module):
    def forward(self, x, offsets):
        rows, columns = x[x[:, 0] > 0], x[:, x[0] > -1000]
        ends = offsets[offsets != 2].clamp(max=rows.shape[0])
        return (
            *EveryFunction()(rows, ends),
            fastsort.unique(rows, dim=0),
            fastsort.unique_consecutive(rows, dim=1),
            fastsort.lexsort(columns.t()),
            fastsort.sort_by_key(rows[:, 0], x[:, 1][~(x[:, 0] <= 0)])[1],
            fastsort.msort(rows, out=torch.empty_like(rows)),
        )


@pytest.mark.parametrize("how", ["compile", "export"])
def test_sizes_may_depend_on_the_data(how):
    module = OnSelectedRows()
    if how == "compile":
        traced = torch.compile(module, backend="aot_eager", fullgraph=True)
    else:
        traced = torch.export.export(module, inputs(20)).module()
    x, offsets = inputs(20)
    assert_same(traced(-x, offsets), module(-x, offsets))


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda x, part: fastsort.sort_by_key(x, part), "one row for each"),
        (lambda x, part: fastsort.lexsort([x, part]), "equal lengths"),
        (lambda x, part: fastsort.segmented_sort(x, part[1:].long()), "offsets must"),
        (lambda x, part: fastsort.unique(part[None, 1:], dim=0), "are empty"),
    ],
)
def test_sizes_that_depend_on_the_data_are_checked_when_they_are_known(call, phrase):
    keys = torch.tensor([-1.0, 2.0, -3.0])
    graph = make_fx(lambda x: call(x, x[x > 0]), tracing_mode="symbolic")(keys)
    with pytest.raises((ValueError, RuntimeError), match=phrase):
        graph(keys)


def test_lengths_that_depend_on_the_data_are_checked_in_training():
    def function(x):
        return fastsort.sort_by_key(x[x > 0], x)

    with pytest.raises(RuntimeError, match="assertion failed"):
        torch.compile(function, backend="aot_eager", fullgraph=True)(
            torch.tensor([1.0, -1.0], requires_grad=True)
        )


DIFFERENTIABLE = {
    "sort": lambda x: fastsort.sort(x).values,
    "msort": fastsort.msort,
    "sort_values": fastsort.sort_values,
    "keys": lambda x: fastsort.sort_by_key(x, x)[0],
    "values": lambda x: fastsort.sort_by_key(x.detach(), x)[1],
    "segments": lambda x: fastsort.segmented_sort(x, torch.tensor([0, 3]))[0],
}


@pytest.mark.parametrize("compiler", ["eager", "aot_eager"])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_compiled_forward_mode_keeps_the_tangent(name, compiler):
    def tangent(x, direction):
        return torch.func.jvp(lambda t: DIFFERENTIABLE[name](t) + t, (x,), (direction,))[1]

    compiled = torch.compile(tangent, backend=compiler, fullgraph=True)
    assert compiled(torch.tensor([2.0, 0, 1]), torch.tensor([1.0, 2, 3])).tolist() == [3, 5, 4]


@pytest.mark.parametrize("fullgraph", [True, False])
def test_use_backend_holds_inside_a_compiled_function(served, fullgraph):
    def function(x, offsets):
        with fastsort.use_backend("numpy"):
            outputs = EveryFunction()(x, offsets)
            if not fullgraph:
                torch._dynamo.graph_break()
            return outputs, torch.vmap(torch.func.grad(lambda row: fastsort.msort(row)[0]))(x)

    expected = function(*inputs(9))
    served.clear()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=fullgraph)
    assert_same(compiled(*inputs(9)), expected)
    assert set(served) == {"numpy"}

    served.clear()
    later = torch.compile(lambda x: fastsort.sort(x), backend="aot_eager", fullgraph=True)
    later(inputs(9)[0])
    assert (set(served), dispatch.requested_name()) == ({"torch"}, "auto")
    with fastsort.use_backend("numpy"):
        later(inputs(9)[0])
    assert served["numpy"]


def test_meta_and_fake_tensors_get_the_real_shapes_and_strides():
    def layouts(outputs):
        return [(each.shape, each.stride(), each.dtype) for each in tree_leaves(outputs)]

    expected = layouts(EveryFunction()(*inputs(9)))
    assert layouts(EveryFunction()(*inputs(9, "meta"))) == expected
    real = inputs(9)
    with FakeTensorMode() as mode:
        assert layouts(EveryFunction()(*map(mode.from_tensor, real))) == expected


OPCHECK_ARGUMENTS = {
    "sort": lambda x, offsets: (x.t(), 1, True, torch.int32),
    "argsort": lambda x, offsets: (x.t(), 0, False, torch.int64),
    "sort_values": lambda x, offsets: (x, 0, False),
    "sort_by_key": lambda x, offsets: (
        x.detach()[:, 0],
        [x, x.detach().t().contiguous().t()],
        True,
    ),
    "segmented_sort": lambda x, offsets: (x[:, 0], offsets, False),
    "lexsort": lambda x, offsets: ([x.t()], [1, 0, 1]),
    "unique": lambda x, offsets: (x.detach(), False, 1, True, True, True),
    "unique_sized": lambda x, offsets: (x.detach().t(), True, None, True, True, True, 4, 1),
}


@pytest.mark.parametrize("name", OPCHECK_ARGUMENTS)
def test_opcheck(device, name):
    x, offsets = inputs(9, device)
    arguments = OPCHECK_ARGUMENTS[name](x.requires_grad_(), offsets)
    report = torch.library.opcheck(getattr(OPS, name).default, arguments)
    assert set(report.values()) == {"SUCCESS"}
