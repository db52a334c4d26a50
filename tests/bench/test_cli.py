import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import fastsort
from fastsort import dispatch
from fastsort.bench import cli, custom, environment, reference, results
from fastsort.bench.suite import Session
from fastsort.bench.workloads import QUICK, Job
from support import assert_same, make_keys, reference_unique

SMALL = ("--device", "cpu", "--max-keys", 2000, "--samples", 1)


def test_the_default_set_runs_as_a_module(tmp_path):
    path = tmp_path / "new folder" / "run.json"
    command = [sys.executable, "-m", "fastsort.bench", *map(str, SMALL), "--json", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    report = results.load(path)
    assert [row.name for row in report.rows] == list(QUICK)
    assert all(row.timings.keys() == {"fastsort", "torch", "NumPy"} for row in report.rows)
    assert {"card", "torch", "commit", "source"} <= report.environment.keys()
    assert "* Shrunk" in done.stdout
    assert "Not timed: CuPy, CUB, CUB+end_bit, Triton (needs a GPU)" in done.stdout
    assert "fastsort over the fastest peer" in done.stdout
    assert ("No GPU found" in done.stdout) != torch.cuda.is_available()


def test_a_backend_that_returns_a_wrong_result_fails_the_benchmark(bench, monkeypatch, tmp_path):
    backend = type(dispatch.load("numpy"))
    sort = backend.sort

    def unstable(self, keys, dim, descending, values, indices):
        sort(self, keys, dim, descending, values, indices)
        if keys.dtype == torch.int64:
            indices[:2] = indices[:2].flip(0)

    monkeypatch.setattr(backend, "sort", unstable)
    flags = ("--backend", "numpy", "--json", tmp_path / "run.json")
    status, output, _ = bench(*SMALL, "--only", "experts", "tiny-100", *flags)
    assert status == 1
    assert "FAILED experts, fastsort: wrong result" in output
    experts, tiny = results.load(tmp_path / "run.json").rows
    assert ("fastsort" in experts.timings, "fastsort" in tiny.timings) == (False, True)
    assert bench("breakdown", "experts", *SMALL[:4], *flags[:2])[0] == 1


def test_an_interrupted_run_keeps_its_rows(bench, monkeypatch, tmp_path):
    measure = Session.measure

    def interrupted(self, workload, contenders):
        if workload.name == "tiny-1000":
            assert len(results.load(tmp_path / "run.json").rows) == 1
            raise KeyboardInterrupt
        return measure(self, workload, contenders)

    monkeypatch.setattr(Session, "measure", interrupted)
    status, output, _ = bench(*SMALL, "--only", "tiny", "--json", tmp_path / "run.json")
    assert status == 130
    assert "Stopped before: tiny-1000." in output


def test_a_shape_of_your_own(bench):
    flags = ("--shape", "20x30", "--dtype", "uint16", "--dim", 0, "--descending")
    status, output, _ = bench(*SMALL, *flags, "--function", "argsort", "--without", "NumPy")
    assert status == 0
    assert "argsort(dim 0, descending) uint16 20 x 30" in output
    assert "NumPy" not in output


def test_breakdown_names_torchs_operators_and_writes_a_trace(bench, tmp_path):
    status, output, _ = bench("breakdown", "float32", *SMALL[:4], "--trace", tmp_path / "t.json")
    assert status == 0
    assert "aten::sort" in output
    names = {
        event["name"] for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    }
    assert {"fastsort", "torch"} <= names


KEYS = torch.tensor([[3.0, -1.0, float("nan")], [0.5, 0.5, -7.0]])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.npy", lambda path: np.save(path, KEYS.numpy())),
        ("fortran.npy", lambda path: np.save(path, np.asfortranarray(KEYS.numpy()))),
        ("big-endian.npy", lambda path: np.save(path, KEYS.numpy().astype(">f4"))),
        ("parameter.pt", lambda path: torch.save(torch.nn.Parameter(KEYS), path)),
        ("dict.pth", lambda path: torch.save({"step": 4, "keys": KEYS}, path)),
        ("[bold]$x^.pt", lambda path: torch.save(KEYS.T.contiguous().T, path)),
    ],
)
def test_keys_from_a_file(bench, tmp_path, name, save):
    save(tmp_path / name)
    (keys,) = custom.from_file(Job("sort"), tmp_path / name).make(torch.Generator())
    assert torch.equal(keys.view(torch.int32), KEYS.view(torch.int32))
    status, output, _ = bench(*SMALL, "--input", tmp_path / name)
    assert status == 0
    assert name in output


OPTIONS = {
    "unique": ["--inverse --counts", "--dim 1 --index", "--dim 0 --inverse --counts --index"],
    "unique_consecutive": ["--inverse --counts --index", "--dim -1 --counts"],
    "topk": ["--k 2 --dim 0"],
    "median": ["--dim 1"],
    "nanmedian": ["--dim 0"],
    "quantile": ["--q 0.9 --dim 0"],
}


@pytest.mark.parametrize(
    "function", sorted(set(fastsort.__all__) - {"explain", "patch", "unpatch", "use_backend"})
)
def test_every_function_is_timed_on_a_file(bench, tmp_path, function):
    keys = make_keys("few", (3, 40), torch.int8).abs().long() % 4
    if function in ("sort_by_key", "segmented_sort", "group_by"):
        keys = keys.flatten()
    elif "quantile" in function or "median" in function:
        keys = keys.half().where(keys > 0, torch.nan) if "nan" in function else keys.float()
    torch.save(keys, tmp_path / "keys.pt")
    for options in ("", *OPTIONS.get(function, ())):
        flags = ("--function", function, *options.split(), "--json", tmp_path / "run.json")
        assert bench(*SMALL, "--input", tmp_path / "keys.pt", *flags)[0] == 0
        (row,) = results.load(tmp_path / "run.json").rows
        assert "fastsort" in row.timings
        assert function == "nanquantile" or ("torch" in row.timings and "torch" not in row.notes)
        assert ("counts" in row.call) == ("counts" in options + function or "all" in function)


