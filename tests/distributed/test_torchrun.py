"""The documented example and the benchmark, started as a user starts them."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from fastsort.bench import cli, results
from fastsort.bench import distributed as benchmark
from fastsort.distributed.peers import Peers
from fastsort.distributed.sorting import sort_among

from .gloo_world import World

PAGE = Path(__file__).parents[2] / "docs" / "distributed.md"


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    finished = subprocess.run(
        [
            *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
            *("--master-addr=127.0.0.1", f"--master-port={port}", *arguments),
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_the_documented_example_prints_what_the_page_says(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    (tmp_path / "example.py").write_text(blocks["python"])
    torchrun("--redirects=1", f"--log-dir={tmp_path}", tmp_path / "example.py")
    printed = "".join(log.read_text() for log in sorted(tmp_path.rglob("stdout.log")))
    assert printed == blocks["text"]


def test_compare_finds_the_phase_that_slowed(tmp_path, capsys):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    flags = ("--device=cpu", "--keys=2e4", "--repeats=9", f"--json={old}")
    assert "sort: exchange" in torchrun("-m", "fastsort.bench", "distributed", *flags)

    report = results.load(old)
    rows = {row.name.removeprefix("sort: "): row for row in report.rows}
    assert {name: row.facts["collectives"] for name, row in rows.items()} == {
        "local sort": "1",
        "splitters": "5",
        "exchange": "2",
        "finish": "0",
        "total": "8",
    }
    assert all(len(row.timings[results.FASTSORT].seconds) == 9 for row in report.rows)
    # Half of 40,000 random keys change rank, at 8 bytes each.
    exchanged = int(rows["exchange"].facts["bytes sent"].replace(",", ""))
    assert exchanged == pytest.approx(160_000, rel=0.03)
    assert report.environment["transport"] == "gloo"
    assert report.environment["GLOO_SOCKET_IFNAME"] == "lo"

    exchange = rows["exchange"].timings[results.FASTSORT]
    exchange.seconds = [10 * max(exchange.seconds) + sample for sample in exchange.seconds]
    results.save(report, new)
    assert cli.main(["compare", str(old), str(old)]) == 0
    capsys.readouterr()
    assert cli.main(["compare", str(old), str(new)]) == 1
    assert "sort: exchange" in capsys.readouterr().out


def test_the_benchmark_asks_for_torchrun(monkeypatch, capsys):
    monkeypatch.delenv("LOCAL_WORLD_SIZE", raising=False)
    assert cli.main(["distributed"]) == 2
    assert "torchrun" in capsys.readouterr().err


def rank_judge_results():
    peers, rank = Peers(None), dist.get_rank()
    keys = benchmark._shard(rank, 1000, torch.int8, torch.device("cpu"))
    values, indices = sort_among(peers, keys, False)
    local_values, local_indices = keys.sort(stable=True)
    unstable = indices.clone()
    tie = int((values[1:] == values[:-1]).nonzero()[0])
    unstable[[tie, tie + 1]] = indices[[tie + 1, tie]]
    candidates = {
        "right": (values, indices),
        "unstable on one rank": (values, unstable if rank else indices),
        "other values": (values // 2, indices),
        "never exchanged": (local_values, local_indices + 1000 * rank),
    }
    return [name for name, pair in candidates.items() if benchmark._is_sorted_whole(peers, *pair)]


def test_the_benchmark_accepts_only_the_right_result(tmp_path):
    with World(2, tmp_path) as world:
        assert world.run(rank_judge_results) == [["right"], ["right"]]
