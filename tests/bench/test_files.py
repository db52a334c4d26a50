"""The benchmark writes over nothing that it should not."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from fastsort import files
from fastsort.bench import results
from fastsort.bench.suite import Session

TINY = ("--device", "cpu", "--samples", 1, "--only", "tiny")
RESULTS = Path(__file__).parent / "fixtures/results-v1.json"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "--input a.npy --json a.npy",
        "--input a.npy --json hard.json",
        "--input a.npy --plot soft.png",
        "breakdown --input a.npy --trace ./a.npy",
        "show a.npy --plot soft.png",
        "--json new.png --plot new.png",
    ],
)
def test_an_output_may_not_be_another_of_the_files(bench, words):
    np.save("a.npy", np.arange(9))
    os.link("a.npy", "hard.json")
    os.symlink("a.npy", "soft.png")
    status, _, errors = bench(*words.split())
    assert (status, "would write over" in errors) == (2, True)
    assert np.load("a.npy").tolist() == list(range(9))


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/{}", "log"])
def test_a_redirected_stream_is_added_to(bench, name):
    Path("log").write_text("earlier\n")
    stdout = os.dup(1)
    with open("log", "a") as log:
        os.dup2(log.fileno(), 1)
        try:
            status = bench(*TINY, "--json", name.format(log.fileno()))[0]
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
    first, rest = Path("log").read_text().split("\n", 1)
    assert (status, first, len(json.loads(rest)["rows"])) == (0, "earlier", 2)


def test_only_a_whole_run_replaces_results(bench, monkeypatch):
    measure = Session.measure

    def interrupted(self, workload, contenders):
        if workload.name == "tiny-1000":
            raise KeyboardInterrupt
        return measure(self, workload, contenders)

    Path("run.json").write_text("whole")
    with monkeypatch.context() as patched:
        patched.setattr(Session, "measure", interrupted)
        status, output, _ = bench(*TINY, "--json", "run.json")
    assert (status, Path("run.json").read_text()) == (130, "whole")
    assert "Wrote run.partial1.json" in output

    assert bench(*TINY, "--json", "run.json")[0] == 0
    rows = {path.name: len(results.load(path).rows) for path in Path().glob("*.json")}
    assert rows == {"run.json": 2, "run.partial1.json": 1}


def test_a_failed_plot_keeps_the_old_picture(bench, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("a font is missing")

    pytest.importorskip("matplotlib")
    monkeypatch.setattr("matplotlib.backends.backend_svg.RendererSVG.finalize", fail)
    Path("old.svg").write_text("old")
    assert bench("show", RESULTS, "--plot", "old.svg")[0] == 2
    assert Path("old.svg").read_text() == "old"


def test_a_replaced_file_keeps_its_mode_and_its_link():
    Path("private").touch(0o600)
    os.symlink("private", "link")
    files.write(Path("link"), b"new")
    assert (Path("private").read_text(), os.stat("private").st_mode & 0o777) == ("new", 0o600)
    assert sorted(os.listdir()) == ["link", "private"]
