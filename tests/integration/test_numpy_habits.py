"""What people who come from NumPy type."""

import numpy as np
import pytest
import torch

import fastsort
from support import assert_same, make_keys, reference_unique

FIELDS = {
    "unique_counts": ("values", "counts"),
    "unique_inverse": ("values", "inverse_indices"),
    "unique_all": ("values", "indices", "inverse_indices", "counts"),
}


def test_the_array_apis_functions_name_their_outputs(backend):
    keys = make_keys("special", (4, 30), torch.float32)
    names = ("values", "inverse_indices", "counts", "indices")
    expected = dict(zip(names, reference_unique(keys), strict=True))
    keys = keys.to(backend.device)
    assert_same(fastsort.unique_values(keys), expected["values"])
    for name, fields in FIELDS.items():
        found = getattr(fastsort, name)(keys)
        assert found._fields == fields
        assert_same(found, [expected[field] for field in fields])
        assert fastsort.explain(getattr(fastsort, name), keys).backend == backend.name


@pytest.mark.skipif(not hasattr(np, "unique_all"), reason="needs NumPy 2")
def test_unique_all_is_numpys():
    keys = np.array([[5, np.nan, 2], [5, np.nan, 0]])
    found, expected = fastsort.unique_all(keys), np.unique_all(keys)
    np.testing.assert_equal(found._asdict(), expected._asdict())
    assert found._fields == expected._fields and type(found.counts) is np.ndarray


def test_named_outputs_and_axis_compile():
    def counts(keys):
        return fastsort.unique_all(fastsort.sort(keys, axis=0).values).counts

    compiled = torch.compile(counts, fullgraph=True, backend="eager")
    assert compiled(torch.tensor([4, 1, 4])).tolist() == [1, 2]


@pytest.mark.parametrize("keys", [np.ones((2, 2)), torch.ones(2, 2)], ids=["array", "tensor"])
@pytest.mark.parametrize(
    ("name", "options", "error", "phrase"),
    [
        ("sort", {"kind": "stable"}, TypeError, "kind= is NumPy's.*every sort is stable"),
        ("argsort", {"order": "age"}, TypeError, "lexsort"),
        ("unique", {"equal_nan": True}, TypeError, "each NaN is distinct"),
        ("quantile", {"q": 0.5, "method": "lower"}, TypeError, "interpolation="),
        ("quantile", {"q": 0.5, "weights": [1, 2]}, TypeError, "unweighted"),
        ("median", {"overwrite_input": True}, TypeError, "never written"),
        ("sort", {"axis": None}, TypeError, r"^axis must be an int.*reshape\(-1\)"),
        ("sort", {"axis": 2}, IndexError, "expected axis to be"),
        ("sort", {"dim": 2}, IndexError, "expected dim to be"),
        ("median", {"axis": (0, 1)}, TypeError, "^axis must be an int"),
        ("median", {"axis": 0, "keepdims": 1}, TypeError, "^keepdims must be a bool"),
        ("lexsort", {"axis": 0}, TypeError, "keyword argument 'axis'"),
    ],
)
def test_errors_speak_of_what_was_typed(keys, name, options, error, phrase):
    function = getattr(fastsort, name)
    with pytest.raises(error, match=phrase):
        function(keys, **options)
    with pytest.raises(error, match=phrase):
        fastsort.explain(function, keys, **options)


def same(found, expected):
    return found.dtype == expected.dtype and found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[D]", "m8[s]", ">M8[us]"])
def test_times_sort_with_nat_last(dtype):
    nat, latest = -(2**63), 2**63 - 1
    times = np.array([nat, latest, 0, nat + 1, nat, -5, 0]).view(dtype.strip(">"))
    order = times.argsort(kind="stable")
    keys = times.astype(dtype)
    assert same(fastsort.sort(keys).values, times[order])
    assert same(fastsort.argsort(keys), order)
    assert same(fastsort.sort_values(keys[::-1]), times[order])
    assert same(fastsort.lexsort([np.zeros(7), keys]), order)
    assert same(fastsort.lexsort([keys, np.zeros(7)]), order)
    assert same(fastsort.topk(keys, 3).values, times[[0, 4, 1]])
    assert same(fastsort.kthvalue(keys, 2).values, times[5])
    assert same(fastsort.segmented_sort(keys, np.array([0, 7])).values, times[order])
    assert same(fastsort.sort_by_key(keys, np.arange(7))[0], times[order])
    assert same(fastsort.unique_counts(keys).values, times[[3, 5, 2, 1, 0]])
    assert same(fastsort.unique(keys, size=6)[0][-1], times[2])
    assert same(fastsort.unique(keys, size=6, fill_value=times[0])[0][-1], times[0])
    assert same(keys, times.astype(dtype))


def test_what_times_cannot_do_is_refused():
    times = np.array([2, 1], "M8[D]")
    with pytest.raises(TypeError, match="nanmedian needs numbers"):
        fastsort.nanmedian(times)
    for keys, out in ((times, np.arange(2)), (np.arange(2), times)):
        with pytest.raises(TypeError, match="out does not go with datetime64"):
            fastsort.msort(keys, out=out)


@pytest.mark.parametrize("dtype", ["M8[D]", "m8[s]", "U3", "S3", "O", "g", "i1,f8"])
def test_values_may_have_any_dtype(dtype):
    keys, value = np.array([7, 2, 5]), np.arange(6).reshape(3, 2).astype(dtype)
    _, moved, negated = fastsort.sort_by_key(keys, value, -keys)
    assert (moved.dtype, moved.tolist()) == (value.dtype, value[[1, 2, 0]].tolist())
    assert negated.tolist() == [-2, -5, -7]
    with pytest.raises(ValueError, match="one row for each"):
        fastsort.sort_by_key(keys, value[:2])
