"""Tensor subclasses behave as with torch."""

from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import fastsort
from support import assert_same

KEYS = torch.tensor([3.0, 1.0, 3.0, 2.0])


class Tagged(torch.Tensor):
    pass


class Wrapper(torch.Tensor):
    """Like DTensor, it holds no memory itself, and knows torch's operators only."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        wrapper.held = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        if function.namespace != "aten":
            return NotImplemented
        args, kwargs = tree_map_only(cls, lambda each: each.held, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, function(*args, **kwargs))


class Reversing(torch.Tensor):
    """It gives torch.sort a meaning of its own."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.sort:
            kwargs = {**kwargs, "descending": True}
        return super().__torch_function__(function, types, args, kwargs)


class Duck:
    """Not a tensor, but torch's functions take it."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return function.__name__, args[1:]


MAKERS = {
    "plain": lambda: KEYS.as_subclass(Tagged),
    "parameter": lambda: torch.nn.Parameter(KEYS),
    "wrapper": lambda: Wrapper(KEYS),
    "reversing": lambda: KEYS.as_subclass(Reversing),
}


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sort", {"stable": True}),
        ("argsort", {"stable": True}),
        ("msort", {}),
        ("unique", {"return_counts": True}),
        ("unique_consecutive", {}),
        ("topk", {"k": 2, "largest": False}),
        ("kthvalue", {"k": 2}),
        ("median", {}),
        ("nanmedian", {"dim": 0}),
    ],
)
def test_results_have_torchs_types_and_values(kind, name, options):
    actual, expected = (
        tree_leaves(getattr(library, name)(MAKERS[kind](), **options))
        for library in (fastsort, torch)
    )
    assert [(type(t), t.requires_grad) for t in actual] == [
        (type(t), t.requires_grad) for t in expected
    ]
    assert_same(*([getattr(t, "held", t) for t in each] for each in (actual, expected)))


def test_a_plain_subclass_is_sorted_by_the_backend(backend):
    values = fastsort.sort_values(KEYS.to(backend.device).as_subclass(Tagged))
    assert (type(values), values.tolist()) == (Tagged, [1, 2, 3, 3])


def test_sort_by_key_takes_a_wrapper():
    keys, values = fastsort.sort_by_key(Wrapper(KEYS), Wrapper(torch.arange(4)))
    assert (keys.held.tolist(), values.held.tolist()) == ([1, 2, 3, 3], [1, 3, 0, 2])


class Passing(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return super().__torch_function__(function, types, args, kwargs)


ROWS = torch.tensor([[2.0], [torch.nan], [1.0], [2.0], [1.0]])


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("wrap", [Wrapper, lambda x: x.as_subclass(Passing)], ids=["held", "own"])
def test_our_kernels_serve_beneath_a_subclass(backend, served, wrap, mode):
    rows = ROWS.to(backend.device)
    for function in (partial(fastsort.unique, dim=0), fastsort.msort, fastsort.argsort):
        keys = rows if isinstance(function, partial) else rows[:, 0]
        expected = function(keys)
        before = served.total()
        with mode():
            actual = function(wrap(keys))
        assert served.total() > before or backend.name == "torch"
        assert type(actual) is type(wrap(keys))
        assert_same(getattr(actual, "held", actual), expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_subclass_gets_fastsorts_order_under_auto(compiled):
    def function(rows):
        return fastsort.unique(rows, dim=0)

    if compiled:
        function = torch.compile(function, backend="eager", fullgraph=True)
    found = function(ROWS.as_subclass(Passing))
    assert type(found) is Passing
    assert_same(found, torch.tensor([[1.0], [2.0], [torch.nan]]))


def test_a_tensor_like_gets_torchs_function():
    assert fastsort.argsort(Duck(), 1) == ("argsort", (1,))


def test_a_dispatch_mode_sees_one_operator():
    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    with Recorder():
        fastsort.sort(KEYS)
    assert seen == [torch.ops.fastsort.sort.default]


def test_plain_calls_skip_the_operators():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fastsort.sort(KEYS)
        fastsort.unique(KEYS)
        with torch.inference_mode():
            fastsort.argsort(KEYS.clone())
        fastsort.sort_values(torch.nn.Parameter(KEYS, requires_grad=False).as_subclass(Tagged))
    names = {event.name for event in profile.events() if event.name.startswith("fastsort::")}
    assert names == {"fastsort::sort_values"}
