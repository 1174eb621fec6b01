"""No import goes in a circle, and `--help` stays light. `lint-imports` checks the layers."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


def test_no_import_cycles_even_inside_functions():
    graph = grimp.build_graph("lmtrain", "rescore", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 150


@pytest.mark.parametrize("package", ["lmtrain", "rescore"])
def test_help_shows_an_example_without_loading_numpy(package):
    code = (
        f"import atexit, sys; from {package}.cli import main;"
        "atexit.register(lambda: print('numpy' in sys.modules)); main(['--help'])"
    )
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "example" in out.lower() and out.endswith("False\n")
