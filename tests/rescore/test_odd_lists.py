"""Random, awkward lists go through every stage and give consistent results or an InputError."""

import json
import random

import pytest

from rescore import (
    InputError,
    TextPolicy,
    TextRules,
    load_scorer,
    prepare,
    rerank,
    summarise,
)
from tests.rescore.toys import WORDS, edit_distance, make_nbest, write_arpa

ODD_WORDS = [
    "<s>",
    "</s>",
    "<unk>",
    "<sil>",
    "▁",
    "a@@",
    "?",
    "İß",
    "\xa0",
    "\u2028",
    "\x1c",
    "日本",
]
SCORES = [0.0, -1.0, 1e-30, -1e30, 312.5, -1e9 - 1e-3, -1e9]
RULES = [
    TextRules(),
    TextRules(exact=True),
    TextRules(TextPolicy(units="verbatim")),
    TextRules(TextPolicy("upper", True), ("<sil>",)),
]


def random_lists(rng, columns):
    def text():
        return " ".join(rng.choices(rng.choice([WORDS, WORDS, ODD_WORDS]), k=rng.randrange(4)))

    def scores():
        return {name: rng.choice([*SCORES, rng.gauss(0, 1), rng.gauss(0, 1)]) for name in columns}

    sizes = rng.choices([1, 2, 6], k=rng.randint(1, 12))
    ids = [f"s{rng.randrange(3)}-{number}" for number in range(len(sizes))]
    nbest = make_nbest([[(text(), scores()) for _ in range(size)] for size in sizes], ids)
    nbest.references = {name: text() for name in [*ids, "s9-0"] if rng.random() < 0.9}
    return nbest


def check_one(seed, lm):
    rng = random.Random(seed)
    columns = rng.choice([["acoustic"], ["acoustic", "first_pass_lm"], ["a", "lm1"], ["rescored"]])
    options = {"rules": rng.choice(RULES), "duplicates": rng.choice(["max", "sum"])}
    try:
        lists, dev = (prepare(random_lists(rng, columns), missing="skip", **options) for _ in "12")
        dev = rng.choice([dev, None])
        result = rerank(lists, [lm], dev=dev, mbr=rng.random() < 0.3, force=True)
    except InputError as error:
        assert "references" in str(error)
        return
    report = summarise(result)
    json.dumps(report, allow_nan=False)
    assert sorted(result.order) == list(range(len(lists.texts)))
    assert result.nbest.owners[result.picks].tolist() == list(range(len(lists.nbest.ids)))
    if truth := lists.labels:
        rows = zip(truth.references, result.picks, truth.scored, strict=True)
        pairs = [(said, truth.hypotheses[row]) for said, row, scored in rows if scored]
        words = [[text.split(" ") if text else [] for text in pair] for pair in pairs]
        assert report["errors"] == sum(edit_distance(*pair) for pair in words)
        assert report["oracle_wer"] <= report["wer"] == truth.wer(result.picks)
        assert 0 < report["p_value"] <= 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_lists(tmp_path):
    lm = load_scorer(write_arpa(tmp_path / "lm.arpa"))
    for seed in range(100):
        check_one(seed, lm)
