"""The examples in the manual run as they stand, assert their own results, and type-check."""

import re
from pathlib import Path

import pytest

import fastsort

ROOT = Path(__file__).parents[2]


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.M))


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/api.md", "docs/from-torch.md", "docs/from-numpy.md"],
    ids="{}-cpu-or-cuda".format,
)
def test_examples(page, served):
    try:
        exec(compile(examples(ROOT / page), page, "exec"), {})
    finally:
        fastsort.unpatch()
    assert served


GIVEN = "import torch, fastsort\nkeys = torch.ones(3)\n"
"""What a page's fragments may assume."""
TYPES = """
from typing import Any
import numpy as np, torch
from torch import Tensor
from typing_extensions import assert_type
import fastsort as fs

Array = np.ndarray[Any, np.dtype[Any]]
x, a = torch.ones(3), np.zeros(3)
assert_type(fs.sort(x, axis=0), torch.return_types.sort)
assert_type(fs.kthvalue(x, 1, keepdims=True).indices, Tensor)
assert_type(fs.unique(x), Tensor)
assert_type(fs.unique(x, return_counts=True), tuple[Tensor, ...])
assert_type(fs.unique_consecutive(x, size=3), tuple[Tensor, ...])
assert_type(fs.unique_all(x).inverse_indices, Tensor)
assert_type(fs.median(x), Tensor)
assert_type(fs.nanmedian(x, axis=0).indices, Tensor)
assert_type(fs.quantile(x, 0.5, axis=None), Tensor)
assert_type(fs.group_by(x, 2), tuple[Tensor, Tensor])
assert_type(fs.argsort(a), Array)
assert_type(fs.sort(a, axis=0).values, Array)
assert_type(fs.topk(a, 2, index_dtype=np.int32).indices, Array)
assert_type(fs.lexsort([a, a]), Array)
assert_type(fs.sort_by_key(a, a)[1], Array)
assert_type(fs.unique(a, axis=0), Array)
assert_type(fs.unique_counts(a).counts, Array)
assert_type(fs.median(a, 0).values, Array)
assert_type(fs.nanquantile(a, 0.5), Array)
assert_type(fs.group_by(a, 2)[0], Array)
fs.sort(x, dimension=0)  # type: ignore
fs.topk(x, "2")  # type: ignore
fs.unique([1, 2])  # type: ignore
"""


def test_examples_and_documented_calls_type_check(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    (tmp_path / "calls.py").write_text(TYPES)
    # testing.md shows the test suite's own harness, which has no types.
    for page in {ROOT / "README.md", *ROOT.glob("docs/*.md")} - {ROOT / "docs/testing.md"}:
        (tmp_path / f"{page.stem.replace('-', '_')}_page.py").write_text(GIVEN + examples(page))
    monkeypatch.chdir(ROOT)  # For the project's settings, and the cache of `make lint`.
    monkeypatch.setenv("MYPYPATH", "src")
    lenient = ["--allow-untyped-defs", "--allow-untyped-calls", "--follow-imports=silent"]
    output, errors, status = mypy.run([*lenient, str(tmp_path)])
    assert status == 0, output + errors
