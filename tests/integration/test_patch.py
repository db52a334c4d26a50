"""patch() routes torch's own sort and unique through fastsort."""

import threading
import warnings

import pytest
import torch
from torch import sort as imported_early

import fastsort
from support import (
    DTYPES,
    assert_same,
    flag_combinations,
    make_keys,
    name_of,
    reference_sort,
    reference_unique,
    run_python,
)


@pytest.fixture
def patched(device):
    """The patch, with fastsort's own backend for the device, so that small calls reach it too."""
    name = "cuda" if device.type == "cuda" else "numpy"
    with fastsort.use_backend(name), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield lambda: fastsort.patch(devices=(device.type,))
    fastsort.unpatch()


def sort_out(x):
    return torch.sort(x, dim=0, stable=True, out=(x.new_empty(0), x.new_empty(0).long()))


CALLERS = {
    "function": lambda x: torch.sort(x, stable=True, dim=0, descending=True),
    "unstable": lambda x: torch.sort(x).values,
    "method": lambda x: x.sort(stable=True),
    "early import": lambda x: imported_early(x, stable=True),
    "out": sort_out,
    "argsort": lambda x: x.argsort(stable=True),
    "msort": torch.msort,
    "msort out": lambda x: torch.msort(x, out=torch.empty_like(x)),
    "quantile": lambda x: torch.quantile(x, x.new_tensor([0.3, 0.5]), dim=1),
    "unique": lambda x: x.unique(return_inverse=True, return_counts=True),
    "_unique": lambda x: torch._unique(x, return_inverse=True),
    "unique dim": lambda x: torch.unique(x.sign(), dim=-1, return_counts=True),
    "consecutive": lambda x: torch.unique_consecutive(x.sign(), True, True),
    "consecutive dim": lambda x: torch.unique_consecutive(x.sign(), True, dim=1),
    "consecutive dim operator": lambda x: torch.ops.aten.unique_dim_consecutive(x, 1, True, True),
    "vmap": lambda x: torch.vmap(torch.msort)(x),
    "backward": lambda x: torch.func.grad(lambda x: x.sort(stable=True)[0][:, :9].sum())(x),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_every_caller_is_reached_and_gets_the_same_answer(device, patched, served, caller):
    keys = make_keys("narrow", (3, 200), torch.float32).to(device)
    expected = CALLERS[caller](keys)
    assert not served
    with patched():
        assert_same(CALLERS[caller](keys), expected)
    assert served


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_the_contracts_order_holds_under_auto(device, dtype):
    for length in (200, 33_000):
        keys = make_keys("special", length, dtype).to(device)
        with fastsort.patch(device.type):
            actual = torch.sort(keys), torch.unique(keys, return_counts=True)
        assert_same(actual, (reference_sort(keys), fastsort.unique(keys, return_counts=True)))


@pytest.mark.parametrize("dtype", [torch.int32, torch.bool, torch.float32], ids=name_of)
def test_what_torch_finds_as_well_goes_to_its_own_kernel(served, dtype):
    keys = make_keys("narrow", (6, 40), dtype)
    calls = [
        lambda: torch.unique(keys, sorted=False, return_inverse=True, return_counts=True),
        lambda: torch.unique_consecutive(keys, True, True),
        lambda: torch.unique_consecutive(keys, dim=1),
    ]
    expected = [call() for call in calls]
    assert_same(expected[0], fastsort.unique(keys, True, True, True))
    served.clear()
    with fastsort.patch("cpu"):
        assert_same([call() for call in calls], expected)
    assert not served


@pytest.mark.parametrize("special", [-0.0, torch.nan, -torch.nan])
@pytest.mark.parametrize("dim", [None, 0])
def test_torchs_unstable_unique_never_gets_zeros_of_both_signs_or_nans(special, dim):
    keys = make_keys("narrow", (40, 3), torch.float32).sign().abs()
    keys[::3, :2] = special
    expected = reference_unique(keys, dim)[:3]
    assert_same(fastsort.unique(keys, True, True, True, dim), expected)
    with fastsort.patch("cpu"):
        assert_same(torch.unique(keys, True, True, True, dim), expected)


def test_every_backend_can_serve_the_patch_without_recursion(backend):
    keys = make_keys("special", 50, torch.uint32).to(backend.device)
    expected = reference_sort(keys), fastsort.unique(keys.view(-1, 2), dim=0)
    with fastsort.patch(backend.device.type):
        assert_same((torch.sort(keys), torch.unique(keys.view(-1, 2), dim=0)), expected)
        assert_same(fastsort.sort(keys), expected[0])


def test_unasked_outputs_have_torchs_shapes(device, patched):
    keys = torch.tensor([[2, 1], [2, 1], [0, 1]], device=device)
    for flags in flag_combinations(2):
        expected = torch._unique2(keys, True, *flags)
        with patched():
            assert_same(torch._unique2(keys, True, *flags), expected)


def test_other_threads_and_torchscript_are_reached(device, served):
    keys = make_keys("normal", 100_000, torch.float32).to(device)
    script = torch.jit.CompilationUnit("def f(x):\n    return torch.sort(x)[0]\n")
    results = []
    with fastsort.patch([device.type]):
        thread = threading.Thread(target=lambda: results.append(script.f(keys)))
        thread.start()
        thread.join()
    assert served and "torch" not in served
    assert_same(results, reference_sort(keys)[:1])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_compiled_function_reaches_the_patch_at_a_graph_break(device, patched, served):
    def function(x):
        return torch.unique(x + 1) * 2

    keys = make_keys("narrow", 50, torch.int32).to(device)
    expected = function(keys)
    with patched():
        assert_same(torch.compile(function, backend="eager")(keys), expected)
    assert served


def test_what_torch_serves_faster_goes_to_torch(served):
    with fastsort.patch("cpu"):
        assert torch.tensor([3.0, 1.0, 2.0]).argsort().tolist() == [1, 2, 0]
    assert not served


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.sort(x.cfloat()),
        lambda x: torch.sort(x, 2),
        lambda x: torch.sort(x, out=(x.double(), x.long())),
        lambda x: torch.sort(x, out=(x.clone(), x.int())),
        lambda x: torch.unique(x, dim=-3),
        lambda x: torch.unique(x[:0], dim=1),
    ],
)
def test_errors_are_torchs_own(device, patched, call):
    keys = torch.ones(2, 3, device=device)
    with pytest.raises((RuntimeError, IndexError, ValueError)) as expected:
        call(keys)
    with patched(), pytest.raises(expected.type) as actual:
        call(keys)
    assert str(actual.value) == str(expected.value)


