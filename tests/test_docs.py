"""The examples in the README and the docs run as written, on a copy of the bundled example."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import lmtrain.cli
import rescore.cli
from rescore.experiment.demo import copy_example

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMANDS = {"lmtrain": lmtrain.cli.main, "rescore": rescore.cli.main}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    copy_example(tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    monkeypatch.setitem(sys.modules, "example", sys.modules[__name__])
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert COMMANDS[program](arguments) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text()
    names = [*lmtrain.__all__, *dir(rescore)]
    assert [name for name in names if not re.search(rf"\b{name}\b", page)] == []
    assert all(getattr(lmtrain, name) for name in lmtrain.__all__)
