"""A call flows one way through the package, and so do its imports."""

import ast
import graphlib
import re
from pathlib import Path

import fastsort

ROOT = Path(fastsort.__file__).parent
LAYERS = (
    ("torch_internals", "keys", "memory", "files", "report"),
    ("backends.base",),
    ("backends.compose",),
    ("backends.torch", "backends.cpu", "backends.triton", "backends.cuda"),
    ("call", "arrays"),
    ("dispatch",),
    ("ops",),
    ("patching", "explaining"),
    ("",),
    ("distributed", "__main__"),
    ("bench",),
)
"""From the bottom up. Parts of one layer do not import each other."""
LEVELS = {part: level for level, layer in enumerate(LAYERS) for part in layer}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix("__init__").strip("."): path
    for path in ROOT.rglob("*.py")
}


def part_of(module):
    return max((part for part in LEVELS if f"{module}.".startswith(f"{part}.")), default="")


def imported_by(module):
    """Wherever the statement stands: in a function and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text())):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            assert not getattr(node, "level", 0), f"{module} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *path = (prefix + alias.name).split(".")
                if package == "fastsort":
                    yield ".".join(path if ".".join(path) in SOURCES else path[:-1])


IMPORTS = {module: set(imported_by(module)) for module in SOURCES}


def test_every_module_has_a_layer():
    assert {module for module in SOURCES if not part_of(module)} == {"", "backends"}


def test_no_import_runs_upward_or_sideways():
    assert "call" in IMPORTS["dispatch"]
    crossings = {(part_of(m), part_of(each)) for m, imports in IMPORTS.items() for each in imports}
    assert [(a, b) for a, b in crossings if a != b and LEVELS[b] >= LEVELS[a]] == []


def test_no_imports_run_in_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(SOURCES)


def naming(pattern):
    return {module for module, path in SOURCES.items() if re.search(pattern, path.read_text())}


def test_private_torch_names_have_one_home():
    private = r"\b(torch|forward_ad)(\.\w+)*\._[A-Za-z]|from torch\S* import .*\b_[A-Za-z]"
    assert naming(private) == {"torch_internals"}


def test_only_an_operations_own_file_names_it():
    library = {module for module in naming("segmented_sort") if part_of(module) != "bench"}
    assert library == {"", "ops.segmented"}
