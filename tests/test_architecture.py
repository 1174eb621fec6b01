"""Imports run one way, and the heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("lmtrain", "rescore")
    for path in (ROOT / package).rglob("*.py")
}


def imports(name, at_top_only=False):
    tree = ast.parse(MODULES[name].read_text())
    found = set()
    for node in tree.body if at_top_only else ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            children = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {child if child in MODULES else node.module for child in children}
    return found


def importers(prefix):
    return {
        name
        for name in MODULES
        if any(f"{module}.".startswith(f"{prefix}.") for module in imports(name))
    }


def test_no_import_cycles():
    graph = {name: imports(name, at_top_only=True) & MODULES.keys() for name in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    ("imported", "allowed"),
    [
        ("rescore", ("rescore",)),
        ("numba", ("lmtrain.kernels",)),
        ("jiwer", ("rescore.metrics.edits",)),
        ("lmtrain.kernels", ("lmtrain.",)),
        ("lmtrain.commands", ("lmtrain.cli", "lmtrain.commands")),
        ("rescore.commands", ("rescore.cli", "rescore.commands")),
    ],
)
def test_who_may_import(imported, allowed):
    assert importers(imported)
    assert not {name for name in importers(imported) if not name.startswith(allowed)}


def test_kernels_import_nothing_above_them():
    used = set().union(*(imports(name) for name in MODULES if name.startswith("lmtrain.kernels")))
    assert used & MODULES.keys() == {"lmtrain.arrays", "lmtrain.console", "lmtrain.kernels"}


@pytest.mark.parametrize("package", ["lmtrain", "rescore"])
def test_help_shows_an_example_without_loading_numpy(package):
    code = (
        f"import atexit, sys; from {package}.cli import main;"
        "atexit.register(lambda: print('numpy' in sys.modules)); main(['--help'])"
    )
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "example" in out.lower() and out.endswith("False\n")
