import pytest

from fastsort.backends.cuda.plan import table
from fastsort.bench import cli, trial


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test reads or writes the user's own tuning tables."""
    monkeypatch.setenv("FASTSORT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FASTSORT_BACKEND", raising=False)
    table.reload()
    yield
    table.reload()


@pytest.fixture(autouse=True)
def few_copies(monkeypatch):
    monkeypatch.setattr(trial, "_MOST_COPIES", 3)


@pytest.fixture
def bench(capsys):
    """Runs the command; returns its status, output and errors."""

    def run(*words):
        status = cli.main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
