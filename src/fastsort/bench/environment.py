"""What a timing depends on besides the code under test."""

import hashlib
import os
import platform
import re
import subprocess
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

import torch

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT = PACKAGE.parents[1]
"""The repository, when fastsort runs from one."""

_SETTINGS = ("FASTSORT_BACKEND", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
_UNKNOWN = "unknown"


def describe(device: torch.device) -> dict[str, str]:
    facts = {"device": device.type, "card": _processor()}
    if device.type == "cuda":
        facts |= _gpu(device)
    facts |= {
        "threads": str(torch.get_num_threads()),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        **_versions("numpy", "triton", "fastsort"),
        "commit": _commit(),
        "source": _source_digest(),
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
    }
    return facts | {name: os.environ[name] for name in _SETTINGS if name in os.environ}


def usable_cores() -> int:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return len(cores) if cores else os.cpu_count() or 1


def _gpu(device: torch.device) -> dict[str, str]:
    card = torch.cuda.get_device_properties(device)
    query = ("nvidia-smi", "--format=csv,noheader")
    return {
        "card": card.name,
        "architecture": f"sm_{card.major}{card.minor}",
        "memory": f"{card.total_memory / 2**30:.0f} GiB",
        "driver": _first_line(*query, "--query-gpu=driver_version"),
        "power limit": _first_line(*query, "--query-gpu=power.limit", f"--id=GPU-{card.uuid}"),
        "cuda": str(torch.version.cuda),
        "host": _processor(),
    }


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else f"{platform.machine()} CPU"


def _versions(*packages: str) -> dict[str, str]:
    return {
        package: found.version
        for package in packages
        for found in metadata.distributions(name=package)
    }


def _commit() -> str:
    if given := os.environ.get("FASTSORT_COMMIT"):
        return given
    # An installed copy may sit inside somebody else's repository.
    if not (CHECKOUT / ".git").exists() or PACKAGE.parent.name != "src":
        return _UNKNOWN
    return _first_line("git", "-C", str(CHECKOUT), "describe", "--always", "--dirty", "--exclude=*")


def _source_digest() -> str:
    """Tells two trees apart where there is no commit to go by."""
    digest = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *(CHECKOUT / "csrc").rglob("*.*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _first_line(*command: str) -> str:
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return _UNKNOWN
    return output.stdout.strip().partition("\n")[0] or _UNKNOWN