def test_patch_and_unpatch_are_idempotent_and_nest(device, patched, served):
    def is_patched():
        served.clear()
        torch.sort(torch.ones(9, device=device))
        return bool(served)

    patched()
    patched()
    with patched():
        assert is_patched()
    assert is_patched()
    fastsort.unpatch()
    assert not is_patched()
    fastsort.unpatch()
    with pytest.raises(KeyError), patched():
        assert is_patched()
        raise KeyError
    assert not is_patched()

    first, second = patched(), patched()
    first.__exit__()
    first.__exit__()
    assert is_patched()
    fastsort.unpatch()
    with patched():
        second.__exit__()
        assert is_patched()
    assert not is_patched()


THREADS = """
from concurrent.futures import ThreadPoolExecutor
import torch, fastsort

only_patched = torch.zeros(40_000, dtype=torch.uint32)  # Unpatched, torch cannot sort these.
keys = torch.randn(5_000)
expected = keys.sort().values

def in_blocks(_):
    with fastsort.patch("cpu"):
        return torch.sort(only_patched).indices[-1] == 39_999

def at_any_moment(number):
    if number % 2:
        fastsort.patch("cpu") if number % 4 == 1 else fastsort.unpatch()
    return torch.equal(torch.sort(keys).values, expected)

with ThreadPoolExecutor(4) as pool:
    print(all(pool.map(in_blocks, range(200))), all(pool.map(at_any_moment, range(1000))))
"""


def test_threads_patch_and_unpatch_while_others_sort():
    assert run_python("-c", THREADS) == "True True\n"


def test_the_default_leaves_the_cpu_alone(served):
    with fastsort.patch():
        torch.sort(make_keys("normal", 100_000, torch.float32))
    assert not served


def test_an_unknown_device_is_refused_before_anything_changes(served):
    with pytest.raises(ValueError, match="devices"):
        fastsort.patch(("cpu", "mps"))
    torch.sort(make_keys("normal", 100_000, torch.float32))
    assert not served
