"""The `out=` argument follows torch's rules."""

import itertools
import sys

import pytest
import torch

import fastsort
from support import assert_same, make_keys, reference_sort


def indices_like(keys):
    return torch.empty_like(keys, dtype=torch.int64)


def test_outputs_are_filled_and_returned(backend):
    keys = make_keys("special", (5, 9), torch.float32).to(backend.device)
    values, indices = reference_sort(keys, 0)
    out = torch.empty_like(keys), indices_like(keys).int()
    result = fastsort.sort(keys, 0, out=out, index_dtype=torch.int32)
    assert type(result) is torch.return_types.sort_out
    assert result.values is out[0] and result.indices is out[1]
    assert_same(out, (values, indices.int()))
    for function, expected in (
        (fastsort.msort, values),
        (fastsort.argsort, reference_sort(keys)[1]),
    ):
        out = torch.empty_like(expected, device=backend.device)
        assert function(keys, out=out) is out
        assert_same(out, expected)


def test_strided_outputs_leave_their_gaps_untouched(backend):
    for shape, dim in backend.sample([((50,), 0), ((40_000,), 0), ((6, 50), 1), ((300, 3), 0)]):
        keys = make_keys("uniform", shape, torch.int64).to(backend.device)
        buffer = torch.full((*shape, 3), -7, device=backend.device)
        fastsort.sort(keys, dim, out=(buffer[..., 0], buffer[..., 2]))
        values, indices = reference_sort(keys, dim)
        assert_same(buffer, torch.stack((values, torch.full(shape, -7), indices), -1))


def test_each_output_may_have_strides_of_its_own(backend):
    keys = make_keys("few", (7, 12), torch.int64).to(backend.device)
    for dim, transposed in backend.sample(itertools.product((0, 1), (0, 1))):
        out = [torch.empty_like(keys), torch.empty_like(keys)]
        out[transposed] = keys.new_empty(12, 7).t()
        assert_same(fastsort.sort(keys, dim, out=out), reference_sort(keys, dim))


def test_either_output_may_be_the_input(backend):
    for kind, length, which in backend.sample(
        itertools.product(("narrow", "uniform"), (20, 3000), (0, 1))
    ):
        keys = make_keys(kind, length, torch.int64).to(backend.device)
        expected = reference_sort(keys)
        out = [torch.empty_like(keys), torch.empty_like(keys)]
        out[which] = keys
        assert_same(fastsort.sort(keys, out=out), expected)


def test_an_output_may_interleave_with_the_input(backend):
    buffer = make_keys("uniform", 80, torch.int32).to(backend.device)
    keys = buffer[::2].clone()
    fastsort.msort(buffer[::2], out=buffer[1::2])
    assert_same((buffer[::2], buffer[1::2]), (keys, reference_sort(keys)[0]))


def test_empty_outputs_are_resized_quietly_to_the_inputs_strides(backend):
    keys = make_keys("few", (3, 4), torch.float32).to(backend.device).t()
    out = keys.new_empty(0), keys.new_empty(0, dtype=torch.int64)
    assert_same(fastsort.sort(keys, out=out), reference_sort(keys))
    assert out[0].stride() == out[1].stride() == keys.stride()


def test_other_outputs_are_resized_with_a_warning(device):
    keys = torch.tensor([3.0, 1.0, 2.0], device=device)
    out = keys.new_empty(5)
    with pytest.warns(UserWarning, match="resized") as caught:
        fastsort.msort(keys, out=out)
    assert out.tolist() == [1, 2, 3]
    assert caught[0].filename == __file__


def test_an_output_that_would_grow_over_the_input_is_refused(device):
    buffer = torch.tensor([9.0, 3.0, 1.0, 2.0], device=device)
    with pytest.raises(RuntimeError, match="single memory location"):
        fastsort.msort(buffer[1:], out=buffer[:0])
    assert buffer.tolist() == [9, 3, 1, 2]


def test_a_lazily_negated_output_reads_back_sorted(device):
    keys = torch.tensor([3.0, -1.0, 2.0], device=device)
    out = torch.zeros(3, dtype=torch.complex64, device=device).conj().imag
    assert fastsort.msort(keys, out=out).tolist() == [-1, 2, 3]


