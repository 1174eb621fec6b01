import multiprocessing
import os
import sys

import pytest

from rescore import load_scorer, prepare
from rescore.runtime.parallel import map_blocks
from tests.rescore.toys import noisy_lists, write_arpa

ITEMS = list(range(101))
PARENT = os.getpid()


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr("lmtrain.runtime.resources.available_cores", lambda: 3)
    yield
    assert not multiprocessing.active_children()


def test_results_come_in_order_from_several_processes():
    results = map_blocks(lambda block: (ITEMS[block], os.getpid()), len(ITEMS), 4, "")
    assert [item for items, _ in results for item in items] == ITEMS
    assert len({pid for _, pid in results}) == (3 if sys.platform == "linux" else 1)


def test_the_share_of_a_process_that_dies_is_not_lost():
    def work(block):
        return sum(ITEMS[block]) if os.getpid() == PARENT else os._exit(1)

    assert sum(map_blocks(work, len(ITEMS), 4, "")) == sum(ITEMS)


@pytest.mark.parametrize("faulty", [0, 4])
def test_an_error_in_any_share_reaches_the_caller(faulty):
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda block: 1 / (block.start - faulty), len(ITEMS), 4, "")


def test_scores_and_errors_do_not_depend_on_the_blocks(tmp_path, monkeypatch):
    lm = load_scorer(write_arpa(tmp_path / "lm.arpa"))

    def compute():
        lists = prepare(noisy_lists(0))
        return lists.truth.errors.tolist(), lm.score(lists.texts).tolist()

    whole = compute()
    monkeypatch.setattr("rescore.metrics.truth._BLOCK", 7)
    monkeypatch.setattr("rescore.scorers.ngram._BLOCK", 7)
    assert compute() == whole
