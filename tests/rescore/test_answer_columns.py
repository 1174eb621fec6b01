"""Score columns that were computed from the references."""

import json

import numpy as np
import pytest

from rescore import InputError, Weights, prepare, read_nbest, rerank
from rescore.formats.answers import names_an_answer
from tests.rescore.toys import GrammarScorer, noisy_lists

LM = GrammarScorer()


@pytest.mark.parametrize("name", ["wer", "WER", "numErrors", "cer_score", "edit_distance"])
def test_every_format_leaves_out_a_column_named_for_errors(tmp_path, name):
    hyps = [{"text": t, "scores": {name: e, "am": s}} for t, e, s in (("a", 1, -1), ("b", 0, -2))]
    arrays = {"id": "u", "hyps": ["a", "b"], "scores": {"acoustic": [-1, -2], name: [1, 0]}}
    files = {
        "jsonl": json.dumps({"id": "u", "hyps": hyps, "first_pass": {"am": 1, name: 0.5}}),
        "json": json.dumps(arrays),
        "csv": f"id,text,score,{name}\nu,a,-1,1\nu,b,-2,0\n",
        "moses": f"0 ||| a ||| {name}= 1 ||| -1\n0 ||| b ||| {name}= 0 ||| -2\n",
    }
    for suffix, text in files.items():
        (tmp_path / f"lists.{suffix}").write_text(text)
        nbest = read_nbest(tmp_path / f"lists.{suffix}")
        assert [column.tolist() for column in nbest.scores.values()] == [[-1, -2]], suffix


def test_names_that_only_resemble_one_are_kept():
    assert not any(map(names_an_answer, ["transducer_score", "power", "answer_lm", "terrain"]))


def with_column(seed, name, make):
    nbest = noisy_lists(seed)
    nbest.scores[name] = np.asarray(make(prepare(nbest).truth, np.random.default_rng(seed)), float)
    return prepare(nbest)


DISGUISES = {
    "count": lambda truth, rng: truth.errors,
    "accuracy": lambda truth, rng: 100 - 20 * truth.errors,
    "rounded cer": lambda truth, rng: -(truth.by("cer").errors / truth.by("cer").lengths).round(2),
    "other normalisation": lambda truth, rng: truth.errors + (rng.random(400) < 0.02),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_an_error_count_under_another_name_gains_nothing(disguise):
    dev, test = (with_column(seed, "quality", DISGUISES[disguise]) for seed in (1, 2))
    clean_dev, clean = (prepare(noisy_lists(seed)) for seed in (1, 2))
    result = rerank(test, [LM], dev=dev)
    assert result.weights.columns == rerank(clean, [LM], dev=clean_dev).weights.columns
    assert rerank(test, [LM]).best == rerank(clean, [LM]).best
    with pytest.raises(InputError, match="quality"):
        rerank(test, weights=Weights({"acoustic": 1, "quality": -9}))


def test_an_error_count_that_is_the_only_score_gains_nothing():
    lists = with_column(1, "acoustic", lambda truth, rng: -truth.errors)
    assert lists.truth.wer(rerank(lists).picks) >= lists.truth.first_pass_wer


def test_a_very_good_score_is_kept():
    lists = with_column(1, "neural", lambda truth, rng: rng.normal(-3 * truth.errors))
    assert rerank(lists).weights.columns["neural"] > 0