def test_autograd_sees_that_an_output_was_written(backend):
    weight = torch.ones(3, device=backend.device, requires_grad=True)
    saved = torch.tensor([3.0, 1.0, 2.0], device=backend.device)
    loss = (weight * saved).sum()
    fastsort.msort(saved.clone(), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_requires_grad_is_allowed_under_no_grad(backend):
    keys = torch.tensor([3.0, 1.0, 2.0], device=backend.device, requires_grad=True)
    with torch.no_grad():
        assert fastsort.msort(keys, out=keys).tolist() == [1, 2, 3]


def inference_tensor(length):
    with torch.inference_mode():
        return torch.empty(length)


BAD_OUTPUTS = {
    "partial overlap": lambda x, i: (x[1:], (x[:-1], i[1:])),
    "repeated element": lambda x, i: (x, (torch.empty(1).expand(4), i)),
    "value dtype": lambda x, i: (x, (x.double(), i)),
    "index dtype": lambda x, i: (x, (x.clone(), i.int())),
    "device": lambda x, i: (x, (x.to("meta"), i)),
    "input requires grad": lambda x, i: (x.clone().requires_grad_(), (x.clone(), i)),
    "output requires grad": lambda x, i: (x, (x.clone().requires_grad_(), i)),
    "inference tensor": lambda x, i: (x, (inference_tensor(4), i)),
    "one tensor": lambda x, i: (x, x.clone()),
    "three tensors": lambda x, i: (x, (x.clone(), i, i)),
    "not a tensor": lambda x, i: (x, (x.clone(), [0])),
}


@pytest.mark.parametrize("fault", BAD_OUTPUTS)
def test_bad_outputs_raise_as_in_torch_and_lose_nothing(fault):
    def attempt(sort):
        x, i = torch.tensor([4.0, 2.0, 3.0, 1.0]), torch.full((4,), -1)
        keys, out = BAD_OUTPUTS[fault](x, i)
        with pytest.raises((RuntimeError, TypeError)) as caught:
            sort(keys, out=out)
        return caught, x.tolist() + i.tolist()

    caught, memory = attempt(fastsort.sort)
    assert caught.type is attempt(torch.sort)[0].type
    assert "out" in str(caught.value)
    assert memory == [4, 2, 3, 1, -1, -1, -1, -1]


OVERLAPS = {
    "the same": lambda b: (b[:4], b[:4]),
    "shifted": lambda b: (b[0:8:2], b[2:10:2]),
    "other steps": lambda b: (b[0:12:3], b[1:9:2]),
    "subclass": lambda b: (torch.nn.Parameter(b[0:8:2], False), b[2:10:2]),
    "windows": lambda b: (b[:3].unfold(0, 2, 1), b[8:].view(2, 2)),
}


@pytest.mark.parametrize("kind", OVERLAPS)
def test_outputs_that_overlap_are_refused_unwritten(device, kind):
    buffer = torch.full((12,), -7, device=device)
    out = OVERLAPS[kind](buffer)
    keys = torch.tensor([3, 1, 2, 0], device=device).view(out[0].shape)
    for sort in (fastsort.sort, torch.sort):
        with fastsort.patch(device.type), pytest.raises(RuntimeError, match=r"out .*memory"):
            sort(keys, out=out)
    assert buffer.tolist() == [-7] * 12


def test_reversed_arrays_that_overlap_are_refused():
    buffer = torch.arange(4).numpy()
    with pytest.raises(RuntimeError, match="share memory"):
        fastsort.sort(buffer + 1, out=(buffer[::-1], buffer))


@pytest.mark.parametrize("patched", [False, True])
@pytest.mark.parametrize("which", [0, 1])
def test_an_interrupt_at_any_moment_loses_no_key(monkeypatch, served, which, patched):
    monkeypatch.setattr("fastsort.backends.cpu.plan.PIECE_KEYS", 32)
    keys = make_keys("uniform", (2, 30), torch.int64)
    expected = reference_sort(keys)[0]
    with fastsort.use_backend("numpy"), fastsort.patch(["cpu"] * patched):
        for moment in itertools.count():
            out = [torch.zeros_like(keys), torch.zeros_like(keys)]
            out[which] = given = keys.clone()
            calls = itertools.count()

            def interrupt(frame, event, argument, calls=calls, moment=moment):
                if "backends" in frame.f_code.co_filename and next(calls) == moment:
                    raise KeyboardInterrupt

            sys.setprofile(interrupt)
            try:
                (torch if patched else fastsort).sort(given, out=out)
                break
            except KeyboardInterrupt:
                assert torch.equal(given, keys)
            finally:
                sys.setprofile(None)
    assert moment > 50 and served["numpy"]
    assert_same(out[0], expected)


def test_empty_tensors_never_overlap():
    out = torch.empty(0, dtype=torch.int64)
    assert fastsort.sort(out[:0], out=(out, out.clone())).values.shape == (0,)
