"""The scripts in tools/."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpu_check
import kernel_report
import toolkit
from develop import ROOT


def fake_toolkit(folder, release):
    nvcc = folder / "bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}'\n")
    nvcc.chmod(0o755)
    return nvcc


def test_a_toolkit_is_taken_from_cuda_home_then_path_unless_it_is_old(tmp_path, monkeypatch):
    compilers = {release: fake_toolkit(tmp_path / release, release) for release in ("11.5", "13.0")}
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setenv("PATH", str(compilers["11.5"].parent))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "13.0"))
    assert toolkit.installed_nvcc() == compilers["13.0"]
    monkeypatch.delenv("CUDA_HOME")
    assert toolkit.installed_nvcc() is None


@pytest.mark.parametrize(
    ("system", "setting", "wanted"),
    [("linux", "", True), ("linux", "0", True), ("linux", "1", False), ("darwin", "", False)],
)
def test_the_extension_is_built_on_linux_unless_declined(monkeypatch, system, setting, wanted):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setenv("FASTSORT_NO_CUDA", setting)
    assert toolkit.cuda_wanted() is wanted


@pytest.fixture
def check_with(tmp_path, monkeypatch):
    """Runs gpu_check on a pretended card, with a shell script for each stage."""
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "extension").touch()
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    monkeypatch.setattr(gpu_check, "EXTENSION", tmp_path / "extension")
    monkeypatch.setattr(gpu_check, "card_name", lambda: "card")

    def run(*arguments, **scripts):
        def jobs_of(stage, result, rehearsal):
            default = 'echo {} > "$0"' if stage == "bench" else "true"
            script = f"echo {stage} ran; {scripts.get(stage, default)}"
            return [gpu_check.Job(stage, ["sh", "-c", script, result])]

        monkeypatch.setattr(gpu_check, "jobs_of", jobs_of)
        monkeypatch.setattr(sys, "argv", ["gpu_check", *arguments])
        return gpu_check.main()

    return run


def test_a_failed_stage_hides_no_other(check_with, tmp_path, capsys):
    assert check_with(test="exit 3") == 1
    output = capsys.readouterr().out
    assert all(f"{stage} ran" in output for stage in gpu_check.RESERVED_SECONDS)
    assert "FAILED, exit status 3" in output
    assert (tmp_path / "benchmarks/results/card.json").read_text() == "{}\n"


def test_an_unfinished_benchmark_replaces_no_results(check_with, tmp_path):
    for unfinished in ("[]", "[1]"):
        check_with("bench", bench=f"""echo '{{"unfinished": {unfinished}}}' > "$0" """)
    assert (tmp_path / "benchmarks/results/card.json").read_text() == '{"unfinished": []}\n'


def test_no_results_are_kept_after_a_failed_build(check_with, tmp_path):
    assert check_with(build="false") == 1
    assert not (tmp_path / "benchmarks/results/card.json").exists()


def test_a_stage_runs_alone(check_with, capsys):
    assert check_with("large") == 0
    assert [line for line in capsys.readouterr().out.splitlines() if "ran" in line] == ["large ran"]


def test_a_hung_stage_is_ended_with_its_children(check_with, tmp_path, capsys):
    hang = "sleep 600 & echo $! > child; wait"
    assert check_with("test", "bench", "--seconds=1", test=hang) == 1
    output = capsys.readouterr().out
    assert "ran out of time" in output and "bench ran" in output
    command_line = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    time.sleep(0.1)
    assert not command_line.exists() or not command_line.read_bytes()


SPILLING_KERNEL = """
template <int N>
__global__ void __launch_bounds__(1024, 2) hold(float* data) {
  float held[N];
#pragma unroll
  for (int i = 0; i < N; ++i) held[i] = data[i * 1024 + threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; ++i) data[i * 999 + threadIdx.x] = held[i] * held[N - 1 - i];
}
template __global__ void hold<4>(float*);
template __global__ void hold<80>(float*);
"""


def test_the_kernel_report_fails_on_a_planted_spill(tmp_path, monkeypatch, capsys):
    nvcc = toolkit.installed_nvcc() or toolkit.wheel_nvcc([ROOT / "build/toolkit"])
    if nvcc is None:
        pytest.skip("there is no nvcc")
    source, binary = tmp_path / "hold.cu", tmp_path / "hold.fatbin"
    source.write_text(SPILLING_KERNEL)
    subprocess.run([nvcc, "-arch=sm_90", "-fatbin", source, "-o", binary], check=True)
    monkeypatch.setattr(sys, "argv", ["kernel_report", str(binary)])
    assert kernel_report.main() == 1
    _, small, _, spill, total = capsys.readouterr().out.splitlines()
    assert small.split()[3:] == ["8", "0", "0", "0", "1", "hold<4>"]
    assert spill.startswith("hold<80>: ")
    assert total.startswith("1 of 2 kernels")