@pytest.mark.parametrize("dim", [None, 0, 2])
@pytest.mark.parametrize("function", ["unique", "unique_consecutive"])
def test_the_reference_of_unique_takes_any_keys(function, dim):
    keys = make_keys("special", (30, 1, 2), torch.float16)
    job = Job(function, dim, inverse=True, counts=True, firsts=True)
    assert_same(reference.expected(job, keys), reference_unique(keys, dim, function != "unique"))


def test_threads_are_set(bench, monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    assert (bench(*SMALL, "--shape", 9, "--threads", 1)[0], asked) == (0, [1])


def test_group_by_refuses_what_are_not_ids(bench, tmp_path):
    np.save(tmp_path / "ids.npy", np.array([3, -1]))
    assert refused(bench("--input", tmp_path / "ids.npy", "--function", "group_by"), "integers in")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def refused(outcome, *phrases):
    status, _, errors = outcome
    (line,) = errors.splitlines()
    return status == 2 and all(str(phrase) in line for phrase in phrases)


@pytest.mark.parametrize(
    ("name", "save", "phrase"),
    [
        ("absent.npy", lambda path: None, "No such file"),
        ("keys.csv", lambda path: path.write_text("1,2"), "numpy.save"),
        ("text.npy", lambda path: path.write_text("1,2,3,4,5,6"), "cannot read"),
        ("blank.pt", lambda path: path.touch(), "cannot read"),
        ("empty.npy", lambda path: np.save(path, np.zeros(0)), "no keys"),
        ("words.npy", lambda path: np.save(path, np.array(["a"])), "cannot"),
        ("complex.pt", lambda path: torch.save(KEYS * 1j, path), "complex64"),
        ("sparse.pt", lambda path: torch.save(KEYS.to_sparse(), path), "dense"),
        ("two.pt", lambda path: torch.save([KEYS, KEYS], path), "2 tensors"),
        ("code.pt", lambda path: torch.save(Touches(path.parent / "ran"), path), "never run"),
        ("code.npy", lambda path: np.save(path, [Touches(path.parent / "ran")]), "objects"),
    ],
)
def test_a_bad_input_file_gets_one_line(bench, tmp_path, name, save, phrase):
    save(tmp_path / name)
    assert refused(bench("--input", tmp_path / name), tmp_path / name, phrase)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--only lgits", "did you mean 'logits'"),
        ("--only int32 --all", "not both"),
        ("--only int32 --shape 9", "--max-keys"),
        ("--input a.npy --dtype int8", "the file decides"),
        ("--shape 0", "not a shape"),
        ("--shape 1e400", "not a shape"),
        ("--shape 3x4 --dim 2", "-2 to 1"),
        ("--shape 3x4 --function sort_by_key", "1-D"),
        ("--shape 9 --function unique --descending", "unique"),
        ("--shape 9 --counts", "not with sort"),
        ("--shape 9 --function median --k 2", "topk, kthvalue"),
        ("--shape 9 --function quantile --q 2", "0 to 1"),
        ("--shape 9 --function quantile --dtype int8", "floats"),
        ("--shape 9 --function group_by", "--input"),
        ("--threads 1e6", "cores"),
        ("--dtype complex64", "float32"),
        ("--samples 2.5", "whole number"),
        ("--device cuda:99", "GPUs"),
        ("--backend emulator", "not a speed"),
        ("--backend triton --device cpu", "not a speed"),
        ("--backend cuda --device cpu", "cannot run on cpu"),
        ("--backend fast", "auto"),
        ("--plot a.txt", ".png"),
        ("--json .", "folder"),
        ("--json file/a.json", "cannot write"),
        ("--quick", "unrecognized"),
        ("int32", "--only"),
        ("breakdown", "name a workload"),
        ("breakdown int32 --device cpu --nvtx", "GPU"),
        ("breakdown logits --trace t.json", "one workload"),
        ("compare a.json", "NEW.json"),
        ("compare a.json b.json", "a.json"),
        ("tune --device cpu", "GPU"),
        ("tune --only speed", "invalid choice"),
    ],
)
def test_a_bad_flag_gets_one_line(bench, monkeypatch, tmp_path, words, phrase):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert refused(bench(*words.split()), phrase)


@pytest.mark.parametrize("command", [[], ["breakdown"], ["compare"], ["tune"], ["distributed"]])
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command, "--help"])
    assert " ".join(["usage: python -m fastsort.bench", *command]) in capsys.readouterr().out


def test_help_says_what_dim_defaults_to(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    assert "all keys as one row for unique" in " ".join(capsys.readouterr().out.split())


def test_a_tree_without_git_records_the_commit_it_is_told(monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "CHECKOUT", tmp_path)
    monkeypatch.delenv("FASTSORT_COMMIT", raising=False)
    assert environment.describe(torch.device("cpu"))["commit"] == "unknown"
    monkeypatch.setenv("FASTSORT_COMMIT", "abc1234")
    assert environment.describe(torch.device("cpu"))["commit"] == "abc1234"
