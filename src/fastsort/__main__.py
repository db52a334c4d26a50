"""Run an unmodified program with torch's sort, unique and selection routed through fastsort."""

import argparse
import atexit
import builtins
import os
import pkgutil
import runpy
import sys
from importlib import import_module, machinery, util
from types import ModuleType
from typing import Any


class PatchAfterImport:
    """A finder that patches as soon as the program has imported torch or fastsort."""

    def __init__(self, cpu: bool, reporting: bool) -> None:
        self._cpu, self._reporting = cpu, reporting
        self._idle = True
        self._report: object = "fastsort: nothing was patched, as the program never imported torch"

    def find_spec(self, name: str, *context: Any) -> machinery.ModuleSpec | None:
        if name not in ("torch", "fastsort") or not self._idle:
            return None
        self._idle = False
        try:
            spec = util.find_spec(name)
        finally:
            self._idle = True
        if spec is not None and spec.loader is not None:
            self._extend(spec.loader)
        return spec

    def _extend(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            del loader.exec_module
            self._idle = False  # For good. fastsort imports torch, and must finish first.
            execute(module)
            self.patch()

        loader.exec_module = execute_and_patch

    def patch(self) -> None:
        patching = import_module("fastsort.patching")
        patching.patch(("cuda", "cpu") if self._cpu else "cuda")
        if self._reporting:
            self._report = patching.start_report()

    def conclude(self, process: int) -> None:
        """Asking for a GPU any sooner would fix the visible devices, and spoil later forks."""
        if os.getpid() != process:
            return
        if self._reporting:
            print(self._report, file=sys.stderr)
        if (
            not self._cpu
            and "torch" in sys.modules
            and not sys.modules["torch"].cuda.is_available()
        ):
            print("fastsort: nothing was patched, as there is no GPU: try --cpu", file=sys.stderr)


def run(program: str, is_module: bool) -> None:
    """As `python` does, in a `__main__` that stays for exit handlers and late threads."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    if is_module:
        run_as_main(program)
        return
    path = os.path.join(os.getcwd(), program)
    adds_folder = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    if adds_folder:
        del sys.path[0]
    if pkgutil.get_importer(path) is not None:  # A folder or a zip file.
        sys.path.insert(0, path)
        run_as_main("__main__", False)
        return
    if adds_folder:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    if path.endswith(".pyc"):
        loader: Any = machinery.SourcelessFileLoader("__main__", path)
        code = loader.get_code("__main__")
    else:
        loader = machinery.SourceFileLoader("__main__", path)
        code = compile(loader.get_data(path), path, "exec", dont_inherit=True)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    exec(code, vars(main))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fastsort", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="cover CPU tensors as well as CUDA ones")
    parser.add_argument(
        "--report",
        action="store_true",
        help="at exit, list the calls of sort, unique, topk, kthvalue, the medians and the "
        "quantiles, and whether fastsort served each",
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    # As one argument, the program's own command line is kept whole, even a leading "--".
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a script, then its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")
    sys.argv = options.command
    program = sys.argv[0]
    if not options.module and not os.path.exists(program):
        parser.error(f"cannot open {program!r}: no such file")
    finder = PatchAfterImport(options.cpu, options.report)
    atexit.register(finder.conclude, os.getpid())
    if "fastsort.patching" not in sys.modules:
        del sys.modules["fastsort"]  # It was left empty.
    if "torch" in sys.modules:
        finder.patch()
    else:
        sys.meta_path.insert(0, finder)
    try:
        run(program, options.module)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
