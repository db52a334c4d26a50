"""`python -m fastsort` runs a program as `python` does, but under the patch."""

import py_compile
import subprocess
import sys

import pytest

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
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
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
