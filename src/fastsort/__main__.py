"""Run an unmodified program with torch's sort and unique routed through fastsort."""

from __future__ import annotations

import argparse
import runpy
import sys
from pathlib import Path

from fastsort.patching import patch


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fastsort", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="cover CPU tensors as well as CUDA ones")
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    # As one argument, the program's own command line is kept whole, even a leading "--".
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a script, then its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")
    sys.argv = options.command
    program = sys.argv[0]
    if not options.module and not Path(program).exists():
        parser.error(f"cannot open {program!r}: no such file")
    patch(("cuda", "cpu") if options.cpu else ("cuda",))
    if options.module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(Path(program).resolve().parent)
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
