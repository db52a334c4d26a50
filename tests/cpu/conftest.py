import pytest
import torch

from fastsort.backends.cpu import plan


@pytest.fixture
def small_pieces(monkeypatch):
    """A few hundred keys then make many pieces, for an odd number of threads."""
    monkeypatch.setattr(plan, "PIECE_KEYS", 64)
    monkeypatch.setattr(plan, "RUN_PIECE_KEYS", 96)
    for name in ("KEYS_PER_THREAD", "PASS_KEYS_PER_THREAD"):
        monkeypatch.setattr(plan, name, 100)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
