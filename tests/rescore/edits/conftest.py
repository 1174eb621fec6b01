import pytest

import lmtrain
import rescore
from rescore.experiment.demo import EXAMPLE
from tests.rescore.edits.misspelling import misspelled


@pytest.fixture(scope="session")
def lm(tmp_path_factory):
    path = tmp_path_factory.mktemp("edits") / "lm.bin"
    lmtrain.build(EXAMPLE / "train.txt", path)
    return path


@pytest.fixture(scope="session")
def dev():
    return rescore.prepare(misspelled(0, 400))


@pytest.fixture(scope="session")
def lists():
    return rescore.prepare(misspelled(400, 200))


@pytest.fixture(scope="session")
def expanded(lm, dev, lists):
    return rescore.rerank(lists, [lm], dev=dev, expand=True)
