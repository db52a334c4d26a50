"""use_backend, FASTSORT_BACKEND, the choices of `auto`, and explain."""

import asyncio
import contextvars
import threading
import warnings

import pytest
import torch

import fastsort
from fastsort import dispatch
from fastsort.backends.torch import TorchBackend
from kernels.rig import emulated
from support import make_keys, run_python

pytestmark = pytest.mark.usefixtures("usual_cpu")

KEYS = make_keys("normal", 100_000, torch.float32)
GPU = torch.device("cuda", 0)

CALLS = {
    "sort": lambda x: ((x.view(4, 5), 0), {"descending": True}),
    "argsort": lambda x: ((x,), {"index_dtype": torch.int32}),
    "msort": lambda x: ((x,), {}),
    "sort_values": lambda x: ((x.view(4, 5),), {"axis": 1}),
    "sort_by_key": lambda x: ((x, x), {}),
    "segmented_sort": lambda x: ((x, torch.tensor([0, 7, 20], device=x.device)), {}),
    "lexsort": lambda x: ((x.view(2, 10),), {}),
    "unique": lambda x: ((x.view(10, 2),), {"dim": 0, "return_counts": True}),
    "unique_consecutive": lambda x: ((x.view(4, 5).t(),), {"size": 3}),
}


def backend_in_force():
    return fastsort.explain(fastsort.sort, KEYS).backend


def test_use_backend_nests_and_restores_after_an_error():
    with fastsort.use_backend("torch"):
        with pytest.raises(KeyError), fastsort.use_backend("numpy"):
            assert backend_in_force() == "numpy"
            raise KeyError
        assert backend_in_force() == "torch"


def test_use_backend_is_local_to_the_thread():
    seen = []
    with fastsort.use_backend("torch"):
        thread = threading.Thread(target=lambda: seen.append(backend_in_force()))
        thread.start()
        thread.join()
    assert seen == [backend_in_force()] == ["numpy"]


def test_use_backend_is_local_to_an_asyncio_task():
    async def task(name, pauses):
        with fastsort.use_backend(name):
            for _ in range(pauses):
                await asyncio.sleep(0)
            return dispatch.requested_name()

    async def overlap():
        return await asyncio.gather(task("torch", 1), task("numpy", 2)), dispatch.requested_name()

    assert asyncio.run(overlap()) == (["torch", "numpy"], "auto")
    assert dispatch.requested_name() == "auto"


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="auto, cuda, triton"), fastsort.use_backend("cub"):
        pass


def test_the_environment_sets_the_default_and_import_changes_nothing():
    script = """
import sys, torch
kernels = torch._C._dispatch_dump("aten::sort.stable")
before = set(sys.modules)
import fastsort
assert torch._C._dispatch_dump("aten::sort.stable") == kernels
added = set(sys.modules) - before
heavy = ("triton", "cupy", "torch._dynamo", "fastsort.backends.cuda", "fastsort.distributed")
assert not [name for name in added if name.startswith(heavy)], added
print(fastsort.explain(fastsort.sort, torch.ones(10**5)).backend, fastsort.distributed.__name__)
"""
    assert run_python("-c", script, FASTSORT_BACKEND="torch") == "torch fastsort.distributed\n"


def test_a_bad_default_names_the_variable(monkeypatch):
    monkeypatch.setattr(dispatch, "_choice", contextvars.ContextVar("choice", default="cub"))
    with pytest.raises(ValueError, match="FASTSORT_BACKEND"):
        fastsort.sort(KEYS)


@pytest.mark.parametrize("name", CALLS)
def test_a_named_backend_that_cannot_serve_a_call_raises(name):
    args, kwargs = CALLS[name](KEYS[:20])
    with fastsort.use_backend("cuda"), pytest.raises(RuntimeError, match="cannot run on cpu"):
        getattr(fastsort, name)(*args, **kwargs)


def test_a_named_backend_refuses_even_an_empty_call():
    with fastsort.use_backend("cuda"), pytest.raises(RuntimeError, match="cannot run on cpu"):
        fastsort.sort(KEYS[:0])


