import os
import shutil
from pathlib import Path

import pytest

from lmtrain.cli import main
from lmtrain.runtime import partition
from lmtrain.text import reading as text

ROOT = Path(__file__).parents[2]


@pytest.fixture
def small_shards(monkeypatch):
    """Make a few hundred lines take the path of a large text: many blocks, shards, split words."""
    monkeypatch.setattr(partition, "MIN_SHARD_SIZE", 1)
    monkeypatch.setattr(partition, "SHARD_SIZE_FACTOR", 3)
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)


@pytest.fixture
def write(tmp_path):
    def write(content, name="text.txt"):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def kenlm_program():
    """Finds KenLM's programs on PATH, or where `make peers` builds them."""

    def find(name):
        path = os.pathsep.join([str(ROOT / ".cache/kenlm/bin"), os.environ["PATH"]])
        if not (found := shutil.which(name, path=path)):
            (pytest.fail if os.environ.get("NO_SKIPS") else pytest.skip)(f"{name} is not built")
        return found

    return find


@pytest.fixture(scope="session")
def other_tools():
    folder = ROOT.parent / "shared/data/other-tools"
    if not folder.is_dir():
        pytest.skip("other tools' models are not beside the checkout")
    return folder
