"""`python -m fastsort` runs a program as `python` does, but under the patch."""

import os
import py_compile
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fastsort
from fastsort.report import Report
from support import run_python

PROGRAM = """
import atexit, pickle, sys, threading

class Model: pass

def save(when):
    print(when, type(pickle.loads(pickle.dumps(Model()))) is Model, sys.argv)

def late():
    threading.main_thread().join()
    save("late")

atexit.register(save, "at exit")
threading.Thread(target=late).start()
print(__name__, __file__, __package__, __cached__, type(__loader__), __spec__ and __spec__.name)
print(sorted(globals()), sys.path, "torch" in sys.modules, __builtins__)
sys.exit(7) if "status" in sys.argv else 1 / 0
"""


def outcome(folder, *words):
    # The copy under test, from any folder.
    env = os.environ | {"PYTHONPATH": str(Path(fastsort.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, *words], cwd=folder, env=env, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "app/__main__.py -- -h --cpu",
        "./link.py status",
        "app",
        "-m app status",
        "-m app",
        "app.pyc",
    ],
)
def test_a_program_cannot_tell_the_difference(tmp_path, command):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(PROGRAM)
    (tmp_path / "link.py").symlink_to("app/__main__.py")
    py_compile.compile(tmp_path / "app/__main__.py", tmp_path / "app.pyc")
    expected = outcome(tmp_path, *command.split())
    assert "late True" in expected[1] and "at exit True" in expected[1]
    assert outcome(tmp_path, "-m", "fastsort", *command.split()) == expected


PATCHED = """
import importlib.util, os
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
assert importlib.util.find_spec("torch")
import {first}, torch
keys = torch.zeros(40_000, dtype=torch.uint32)  # Unpatched, torch cannot sort these.
print(torch.sort(keys).indices[-1].item(), torch.get_num_threads())
"""


@pytest.mark.parametrize("first", ["torch.nn", "fastsort"])
def test_torch_is_patched_once_the_program_imports_it(tmp_path, first):
    script = tmp_path / "script.py"
    script.write_text(PATCHED.format(first=first))
    assert run_python("-m", "fastsort", "--cpu", script, OMP_NUM_THREADS="2") == "39999 1\n"


@pytest.mark.parametrize("words", [["missing.py"], []])
def test_a_missing_program_is_a_usage_error(tmp_path, words):
    status, _, errors = outcome(tmp_path, "-m", "fastsort", *words)
    assert (status, errors.startswith("usage: python -m fastsort")) == (2, True)


REPORTED = """
import os, sys, torch
keys = torch.randn(5000)
for _ in range(3):
    keys.argsort()
keys.topk(2), keys.kthvalue(2), keys.median(), keys.nanmedian(0), keys.quantile(0.5)
keys.nanquantile(0.5), keys.unique(), keys.view(-1, 2).unique_consecutive(dim=0), keys[:1].sort()
keys[:9].clone().requires_grad_().quantile(0.5)
if not os.fork():
    sys.exit()
os.wait()
keys.to(torch.complex64).sort()
"""


def test_the_report_lists_each_call_and_its_fate(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSORT_BACKEND", "numpy")
    (tmp_path / "script.py").write_text(REPORTED)
    status, output, errors = outcome(tmp_path, "-m", "fastsort", "--report", "--cpu", "script.py")
    assert (status, output) == (1, "")
    _, table = errors.split("fastsort served 12 of 15 calls\n")
    rows = [re.split("  +", line) for line in table.splitlines()[1:]]
    assert rows[0][:6] == ["3", "sort", "5,000", "float32", "cpu", "served"]
    assert {row[1] for row in rows if row[6].startswith("numpy backend")} == {
        *("sort", "topk", "kthvalue", "median", "nanmedian", "quantile", "nanquantile"),
        *("unique", "unique_consecutive"),
    }
    assert [row[6].split()[-1] for row in rows if row[5] == "handed back"] == [
        "keys",
        "sort",
        "dtype",
    ]


@pytest.mark.parametrize("flags", [[], ["--report"]])
def test_without_a_gpu_it_says_that_nothing_was_patched(tmp_path, monkeypatch, flags):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "script.py").write_text("import torch; torch.ones(3).sort()")
    status, _, errors = outcome(tmp_path, "-m", "fastsort", *flags, "script.py")
    assert (status, errors.endswith("nothing was patched, as there is no GPU: try --cpu\n")) == (
        0,
        True,
    )
    assert ("handed back  CPU tensors are not patched" in errors) == bool(flags)


def test_a_report_of_many_shapes_stays_short():
    report = Report()
    assert "no call" in str(report)
    for length in range(1000):
        report.add("sort.stable", torch.empty(length), True, "why")
    lines = str(report).splitlines()
    assert (len(lines), lines[2].split()[:3]) == (103, ["900", "sort", "others"])