@pytest.mark.parametrize(("length", "expected"), [(5, "torch"), (100_000, "numpy")])
@pytest.mark.parametrize("name", ["sort", "argsort", "sort_values", "msort"])
def test_auto_runs_what_explain_says(served, name, length, expected):
    function = getattr(fastsort, name)
    assert fastsort.explain(function, KEYS[:length]).backend == expected
    with torch.autograd.profiler.profile() as profile:
        function(KEYS[:length])
    assert ("aten::sort" in {event.name for event in profile.function_events}) == (
        expected == "torch"
    )
    assert ("numpy" in served) == (expected == "numpy")


@pytest.mark.parametrize("name", CALLS)
def test_explain_names_the_backend_and_runs_nothing(backend, served, name):
    function = getattr(fastsort, name)
    args, kwargs = CALLS[name](KEYS[:20].to(backend.device))
    plan = fastsort.explain(function, *args, **kwargs)
    assert plan.backend == backend.name
    assert not served
    for fact in (name, "asked for by name", plan.route.name, plan.route.why, "workspace"):
        assert fact in str(plan)
    assert all(kernel in str(plan) for kernel in plan.route.kernels)
    function(*args, **kwargs)


def test_explain_leaves_out_alone():
    out = torch.empty(0)
    assert fastsort.explain(fastsort.msort, KEYS, out=out).backend == "numpy"
    assert out.shape == (0,)


def test_explain_knows_calls_that_need_no_work():
    assert fastsort.explain(fastsort.sort, torch.ones(9, 1)).route.name == "trivial"
    assert fastsort.explain(fastsort.unique, torch.ones(0)).route.workspace_bytes == 0


def test_explain_refuses_other_functions():
    with pytest.raises(TypeError, match="one of fastsort's"):
        fastsort.explain(torch.sort, KEYS)


class Stub(TorchBackend):
    def __init__(self, name, cause):
        self.name, self.cause = name, cause

    def refusal(self, device):
        return self.cause


@pytest.fixture
def machine(monkeypatch):
    """Call it with the cuda and triton backends' reasons for refusing a GPU."""

    def forget():
        dispatch.refusal.cache_clear()
        dispatch._preferred.cache_clear()

    def install(**causes):
        monkeypatch.setattr(dispatch, "load", lambda name: Stub(name, causes[name]))
        forget()

    yield install
    forget()


@pytest.mark.parametrize(("triton", "expected"), [(None, "triton"), ("install triton", "torch")])
def test_auto_falls_back_on_a_gpu_with_one_warning(machine, triton, expected):
    machine(cuda="update the driver", triton=triton)
    with pytest.warns(RuntimeWarning, match=f"{expected} backend.*update the driver") as caught:
        backends = [dispatch._preferred(GPU) for _ in range(3)]
    assert len(caught) == 1
    assert backends[0].name == expected
    assert "update the driver" in dispatch.reason_for(backends[0], GPU)


def test_auto_is_silent_where_nothing_is_amiss(machine):
    machine(cuda=None, triton=None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert dispatch._preferred(GPU).name == "cuda"
        assert dispatch._preferred(torch.device("mps")).name == "torch"


@pytest.mark.parametrize("name", CALLS)
def test_explain_lists_the_launches_that_the_call_makes(name):
    function = getattr(fastsort, name)
    args, kwargs = CALLS[name](KEYS[:20].mul(9).int())
    with emulated("_emulator_checked") as rig:
        listed = fastsort.explain(function, *args, **kwargs).route.kernels
        made = rig.launches(function, *args, **kwargs)
    assert listed
    assert [line.partition(":")[0] for line in listed] == [each["name"] for each in made]


class Hooked(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *args, **kwargs):
        return super().__torch_function__(*args, **kwargs)


@pytest.mark.parametrize("function", [fastsort.sort, fastsort.msort, fastsort.unique])
def test_explain_runs_nothing_for_any_kind_of_input(served, function):
    kinds = (KEYS.numpy(), torch.nn.Parameter(KEYS), KEYS.as_subclass(Hooked), KEYS._neg_view())
    found = [fastsort.explain(function, keys).backend for keys in kinds]
    torch.vmap(lambda keys: found.append(fastsort.explain(function, keys).backend) or keys)(
        KEYS[None]
    )
    assert found == ["numpy"] * 5
    assert not served
    function(KEYS)
    assert served["numpy"]


def test_explain_raises_as_the_call_would():
    with pytest.raises(IndexError, match="out of range"):
        fastsort.explain(fastsort.sort, KEYS, 1)
    assert fastsort.sort(KEYS[:1]).indices.tolist() == [0]
