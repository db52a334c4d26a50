"""The command line."""

import argparse
import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NoReturn

import torch

from fastsort.backends.cuda.plan.tuning import KNOBS
from fastsort.bench import arguments, compare, custom, environment
from fastsort.bench.errors import UsageError

_COMMANDS = {
    "breakdown": "time per kernel for one workload, beside torch",
    "compare": "what changed between two result files; exits 1 on a regression",
    "show": "print or plot a result file",
    "tune": "time the tile shapes and thresholds on this card, and save the best",
    "distributed": "the phases of the distributed sort, under torchrun",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """`command` is "run" where the words name none."""
    command = "run"
    if words and not words[0].startswith("-"):
        command, *words = words
        if command not in _COMMANDS:
            raise UsageError(
                f"{command!r} is not one of {', '.join(_COMMANDS)}; for a workload, use --only"
            )
    commands = "\n".join(f"  {name:<13}{about}" for name, about in _COMMANDS.items())
    parser = _Parser(
        prog="python -m fastsort.bench" + ("" if command == "run" else f" {command}"),
        description=_COMMANDS.get(command, "Check and time fastsort beside its peers."),
        epilog=f"other commands, each with its own --help:\n{commands}" if command == "run" else "",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=command)
    _ARGUMENTS[command](parser)
    args = parser.parse_args(words)
    _check_files_differ(args)
    return args


def _check_files_differ(args: argparse.Namespace) -> None:
    names = ("input", "file", "json", "plot", "trace")
    given = [(name, path) for name in names if (path := getattr(args, name, None))]
    for (_, first), (flag, second) in combinations(given, 2):
        linked = first.exists() and second.exists() and first.samefile(second)
        if linked or first.resolve() == second.resolve():
            raise UsageError(f"--{flag} would write over {first}: name another file")


def _run(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to time (default: a quick set)")
    group.add_argument("--list", action="store_true", help="name the workloads, and time nothing")
    group.add_argument("--all", action="store_true", help="every workload")
    group.add_argument(
        "--only", nargs="+", action="extend", metavar="NAME", help="these workloads or families"
    )
    _custom(parser)
    group = _method(parser)
    _backend(group)
    group.add_argument(
        "--passes",
        type=arguments.count,
        metavar="N",
        help="trips through the workloads to spread the samples over (GPU 1, CPU 3)",
    )
    group.add_argument(
        "--without",
        nargs="+",
        action="extend",
        default=[],
        type=str.lower,
        choices=("torch", "numpy", "cupy", "cub", "triton"),
        metavar="NAME",
        help="leave out any of: %(choices)s",
    )
    group.add_argument(
        "--cub-source",
        type=Path,
        default=environment.CHECKOUT / "benchmarks" / "cub",
        metavar="DIR",
        help="the repository's benchmarks/cub, if fastsort does not run from a checkout",
    )
    _json(parser)
    _plot(parser)


def _breakdown(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("only", nargs="?", metavar="NAME", help="a workload, as in --list")
    _custom(parser)
    _device(parser)
    _backend(parser)
    watch = parser.add_mutually_exclusive_group()
    watch.add_argument("--trace", type=arguments.output, metavar="FILE", help="a Chrome trace")
    watch.add_argument(
        "--nvtx", action="store_true", help="for Nsight: NVTX ranges, and no PyTorch profiler"
    )


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument(
        "--threshold",
        type=arguments.positive,
        default=100 * compare.THRESHOLD,
        metavar="PERCENT",
        help="the smallest change that counts (default %(default)g)",
    )


def _show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.json")
    _plot(parser)


def _tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", nargs="+", choices=list(KNOBS), metavar="KNOB", help="any of: %(choices)s"
    )
    parser.add_argument(
        "--budget",
        type=arguments.positive,
        default=120,
        metavar="SECONDS",
        help="start no probe after this long (default %(default)g)",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the times, and save nothing")
    _method(parser)
    _json(parser)


def _distributed(parser: argparse.ArgumentParser) -> None:
    from fastsort.bench import distributed

    distributed.add_arguments(parser)
    _json(parser)


def _custom(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("or keys of your own")
    group.add_argument("--shape", type=arguments.shape, help="such as 1e6 or 64x131072")
    group.add_argument("--dtype", type=arguments.dtype, help="default float32")
    group.add_argument(
        "--distribution",
        choices=list(custom.DISTRIBUTIONS),
        metavar="NAME",
        help="one of: %(choices)s (default random: full-range integers, normal floats)",
    )
    group.add_argument("--input", type=Path, metavar="FILE", help="keys from a .npy or .pt file")
    group.add_argument(
        "--function",
        choices=custom.FUNCTIONS,
        metavar="NAME",
        help="one of: %(choices)s (default sort)",
    )
    group.add_argument(
        "--dim",
        type=int,
        help="default: the last, but all keys as one row for unique, medians and quantiles",
    )
    group.add_argument(
        "--k", type=arguments.count, help="for topk and kthvalue (default: half of a row)"
    )
    group.add_argument("--q", type=arguments.fraction, help="for the quantiles (default 0.5)")
    group.add_argument("--descending", action="store_true", default=None, help="for the sorts")
    for output in ("inverse", "counts", "index"):
        about = f"return_{output}, for unique and unique_consecutive"
        group.add_argument(f"--{output}", action="store_true", default=None, help=about)


def _method(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("how to time it")
    _device(group)
    group.add_argument(
        "--samples", type=arguments.count, metavar="N", help="for each time (GPU 15, CPU 24)"
    )
    group.add_argument(
        "--timeout",
        type=arguments.positive,
        default=30,
        metavar="SECONDS",
        help="give up on a GPU call that takes longer, compiling included (default %(default)g)",
    )
    return group


def _device(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--device",
        type=arguments.device,
        default="cuda" if torch.cuda.is_available() else "cpu",
        help="cpu, cuda or cuda:N (default %(default)s)",
    )
    parser.add_argument(
        "--max-keys", type=arguments.count, metavar="N", help="shrink larger inputs to this"
    )
    parser.add_argument(
        "--threads", type=arguments.threads, metavar="N", help="CPU threads (default: torch's)"
    )


def _backend(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--backend",
        default=os.environ.get("FASTSORT_BACKEND") or "auto",
        metavar="NAME",
        help="for the fastsort column, as in use_backend (default %(default)s)",
    )


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=arguments.output, metavar="FILE", help="save every sample")


def _plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=arguments.output, metavar="FILE", help=".png, .svg or .pdf")


_ARGUMENTS = {
    "run": _run,
    "breakdown": _breakdown,
    "compare": _compare,
    "show": _show,
    "tune": _tune,
    "distributed": _distributed,
}
